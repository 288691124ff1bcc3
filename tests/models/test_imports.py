"""Using a model must not wait for libraries that only training and compiling need."""

import subprocess
import sys

from helpers import stored, task_of

SLOW = {"torch._dynamo", "torch._inductor", "sympy", "torchvision", "timm", "ray", "deepspeed"}
USE = """
import sys
import sketchdist

*generators, classifier, voter = map(sketchdist.load, sys.argv[1:])
drawn = [sketch for generator in generators for sketch in generator.sample(steps=2)]
classifier.classify(drawn), classifier.embed(drawn), voter.classify(drawn)
print(*sys.modules)
"""


def test_sampling_and_classifying_import_no_compiler(tmp_path):
    small = {"resolution": 32, "leaf": 16, "pen": 0.05}
    tasks = [
        task_of("generate", attention="vector", stroke_sampling=True),
        task_of("visketch", **small),
        task_of("classify"),
        task_of("visketch_classify", **small),
    ]
    models = [stored(task, tmp_path / task.card.task) for task in tasks]
    done = subprocess.run([sys.executable, "-c", USE, *models], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not SLOW & set(done.stdout.split())

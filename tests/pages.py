"""The code blocks of the README and the docs, and a way to run them briefly.

Run as a program, this stands in for `sketchdist` or `ray`: it adds words that shorten a job, and calls the real one.
"""

import os
import re
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
NOT_RUN = {
    "make ": "installs, and runs these very tests",
    "prometheus ": "runs until it is stopped; tests/test_monitoring.py starts it with the same file",
    "RAY_health_check": "starts a Ray that is not private",
    "sketchdist fid runs/bench/": "scores what a benchmark has trained",
    "python benchmarks/": "takes many minutes; its flags are checked",
}
SHORT = ["train.steps=5", "train.minutes=null", "train.batch_size=8", "cluster.device=cpu", "cluster.cpus_per_worker=1"]


def blocks(page):
    """(language, text) of each."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def lines(block):
    return block.replace("\\\n", " ").splitlines()


def script(block):
    return "\n".join(line for line in lines(block) if not line.startswith(tuple(NOT_RUN)))


def shortened(words):
    path = next((word for word in words if word.endswith(".yaml")), None)
    if not path:
        return [*words, "count=4"] if words[0] == "fid" else words
    job = yaml.safe_load(Path(path).read_text())
    more = {"shard": [], "fid": ["score.count=4"]}.get(job["task"], SHORT)
    if job["task"] == "sweep":
        more = [*more, "seeds=1", *([] if "DRY_RUN" in os.environ else [f"only={next(iter(job['rows']))}"])]
    if "retrieval" in path:  # which would download a photo encoder
        more = [*more, "model.photo_encoder=scratch", "model.photo_tuning=1"]
    if "score.features=inception" in words:
        more = [*more, "score.count=4"]
    if "DRY_RUN" not in os.environ:
        return [*words, *more]
    if job["task"] == "fid":  # a dry run trains none of the models that it names
        more += ["samples=runs/gen", "data.source=my-sketches", "score.features=runs/cls", "model={}"]
    return [*words, *more, "--dry-run"]


if __name__ == "__main__":
    program = Path(sys.executable).with_name(sys.argv[1])
    os.execv(program, [program, *shortened(sys.argv[2:])])

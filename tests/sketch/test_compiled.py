"""Kernels give the same as plain Python, and run wherever they are installed."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sketchdist.sketch import compiled, normalise, pack, simplify, trace
from sketchdist.sketch import preprocess as preprocessing
from sketchdist.sketch.grid import to_grids
from sketchdist.sketch.settings import Preprocess
from sketchdist.sketch.types import Sketch, Sketches

PATIENT = {
    normalise: ["normalise"],
    preprocessing: ["_orient", "_sort_keys", "_count_points", "_resample"],
    pack: ["_stretch_all"],
    simplify: ["_mark"],
    trace: ["_mend"],
}
FILTERS = {"outlier_distance": 1.5, "min_stroke_points": 2, "min_stroke_length": 0.1, "spacing": None}


@pytest.mark.parametrize("recipe", [{}, {"keep_frequency": True, "max_points": 40}, FILTERS])
def test_plain_and_compiled_kernels_give_the_same_bits(monkeypatch, recipe):
    random = np.random.default_rng(0)
    walks = [[random.normal(size=(size, 2)).cumsum(0) for size in (1, 2, 30, 9)] for _ in range(8)]
    sketches = Sketches.of([*map(Sketch, walks), Sketch([np.array([[0.0, 0], [9, 0]])])])
    kernels = {(module, name): getattr(module, name).__wrapped__ for module in PATIENT for name in PATIENT[module]}
    results = []
    for rows in (10**9, -1):
        monkeypatch.setattr(compiled, "PLAIN_ROWS", rows)
        for (module, name), function in kernels.items():
            monkeypatch.setattr(module, name, compiled.patient_kernel(function))
        batch = preprocessing.preprocess(sketches, Preprocess(**recipe)).sketches
        grids = to_grids(batch, 8, 8, 0.1, padded=True)
        traced = trace.from_grids(grids, trace.inked(grids, padded=True), 0.7)
        arrays = [batch.points, batch.stroke_offsets, pack.prepare(batch, 8, True).points, *map(np.concatenate, traced)]
        results.append([array.tobytes() for array in arrays])
    assert results[0] == results[1]


def test_one_sketch_needs_no_numba_and_a_kernel_needs_no_cache(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    (tmp_path / "script.py").write_text("""
import sys
from sketchdist.sketch import compiled, preprocess, settings, types
preprocess.preprocess(types.Sketches.of([types.Sketch([[[0, 0], [3, 4]]])]), settings.Preprocess())
print("numba" in sys.modules)
@compiled.kernel
def double(x):
    return 2 * x
print(double(4))
""")
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    output = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=os.environ | nowhere, text=True)
    assert output.split() == ["False", "8"]

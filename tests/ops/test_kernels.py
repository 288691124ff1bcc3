"""Runs `kernel_checks.py`: on a GPU if there is one, and else in Triton's interpreter.

Importing a kernel settles whether it is interpreted, so the checks get a process of their own.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytest.importorskip("triton")


@pytest.mark.parametrize("marks", ["not full", pytest.param("full", marks=pytest.mark.full)])
def test_kernels_match_the_plain_definitions(marks):
    command = [sys.executable, "-m", "pytest", "-q", "-m", marks, str(Path(__file__).with_name("kernel_checks.py"))]
    environment = os.environ | {"TRITON_INTERPRET": "0" if torch.cuda.is_available() else "1"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
    assert run.returncode == 0, run.stdout + run.stderr

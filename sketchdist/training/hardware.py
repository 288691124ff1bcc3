"""Describes what a group of workers runs on, for the run's history."""

import platform
import re
import socket
from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from sketchdist.errors import counted
from sketchdist.monitoring.history import Start
from sketchdist.shards.dataset import Dataset
from sketchdist.training.plan import Plan


def name(device: torch.device) -> str:
    """Of what this worker computes with."""
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return f"{gpu.name} ({gpu.total_memory / 2**30:.0f} GiB)"
    info, threads = Path("/proc/cpuinfo"), torch.get_num_threads()
    model = re.search(r"^model name\s*: (.+)", info.read_text(), re.MULTILINE) if info.exists() else None
    return f"{counted(threads, 'core')} of {model[1] if model else platform.machine()}"


def start(plan: Plan, device: torch.device, dataset: Dataset, compute: str) -> Start:
    """Every worker must call this."""
    workers: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(workers, (socket.gethostname(), name(device)))
    versions = [f"{package} {version(package)}" for package in ("torch", "deepspeed", "ray")]
    kind, classes = "synthetic doodles" if plan.card.synthetic else "sketches", len(dataset.classes)
    return Start(
        time=datetime.now(UTC),
        step=plan.resume.position.step if plan.resume else 0,
        cause=plan.cause,
        workers=len(workers),
        hardware=Counter(hardware for _, hardware in workers),
        hosts=sorted({host for host, _ in workers}),
        software=", ".join([f"Python {platform.python_version()}", *versions]),
        compute=compute,
        data=f"{dataset.manifest.size('train'):,} {kind} of {counted(classes, 'class')}",
    )

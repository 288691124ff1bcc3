"""What everything.py works with: its inputs, the three interfaces, the models that it trains, and its table."""

import argparse
import itertools
import json
import os
import platform
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from speed import DEVICE

import shards
import sketchdist
from sketchdist import storage
from sketchdist.formats.sources import is_named
from sketchdist.monitoring.markdown import table
from sketchdist.training import hardware

PYTHON, COMMAND, JOB = "Python", "command", "ray job submit"
BIN = Path(sys.executable).parent
MILLION, MANY, MOST_FILES = 1_000_000, 100_000, 3000
PACKAGES = ("torch", "ray", "deepspeed", "numpy", "numba")


class Bench:
    def __init__(self, arguments: argparse.Namespace, scratch: Path) -> None:
        def anchored(source: str) -> str:
            return source if is_named(source) else storage.absolute(source)

        self.sketches, self.pairs = anchored(arguments.sketches), anchored(arguments.pairs)
        self.others = {name: anchored(source) for name, _, source in (one.partition("=") for one in arguments.input)}
        self.peer, self.out, self.scratch = arguments.peer, arguments.out, scratch
        self.kept, self.project = (arguments.keep or scratch / "kept").absolute(), scratch / "project"
        self.rows: list[dict[str, Any]] = []
        self._call("sketchdist", "init", self.project)
        memory = psutil.virtual_memory().total / 2**30
        self.machine = f"{hardware.name(DEVICE)}, {memory:.0f} GiB of memory, {platform.system()} {platform.machine()}"
        self.versions = {"sketchdist": sketchdist.__version__, "Python": platform.python_version()}
        self.versions |= {name: version(name) for name in PACKAGES}
        print(self.machine, self.versions, flush=True)

    def add(self, feature: str, interface: str, given: str, seconds: float, count: int = 0, **more: Any) -> None:
        """`count` is how many sketches that took. `more` may have the `peer`'s rate, or a `target` in seconds."""
        row = {"feature": feature, "interface": interface, "input": given, "seconds": seconds}
        self.rows.append(row | ({"per_second": count / seconds} if count > 1 else {}) | more)
        print("RESULT", " | ".join(_cells(self.rows[-1])), flush=True)
        results = {"machine": self.machine, "versions": self.versions, "command": sys.argv, "rows": self.rows}
        storage.write(str(self.out / "results.json"), json.dumps(results, indent=1))
        storage.write(str(self.out / "results.md"), self.markdown())

    def markdown(self) -> str:
        heads = ["Feature", "Through", "Input", "Seconds", "Sketches a second", "The authors' code, or the target"]
        versions = ", ".join(f"{name} {number}" for name, number in self.versions.items())
        return "\n".join([f"{self.machine}. {versions}.", "", *table([heads, *map(_cells, self.rows)]), ""])

    def command(self, *words: object) -> float:
        """The seconds from its start to its exit."""
        return self._call("sketchdist", *words)

    def job(self, interface: str, name: str, *keys: str) -> tuple[Path, float]:
        """Runs a packaged job into a new folder. Gives that, and the seconds that it took in all."""
        output = self.new_folder()
        words = [name, *keys, f"output={output}"]
        if interface == JOB:
            return output, self._call("ray", "job", "submit", *words)
        if interface == COMMAND:
            return output, self.command("run", *words)
        return output, self._call(
            "python", "-c", "import sys, sketchdist as s; s.run(sys.argv[1], sys.argv[2:])", *words
        )

    @contextmanager
    def cluster(self) -> Iterator[None]:
        self.command("cluster", "up")
        try:
            yield
        finally:
            self.command("cluster", "down")

    def new_folder(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    @cached_property
    def one(self) -> Path:
        """A file of one sketch."""
        storage.write(str(self.scratch / "one.svg"), next(sketchdist.read(self.sketches)).to_svg())
        return self.scratch / "one.svg"

    @cached_property
    def templates(self) -> list[list]:
        return shards.templates(self.sketches)

    @cached_property
    def million(self) -> Path:
        """Simplified ndjson: copies of the training source's sketches, each with a point moved."""
        if not (self.kept / "million").exists():
            self.kept.mkdir(parents=True, exist_ok=True)
            shards.replicate(self.templates, MILLION, self.kept / "million")
        return self.kept / "million"

    @cached_property
    def copies(self) -> dict[str, tuple[Path, int]]:
        """By name: a folder of copies of that input's files, and how many sketches it holds."""
        found = {}
        for name, source in self.others.items():
            count, files = sum(1 for _ in sketchdist.read(source)), len(storage.walk(source))
            times, folder = max(min(MANY // count, MOST_FILES // files), 1), self.kept / name
            for number in range(0 if folder.exists() else times):
                shutil.copytree(source, folder / str(number), copy_function=shutil.copyfile)
            found[name] = folder, times * count
        return found

    def some(self, name: str | None, count: int) -> list[sketchdist.Sketch]:
        """Of an input, or with None of the training source, spread over its first `MANY`."""
        read = list(itertools.islice(sketchdist.read(self.others[name] if name else self.sketches), MANY))
        return [read[number * len(read) // count] for number in range(count)]

    def _call(self, program: str, *words: object) -> float:
        variables = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        folder, began = self.project if self.project.exists() else self.scratch, time.perf_counter()
        done = subprocess.run([BIN / program, *map(str, words)], cwd=folder, env=variables, capture_output=True)
        if done.returncode:
            sys.exit(f"{program} {' '.join(map(str, words))} failed:\n{(done.stdout + done.stderr).decode()[-3000:]}")
        return time.perf_counter() - began


def _cells(row: dict[str, Any]) -> list[str]:
    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    rate, beside = row.get("per_second"), ""
    if row.get("peer"):
        beside = f"{number(row['peer'])}: ours is {number(rate / row['peer'])} times that"
    elif "target" in row:
        beside = f"{row['target']:g} s: {'met' if row['seconds'] <= row['target'] else 'MISSED'}"
    return [
        row["feature"],
        row["interface"],
        row["input"],
        number(row["seconds"]),
        number(rate) if rate else "",
        beside,
    ]

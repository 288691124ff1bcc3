"""Times `sketchdist shard` and the loader on a source's sketches, copied and jittered up to any number.

    python benchmarks/shards.py --data SOURCE [--sizes 500000 5000000] [--s3 s3://bucket/scratch]

Prints a line of JSON for each size. Needs Linux, and about 3 GB in the temporary folder for each million sketches.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

import sketchdist
from sketchdist import storage
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.shards.loader import training_batches

BATCH, LOADED = 512, 500_000


def templates(source: str) -> list[list]:
    """For each class, its sketches as lines of simplified ndjson with blanks for the id and the first point."""
    classes = defaultdict(list)
    for sketch in sketchdist.read(source):
        points = np.concatenate(sketch.strokes)
        corner, scale = points.min(0), 255 / max(np.ptp(points, axis=0).max(), 1e-9)
        drawing = [np.rint((stroke - corner) * scale).astype(int).T.tolist() for stroke in sketch.strokes]
        x, y = drawing[0][0][0], drawing[0][1][0]
        drawing[0][0][0] = drawing[0][1][0] = "<blank>"
        row = {"word": sketch.label, "countrycode": "US", "timestamp": "2017-03-01 20:41:36.70725 UTC"}
        row |= {"recognized": True, "key_id": "<id>", "drawing": drawing}
        line = json.dumps(row, separators=(",", ":")).replace("%", "%%")
        classes[sketch.label].append((line.replace('"<blank>"', "%d").replace("<id>", "%016d") + "\n", x, y))
    return list(classes.values())


def replicate(classes: list[list], count: int, folder: Path) -> None:
    """Writes `count` sketches, a file for each class. Each copy has its first point moved."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number, lines in enumerate(classes[:count]):
        ids = range(number, count, len(classes))
        copies = zip(ids, itertools.cycle(lines), rng.integers(-12, 13, (len(ids), 2)).tolist(), strict=False)
        text = "".join(line % (i, abs(x + dx), abs(y + dy)) for i, (line, x, y), (dx, dy) in copies)
        (folder / f"{number}.ndjson").write_text(text)


def command(*words: object) -> tuple[float, float]:
    """The seconds that a sketchdist command takes, and the peak resident GiB of any process that it starts."""
    began, peak = time.monotonic(), 0
    process = psutil.Popen([sys.executable, "-m", "sketchdist", *map(str, words)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError):
            for member in [process, *process.children(recursive=True)]:
                status = Path(f"/proc/{member.pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
        with suppress(psutil.TimeoutExpired):
            process.wait(0.5)
    if process.wait():
        sys.exit(f"sketchdist {words[0]} failed.")
    return time.monotonic() - began, peak / 2**20


def load(uri: str) -> tuple[float, int]:
    """Seconds from opening a dataset to its first batch, and then sketches per second of this process's CPU time."""
    began = time.monotonic()
    with closing(training_batches(Blocks(Dataset(uri), "train", 20e9), BATCH, 0, 0, 0, 1)) as batches:
        next(batches)
        first, cpu = time.monotonic() - began, time.process_time()
        count = sum(len(sketches) for sketches, _ in itertools.islice(batches, LOADED // BATCH))
        return round(first, 3), round(count / (time.process_time() - cpu))


def load_from_s3(dataset: Path, scratch: str) -> dict[str, float]:
    uri = storage.join(scratch, uuid.uuid4().hex)
    try:
        for path in dataset.iterdir():
            storage.write(storage.join(uri, path.name), path.read_bytes())
        (first, fetched), (_, cached) = load(uri), load(uri)
    finally:
        storage.remove_folder(uri)
    return {"s3_first_batch_seconds": first, "s3_loaded_per_core": fetched, "cache_loaded_per_core": cached}


def measure(classes: list[list], count: int, s3: str | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "source"), Path(folder, "dataset")
        os.environ |= {"SKETCHDIST_CACHE": f"{folder}/cache", "RAY_ADDRESS": "local"}
        replicate(classes, count, source)
        seconds, peak = command("shard", source, "--out", out)
        cores = len(os.sched_getaffinity(0))
        first, rate = load(str(out))
        return {
            "sketches": count,
            "cores": cores,
            "source_mb": round(sum(path.stat().st_size for path in source.iterdir()) / 1e6),
            "dataset_mb": round(sum(path.stat().st_size for path in out.iterdir()) / 1e6),
            "seconds": round(seconds, 1),
            "sharded_per_core": round(count / seconds / cores),
            "peak_gib": round(peak, 2),
            "first_batch_seconds": first,
            "disk_loaded_per_core": rate,
        } | (load_from_s3(out, s3) if s3 else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, metavar="SOURCE")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--s3", metavar="URI", help="where to put a copy of each dataset while its loading is timed")
    arguments = parser.parse_args()
    classes = templates(arguments.data)
    results = []
    for count in arguments.sizes:
        results.append(measure(classes, count, arguments.s3))
        print(json.dumps(results[-1]), flush=True)
    if len(results) > 1:
        count, seconds = ([result[key] for result in results] for key in ("sketches", "seconds"))
        slope, fixed = np.polyfit(count, seconds, 1)
        print(json.dumps({"fixed_seconds": round(fixed, 1), "seconds_per_million": round(slope * 1e6, 1)}))


if __name__ == "__main__":
    main()

"""Times every feature through each interface, on small and large inputs, beside the SDGraph authors' code.

python benchmarks/everything.py [--sketches SOURCE] [--input NAME=SOURCE...] [--pairs SOURCE] [--peer DIR] [--out DIR]

Rows are printed as they come, and go to results.md and results.json in --out with the hardware and the versions. Every
source defaults to the synthetic doodles. It needs 4 GB of disk, and on 2 cores about a quarter of an hour.
"""

import argparse
import os
import tempfile
from pathlib import Path

import features
from bench import Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sketches", default="builtin:doodles", help="to train on, and to copy up to a million")
    parser.add_argument("--input", nargs="*", default=[], metavar="NAME=SOURCE", help="folders of other kinds of file")
    parser.add_argument("--pairs", default="builtin:doodles", help="sketches and photos, for retrieval")
    parser.add_argument("--peer", metavar="DIR", help="a checkout of github.com/xcheng-tsinghua/sdgraph")
    parser.add_argument("--only", nargs="+", choices=features.PARTS, default=list(features.PARTS))
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark"))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the inputs and the models, for the next --only")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sd-", dir="/tmp") as scratch:  # short, as Ray's sockets go below it
        os.environ.pop("RAY_ADDRESS", None)
        os.environ |= {"RAY_TMPDIR": scratch, "SKETCHDIST_CACHE": f"{scratch}/cache"}
        bench = Bench(arguments, Path(scratch))
        for part in arguments.only:
            features.PARTS[part](bench)
    print(f"\n{bench.markdown()}")


if __name__ == "__main__":
    main()

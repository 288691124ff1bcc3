"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import json
import os
import re
import sys
from typing import Any

from sketchdist import __version__, startup
from sketchdist.errors import UserError


def program() -> int:
    """`main`, in a process of its own."""
    startup.collect_less()
    if {"classify", "sample", "retrieve", "evaluate", "fid"} & set(sys.argv[1:2]):  # those that run a network
        startup.keep_freed_memory()
    return main()


def main(argv: list[str] | None = None) -> int:
    commands = _parsers()
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] not in commands:
        commands[""].parse_args(argv)
    arguments, unknown = commands[argv[0]].parse_known_intermixed_args(argv[1:])  # options may come between the words
    if unknown:
        takes_keys = "overrides" in arguments or argv[0] == "shard"
        hint = ". A setting has no dashes, as in data.source=my-sketches/" * takes_keys
        commands[argv[0]].error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    try:
        return arguments.do(arguments) or 0
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        from sketchdist.monitoring.progress import warn

        warn(f"sketchdist: {error}")
        return 2
    except KeyboardInterrupt:
        print("sketchdist: interrupted. The same command again resumes a job.", file=sys.stderr)
        return 130


def _parsers() -> dict[str, argparse.ArgumentParser]:
    top = argparse.ArgumentParser(prog="sketchdist", description="Train models on free-hand sketches, and use them.")
    top.add_argument("--version", action="version", version=f"sketchdist {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    model = "a run folder or its model/, local or s3://"
    source = "a file, folder, glob or dataset (local or s3://), quickdraw:cat,pig, or builtin:doodles (synthetic)"

    def command(do: Any, text: str, *, json: bool = False) -> argparse.ArgumentParser:
        parser = commands.add_parser(do.__name__.strip("_"), help=text, description=text)
        parser.set_defaults(do=do)
        if json:
            parser.add_argument("--json", action="store_true", help="print only JSON")
        return parser

    run = command(_run, "Run a job, a recipe or a sweep. The same command again resumes it.")
    run.add_argument("job", metavar="JOB", help="a YAML file")
    run.add_argument("overrides", nargs="*", metavar="key=value", default=[], help="for example train.steps=1000")
    run.add_argument("--dry-run", action="store_true", help="check the keys and sources, and stop")

    init = command(_init, "Write the packaged jobs/, shards/, cluster/ and infra/ into a folder.")
    init.add_argument("folder", nargs="?", default=".", metavar="DIR")

    shard = command(_shard, "Preprocess sketches into a dataset.")
    shard.add_argument(
        "words", nargs="+", metavar="SOURCE", help=f"{source}; then any key=value of a job's data section"
    )
    shard.add_argument("--out", required=True, metavar="URI", help="a new folder, local or s3://")

    inspect = command(_inspect, "Describe sketch files, a model or a run, or verify a dataset.", json=True)
    inspect.add_argument("paths", nargs="+", metavar="PATH")

    sample = command(_sample, "Draw new sketches with a generator.")
    sample.add_argument("model", metavar="MODEL", help=model)
    sample.add_argument("--count", type=int, default=16, metavar="N")
    sample.add_argument("--out", required=True, metavar="DIR")
    sample.add_argument("--label", help="the class to draw (default: each in turn)")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--format", choices=["svg", "png", "ndjson", "gif"], default="svg", type=str.lower)
    sample.add_argument("--animate", action="store_true", help="make each SVG draw itself, as a GIF does")
    sample.add_argument("--complete", metavar="FILE", help="keep these strokes, and draw the rest in N ways")
    sample.add_argument("--steps", type=int, help="sampler steps (default: the model's)")
    sample.add_argument(
        "--guidance", type=float, help="1 is none; more is tidier and less varied (default: the model's)"
    )
    sample.add_argument("overrides", nargs="*", metavar="key=value", default=[], help="other settings of the sampler")

    classify = command(_classify, "Label sketches with a classifier.", json=True)
    classify.add_argument("model", metavar="MODEL", help=model)
    classify.add_argument("files", nargs="+", metavar="FILE", help=source)

    retrieve = command(_retrieve, "Find the photos that sketches show.", json=True)
    retrieve.add_argument("model", metavar="MODEL", help=model)
    retrieve.add_argument("files", nargs="+", metavar="FILE", help=source)
    retrieve.add_argument("--gallery", required=True, metavar="DIR", help="a folder of photos, indexed on first use")
    retrieve.add_argument("--count", type=int, default=5, metavar="N", help="photos for each sketch (default: 5)")
    retrieve.add_argument("--out", metavar="DIR", help="write a picture of each sketch beside its matches there")

    evaluate = command(_evaluate, "Score a model as its task does.", json=True)
    evaluate.add_argument("model", metavar="MODEL", help=model)
    evaluate.add_argument("--data", required=True, action="append", metavar="SOURCE", help=source)
    evaluate.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        default=[],
        help="split=valid, a key of the data section, or for a generator of a fid job",
    )

    fid = command(_fid, "Compare any two of: a generator, sketch files, a dataset, a folder of images.", json=True)
    fid.add_argument("samples", metavar="A", help="what is judged")
    fid.add_argument("reference", metavar="B", help="what it is held against")
    fid.add_argument(
        "--features",
        default="inception",
        metavar="F",
        help="inception (the default, downloaded once), a file or hub name of Inception weights, or a classifier",
    )
    fid.add_argument(
        "--count", metavar="N", help="the most of each side (default: 10,000; a generator draws as many as B has)"
    )
    fid.add_argument("--workers", metavar="N", help="Ray actors (default: one for each GPU or core)")
    fid.add_argument("overrides", nargs="*", metavar="key=value", default=[], help="any key of jobs/fid.yaml")

    cluster = command(_cluster, "Start, show or end a private local Ray head for `ray job submit`.")
    cluster.add_argument("action", choices=["up", "status", "down"])
    cluster.add_argument("--cpus", type=int, metavar="N", help="how many CPUs `up` offers to jobs (default: all)")
    return {"": top, **commands.choices}


def _run(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.run import run

    run(arguments.job, arguments.overrides, arguments.dry_run)


def _init(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.init import init

    init(arguments.folder)


def _shard(arguments: argparse.Namespace) -> None:
    from sketchdist import config, storage
    from sketchdist.commands.datasets import shard
    from sketchdist.shards.settings import Data

    settings = [word for word in arguments.words if re.match(r"[\w.]+=", word) and not os.path.exists(word)]
    sources = [word for word in arguments.words if word not in settings]
    values = config.with_overrides({"source": sources}, [setting.removeprefix("data.") for setting in settings])
    shard(config.check(Data, values, "shard"), storage.absolute(arguments.out))


def _inspect(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.inspect import inspect

    _show(inspect(arguments.paths), arguments.json)


def _sample(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.sample import sample

    sample(**{key: value for key, value in vars(arguments).items() if key != "do"})


def _classify(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.classify import classify

    classify(arguments.model, arguments.files, arguments.json)


def _retrieve(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.retrieve import retrieve

    retrieve(arguments.model, arguments.files, arguments.gallery, arguments.count, arguments.out, arguments.json)


def _evaluate(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.evaluate import evaluate

    _show(evaluate(arguments.model, arguments.data, arguments.overrides), arguments.json)


def _fid(arguments: argparse.Namespace) -> None:
    from sketchdist.commands.fid import fid

    flags = {key: getattr(arguments, key) for key in ("features", "count", "workers")}
    words = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in flags.items() if value is not None]
    _show(fid(arguments.samples, [arguments.reference], [*words, *arguments.overrides], "fid"), arguments.json)


def _cluster(arguments: argparse.Namespace) -> int:
    from sketchdist.runtime import head

    if arguments.action == "down":
        print(
            "The cluster has stopped." if head.down() else "No cluster started by `sketchdist cluster up` is running."
        )
        return 0
    found = head.up(arguments.cpus) if arguments.action == "up" else head.running()
    if found is None:
        print("No cluster started by `sketchdist cluster up` is running.")
        return 1
    print(f"Ray is running at {found.address}, with its dashboard at {found.dashboard}.")
    print(f"Jobs run in {found.home}. Send one with: ray job submit jobs/train_gen.yaml")
    return 0


def _show(summary: dict[str, Any], as_json: bool) -> None:
    from sketchdist.commands import describe, score_table
    from sketchdist.monitoring.progress import printable

    text = score_table.text if "reference" in summary else describe.text
    print(json.dumps(summary) if as_json else printable(text(summary)))

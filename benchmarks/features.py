"""The rows of everything.py. A command's time runs from its start to its exit, and Python's is of a warm call."""

import shutil
import statistics
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import peer
import yaml
from bench import COMMAND, JOB, MILLION, PYTHON, Bench
from speed import DEVICE, GPU, seconds

import shards
import sketchdist
from sketchdist import storage
from sketchdist.formats import doodles
from sketchdist.monitoring import history

STEPS = ["train.steps=1000", "train.compile=true"] if GPU else ["train.steps=24", "train.log_every=3"]
MODELS = {
    "SDGraph generator": ["jobs/train_gen.yaml", "model.size=base", *STEPS],
    "SDGraph classifier": ["jobs/train_cls.yaml", "model.size=base", *STEPS],
    "ViSketch-GPT generator": ["jobs/train_visketch.yaml", *STEPS, f"train.steps={3000 if GPU else 60}"],
    "ViSketch-GPT classifier": ["jobs/train_visketch_cls.yaml", *STEPS, "stages.pretrain.share=0"],
    "retrieval": ["jobs/train_retrieval.yaml", *STEPS],
}
"""SDGraph is at the size of the authors' networks. The others have the size that this machine would choose."""
CLASSIFIED, DRAWN, SCORED = (MILLION, 5120, 10_000) if GPU else (4000, 64, 200)


def start_up(bench: Bench) -> None:
    def fastest(*words: object) -> float:
        return min(bench.command(*words) for _ in range(3))

    bench.add("--help", COMMAND, "", fastest("--help"), target=0.3)
    bench.add("inspect", COMMAND, "1 SVG", fastest("inspect", bench.one), target=1.5)
    bench.add(
        "classify", COMMAND, "1 SVG", fastest("classify", model(bench, "SDGraph classifier"), bench.one), target=4
    )
    drawn = fastest("sample", model(bench, "SDGraph generator"), "--count", 1, "--out", bench.new_folder())
    bench.add("sample", COMMAND, "1 SVG", drawn)
    first_step(bench, COMMAND, "doodles, sharded first")
    first_step(bench, PYTHON, "doodles")
    with bench.cluster():
        first_step(bench, JOB, "doodles")


def first_step(bench: Bench, interface: str, given: str, *keys: str) -> None:
    began = datetime.now(UTC)
    run, _ = bench.job(interface, "jobs/train_gen.yaml", "train.steps=2", *keys)
    bench.add("first step", interface, given, (history.starts(str(run))[0].time - began).total_seconds(), target=25)


def data(bench: Bench) -> None:
    bench.add("shard", COMMAND, "1 SVG", bench.command("shard", bench.one, "--out", bench.new_folder()))
    for name, (folder, count) in {**bench.copies, None: (bench.million, MILLION)}.items():
        given, out, began = f"{count:,} {name or 'simplified'}", bench.new_folder(), time.perf_counter()
        read = sum(1 for _ in sketchdist.read(folder))
        bench.add("read", PYTHON, given, time.perf_counter() - began, read)
        bench.add("inspect", COMMAND, given, bench.command("inspect", folder), count)
        theirs = bench.peer and peer.preprocessing(bench.peer, bench.some(name, 40))
        bench.add("shard", COMMAND, given, bench.command("shard", folder, "--out", out), count, peer=theirs)
    bench.add("inspect", COMMAND, "a dataset of 1,000,000", bench.command("inspect", out), MILLION)
    first_step(bench, COMMAND, "a dataset of 1,000,000", f"data.source={out}")
    shutil.rmtree(out)
    with bench.cluster():
        out, took = bench.job(JOB, "shards/svg_folder.yaml", f"data.source={bench.million}")
    bench.add("shard", JOB, given, took, MILLION, peer=theirs)
    shutil.rmtree(out)


def training(bench: Bench) -> None:
    with bench.cluster():
        for name in MODELS:
            shutil.rmtree(bench.kept / name, ignore_errors=True)
            _show_training(bench, name, "pairs" if name == "retrieval" else "sketches", model(bench, name, JOB))
        longest = max(bench.others, key=lambda name: _ink(bench.some(name, 20)), default=None)
        for name in list(MODELS)[:2] if longest else ():
            run, _ = bench.job(JOB, *MODELS[name], f"data.source={bench.copies[longest][0]}")
            _show_training(bench, name, longest, run)


def model(bench: Bench, name: str, interface: str = COMMAND) -> Path:
    """Its run, which is trained if need be."""
    if not (bench.kept / name).exists():
        few_scored = [f"data.source={bench.sketches}", "data.per_class={valid: 1, test: 1}"]
        run, _ = bench.job(
            interface, *MODELS[name], *([f"data.source={bench.pairs}"] if name == "retrieval" else few_scored)
        )
        bench.kept.mkdir(parents=True, exist_ok=True)
        shutil.move(run, bench.kept / name)
    return bench.kept / name


def _show_training(bench: Bench, name: str, given: str, run: Path) -> None:
    """The median step of the run, or of each of its stages."""
    theirs = bench.peer and name in peer.TRAINING and peer.rates(bench.peer, peer.TRAINING[name], DEVICE)["train"]
    for folder in [path.parent for path in sorted(run.glob("stages/*/job.yaml"))] or [run]:
        batch = yaml.safe_load((folder / "job.yaml").read_text())["train"]["batch_size"]
        rate = statistics.median(row["sketches_per_second"] for row in history.rows(str(folder))[1:])
        title = f"train {name}" + f", {folder.name}" * (folder != run)
        bench.add(title, JOB, f"a step of {batch} {given}", batch / rate, batch, peer=theirs)


def _ink(sketches: list[sketchdist.Sketch]) -> int:
    return sum(len(stroke) for sketch in sketches for stroke in sketch.strokes)


def classifying(bench: Bench) -> None:
    run = model(bench, "SDGraph classifier")
    ours, theirs = sketchdist.load(run), bench.peer and peer.rates(bench.peer, "classifier", DEVICE)["classify"]
    bench.add("classify", PYTHON, "1", seconds(partial(ours.classify, bench.some(None, 50)[25]), 50))
    for name in [None, *bench.others]:
        sketches = bench.some(name, CLASSIFIED // (8 if name else 1))
        given = f"{len(sketches):,} {name or 'sketches'}"
        bench.add("classify", PYTHON, given, seconds(partial(ours.classify, sketches), 1), len(sketches), peer=theirs)
    folder, given = _written(bench, CLASSIFIED), f"{CLASSIFIED:,} sketches"
    bench.add("classify", COMMAND, given, bench.command("classify", run, folder, "--json"), CLASSIFIED, peer=theirs)
    files = bench.new_folder()
    for number, sketch in enumerate(bench.some(None, 1000)):
        storage.write(f"{files}/{number}.svg", sketch.to_svg(), durable=False)
    bench.add("classify", COMMAND, "1,000 SVGs", bench.command("classify", run, files), 1000, peer=theirs)
    took = bench.command("evaluate", run, "--data", folder, "split=test", "test_share=1", "valid_share=0")
    bench.add("evaluate", COMMAND, given, took, CLASSIFIED, peer=theirs)
    voter, sketches = sketchdist.load(model(bench, "ViSketch-GPT classifier")), bench.some(None, CLASSIFIED // 4)
    took = seconds(partial(voter.classify, sketches), 1)
    bench.add("classify, ViSketch-GPT", PYTHON, f"{len(sketches):,} sketches", took, len(sketches))


def drawing(bench: Bench) -> None:
    theirs = bench.peer and peer.rates(bench.peer, "generator", DEVICE)["generate"]
    for name, title in (("SDGraph generator", "sample"), ("ViSketch-GPT generator", "sample, ViSketch-GPT")):
        run, beside = model(bench, name), theirs if title == "sample" else None
        ours = sketchdist.load(run)
        bench.add(title, PYTHON, "1", seconds(ours.sample))
        bench.add(title, PYTHON, f"{DRAWN:,}", seconds(partial(ours.sample, DRAWN), 1), DRAWN, peer=beside)
        for kind in ("svg", "gif") if title == "sample" else ("png",):
            took = bench.command("sample", run, "--count", DRAWN, "--format", kind, "--out", bench.new_folder())
            bench.add(title, COMMAND, f"{DRAWN:,} as {kind.upper()}", took, DRAWN, peer=beside)
    run = model(bench, "SDGraph generator")
    bench.add("complete", PYTHON, "1", seconds(partial(sketchdist.load(run).complete, bench.some(None, 1)[0]), 1))
    took = bench.command("sample", run, "--complete", bench.one, "--count", 4, "--out", bench.new_folder())
    bench.add("complete", COMMAND, "4 ways", took)


def retrieving(bench: Bench) -> None:
    run, photos = model(bench, "retrieval"), Path(bench.pairs)
    if not photos.is_dir():
        photos = bench.new_folder()
        for photo in doodles.photos("fish"):
            storage.write(f"{photos}/{photo.path}", photo.read())
    words, ours = ["retrieve", run, bench.one, "--gallery", photos], sketchdist.load(run)
    cold, gallery, sketches = bench.command(*words), ours.index(photos), bench.some(None, DRAWN * 4)
    bench.add("retrieve", COMMAND, f"1 SVG, indexing {len(gallery):,} photos", cold)
    bench.add("retrieve", COMMAND, "1 SVG", bench.command(*words))
    bench.add("retrieve", PYTHON, "1", seconds(partial(ours.retrieve, sketches[0], gallery), 20))
    took = seconds(partial(ours.retrieve, sketches, gallery), 1)
    bench.add("retrieve", PYTHON, f"{len(sketches):,} sketches", took, len(sketches))
    bench.add("evaluate, retrieval", COMMAND, "the test pairs", bench.command("evaluate", run, "--data", bench.pairs))


def scoring(bench: Bench) -> None:
    """Under the classifier's features. benchmarks/fid.py times Inception's."""
    judge, generator = model(bench, "SDGraph classifier"), model(bench, "SDGraph generator")
    for count in (SCORED, 10 * SCORED):
        a, b = _written(bench, count), _written(bench, count + 1)
        took = bench.command("fid", a, b, "--features", judge, "--count", count)
        bench.add("fid", COMMAND, f"{count:,} sketches a side", took, 2 * count)
    keys = [f"samples={generator}", f"data.source={bench.sketches}", f"score.features={judge}", f"score.count={SCORED}"]
    bench.add("fid", PYTHON, f"{SCORED:,} samples", bench.job(PYTHON, "jobs/fid.yaml", *keys)[1], SCORED)
    with bench.cluster():
        bench.add("fid", JOB, f"{SCORED:,} samples", bench.job(JOB, "jobs/fid.yaml", *keys)[1], SCORED)


def other_jobs(bench: Bench) -> None:
    sweep = ["jobs/sweeps/modules.yaml", "only=SG", "seeds=4", "train.steps=10"]
    bench.add("sweep", COMMAND, "4 trials of 10 steps", bench.job(COMMAND, *sweep)[1])
    with bench.cluster():
        bench.add("sweep", JOB, "4 trials of 10 steps", bench.job(JOB, *sweep)[1])
        bench.add("cluster check", JOB, "this machine", bench.job(JOB, "jobs/cluster_check.yaml")[1])


def _written(bench: Bench, count: int) -> Path:
    """A folder of that many of the training source's sketches, as ndjson."""
    folder = bench.new_folder()
    shards.replicate(bench.templates, count, folder)
    return folder


PARTS = {
    part.__name__: part for part in (training, start_up, data, classifying, drawing, retrieving, scoring, other_jobs)
}

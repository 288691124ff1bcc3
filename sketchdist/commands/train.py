"""A training job on the driver: check it, settle it, get its data, and start its workers."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sketchdist import storage
from sketchdist.commands import datasets, describe, finetune, retrieval_job
from sketchdist.commands.run_folder import RunFolder
from sketchdist.config import TrainingJob, check, dump
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import clock, say, warn
from sketchdist.runtime import placement, places
from sketchdist.runtime.session import connected
from sketchdist.scoring import cautions
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.inputs import Inputs
from sketchdist.tasks.card import Card, find_model
from sketchdist.tasks.table import TASKS
from sketchdist.training.checkpoints import Checkpoint
from sketchdist.training.plan import Plan

if TYPE_CHECKING:
    from sketchdist.scoring.networks import Protocol


def train(job: TrainingJob[Any], dry_run: bool, init: str | None = None) -> dict[str, Any]:
    """`init` is the folder of a model whose weights the task is given to start from, such as an earlier stage's."""
    job, found, init = resolved(job, init)
    scoring = scoring_of(job)
    folder = RunFolder(job.output, found.fingerprint(), Card.load(init).sha256 if init else None)
    with folder.held(job, dry_run) as job:
        if folder.is_finished(job):
            say("This run is finished. Raise train.steps or train.minutes to extend it.")
            if scoring:
                say("`sketchdist fid` scores its model with other settings than it was trained with.")
        else:
            resume = folder.resume_point(job)
            if dry_run:
                say(f"The keys and sources are good. It starts at step {resume.position.step if resume else 0}.")
                say("The sketches themselves were not read. `sketchdist inspect` does that, and lists their classes.")
                return {}
            _launch(job, found, folder, resume, init, scoring)
        result = folder.result()
    conclude(job, result)
    return result | {"output": job.output}


def resolved(job: TrainingJob[Any], init: str | None = None) -> tuple[TrainingJob[Any], Inputs, str | None]:
    """The job as its first model and its source make it, with its inputs and that model's folder."""
    if getattr(job.model, "init", None):
        init = find_model(places.for_input(job.model.init))
        job = finetune.from_model(job, init)
    if job.task == "retrieve":
        job = retrieval_job.with_pairs(job)
    found = datasets.find(job.data)
    if found.data.preprocess != job.data.preprocess:
        if getattr(job.model, "init", None):
            raise UserError(
                f"{found.datasets[0].uri} is not preprocessed as the model in model.init needs. Use the raw files."
            )
        say("The source is a dataset, so its own preprocessing and splits apply.")
        job = job.model_copy(update={"data": found.data})
    model = check(type(job.model), job.model.settled(gpu=False), "model")  # every size has as many levels
    job.model.check_preprocess(job.data.preprocess)
    if found.named_classes and not job.data.classes:
        job.model.check_classes(found.named_classes)
    if ":" in job.model.name:
        from sketchdist.tasks.base import network_class

        network_class(job.model)
    elif "/" in job.model.name:
        from sketchdist.models.baselines import cnn

        cnn.check(model)
    return job, found, init


def _launch(
    job: TrainingJob[Any],
    found: Inputs,
    folder: RunFolder,
    resume: Checkpoint | None,
    init: str | None,
    scoring: "Protocol | None",
) -> None:
    with connected():
        where, dataset = prepare(job, found, folder)
        job = _settled(job, where, dataset)
        job, facts = retrieval_job.prepare(job, where, dataset, init) if job.task == "retrieve" else (job, {})
        say(f"Model: {job.model.name} ({job.model.size}), batch {job.train.batch_size}, lr {job.train.lr:g}")
        if resume:
            say(f"Resuming from step {resume.position.step:,}.")
        from sketchdist.runtime import trainer

        plan = replace(_plan(job, dataset, resume, init, facts), scoring=scoring)
        trainer.train(plan, where, folder.lease, job.cluster.restarts)


def scoring_of(job: TrainingJob[Any]) -> "Protocol | None":
    """The job's `score` section, whose networks are fetched and checked now and not hours into the run."""
    if not (job.score.features or job.score.judge):
        return None
    if TASKS[job.task].does != "generate":
        raise UserError("The score section is for generators. Leave it out of this job.")
    from sketchdist.scoring.networks import Protocol

    return Protocol.of(job.score)


def prepare(job: TrainingJob[Any], found: Inputs, folder: RunFolder) -> tuple[placement.Placement, Dataset]:
    """Inside `connected`: places the workers, claims the folder, and gets the data."""
    from sketchdist.runtime import nodes

    where = placement.place(job.cluster, nodes.present(), nodes.possible())
    say(f"Workers: {where}" + ". Waiting for the autoscaler to add nodes for them." * where.must_grow)
    folder.claim()
    dataset = datasets.obtain(found, nodes.shared_data(job.output, where))
    say(f"Data: {describe.brief(dataset)}")
    check_data(job, dataset)
    return where, dataset


def check_data(job: TrainingJob[Any], dataset: Dataset) -> None:
    if not dataset.manifest.size("train"):
        raise UserError("The data has no training sketches. Add some, or lower data.valid_share and data.test_share.")
    job.model.check_classes(dataset.manifest.classes)
    for caution in cautions.of_drawing(dataset.manifest.size("train")) if TASKS[job.task].does == "generate" else ():
        warn(caution)


def settled_model(job: TrainingJob[Any], where: placement.Placement, dataset: Dataset) -> Any:
    return check(
        type(job.model), job.model.settled(where.gpu, dataset.manifest.stroke_counts, dataset.classes), "model"
    )


def _settled(job: TrainingJob[Any], where: placement.Placement, dataset: Dataset) -> TrainingJob[Any]:
    model = settled_model(job, where, dataset)
    pace = model.pace()
    # A small dataset should still make several steps an epoch, and every worker needs a sketch.
    batch = min(
        pace.gpu_batch * where.workers if where.gpu else pace.cpu_batch, max(dataset.manifest.size("train") // 4, 16)
    )
    chosen = {"batch_size": max(batch, where.workers), "lr": pace.lr}
    train = job.train.model_copy(
        update={key: value for key, value in chosen.items() if getattr(job.train, key) == "auto"}
    )
    if int(train.batch_size) < where.workers:
        raise UserError(f"train.batch_size={train.batch_size} is too small to share among {where.workers} workers.")
    return job.model_copy(update={"model": model, "train": train})


def _plan(
    job: TrainingJob[Any], dataset: Dataset, resume: Checkpoint | None, init: str | None, facts: dict[str, Any]
) -> Plan:
    manifest = dataset.manifest
    shards = [shard for shard in manifest.shards if shard.split == "train"]
    card = Card(
        task=job.task,
        settings=job.model.model_dump(mode="json", exclude={"init"}),
        classes=manifest.classes,
        synthetic=manifest.synthetic,
        recipe=manifest.recipe,
        fingerprint=manifest.fingerprint,
        train_shapes=manifest.train_shapes,
        mean_strokes=sum(shard.strokes for shard in shards) / manifest.size("train"),
        mean_points=sum(shard.points for shard in shards) / manifest.size("train"),
        **facts,
    )
    cache_bytes = job.data.cache_gb * 1e9
    return Plan(dump(job), job.output, dataset.uri, cache_bytes, card, job.train, job.checkpoint, resume, init)


def conclude(job: TrainingJob[Any], result: dict[str, Any]) -> None:
    data = " on synthetic doodles" * result["synthetic"]
    say(f"Trained {result['step']:,} steps in {clock(result['seconds'])}{data}. {describe.scores(result['scores'])}")
    for note in result["scores"].get("notes", []):
        say(note)
    for title, name in (("Samples", "samples/latest.png"), ("Report", "report.html")):
        if storage.exists(storage.join(job.output, name)):
            say(f"{title + ':':<9}{storage.join(job.output, name)}")
    best = f" (the best on validation, from step {result['model_step']:,})" * (result["model_step"] != result["step"])
    say(f"Model:   {storage.join(job.output, 'model')}{best}")

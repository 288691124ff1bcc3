"""A job that has stages: each is a training job of its own, which starts from the weights of those before it."""

import math
from typing import Any

import safetensors.numpy

from sketchdist import storage
from sketchdist.commands import train
from sketchdist.commands.run_folder import Run
from sketchdist.commands.stage_folder import StageFolder, copy_model
from sketchdist.config import StagedJob, TrainingJob, check
from sketchdist.errors import UserError
from sketchdist.monitoring import history
from sketchdist.monitoring.progress import say
from sketchdist.runtime import places
from sketchdist.runtime.session import connected
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.inputs import Inputs
from sketchdist.shards.settings import Data
from sketchdist.tasks.card import Card, find_model
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.visketch.stages import LAST_STAGE, STAGES


def run_stages(job: StagedJob[Any], dry_run: bool) -> dict[str, Any]:
    names = job.stages.in_order(job.task, job.model)
    if getattr(job.model, "init", None):  # fine-tuning needs no earlier stage
        own = job.train.model_copy(update=job.stages.classifier.pace())
        return train.train(job.model_copy(update={"train": own}), dry_run)
    found = train.resolved(job)[1]
    train.scoring_of(job)
    folder = StageFolder(job.output, found.fingerprint(), None)
    with folder.held(job, dry_run) as job:
        if folder.is_finished(job):
            say("This run is finished. Raise train.steps or train.minutes to extend its last stage.")
        else:
            _check_length(job, names, folder)
            # A run that has begun has its own copies of what it reuses.
            reused = {} if folder.earlier else {n: _find(job, n) for n in names if job.stages.of(n).reuse}
            job = _adopting(job, reused)
            if dry_run:
                say(f"The keys and sources are good. The stages are {', '.join(names)}.")
                return {}
            with connected():
                _run(job, names, found, folder, reused)
        result = folder.result()
    train.conclude(job, result)
    return result | {"output": job.output}


def _run(job: StagedJob[Any], names: list[str], found: Inputs, folder: StageFolder, reused: dict[str, str]) -> None:
    where, dataset = train.prepare(job, found, folder)
    job = job.model_copy(update={"model": train.settled_model(job, where, dataset)})
    if (
        "coarse" in reused
        and names[-1] == "refiner"
        and Card.load(reused["coarse"]).classes != dataset.manifest.classes
    ):
        raise UserError("The model in stages.coarse.reuse learnt other classes than this data has.")
    if not folder.earlier:
        storage.remove_folder(storage.join(job.output, "stages"))
    for name, source in reused.items():
        copy_model(source, folder.stage(name, "model"))
    for number, name in enumerate(names, 1):
        folder.gather(job, names, finished=False)
        reuse = job.stages.of(name).reuse
        done = name != names[-1] and folder.stage_result(name)
        say(f"Stage {number} of {len(names)}: {name}{f', from {reuse}' if reuse else ', finished' * bool(done)}")
        if not (reuse or done):
            train.train(_job_of(job, name, names, folder, dataset), False, _start_of(job, name, folder))
    folder.gather(job, names, finished=True)


def _job_of(
    job: StagedJob[Any], name: str, names: list[str], folder: StageFolder, dataset: Dataset
) -> TrainingJob[Any]:
    """The stage gets its share of what those before it have left of the job's length."""
    pace, at = job.stages.of(name).pace(), names.index(name)
    steps_spent, minutes_spent = _spent(names[:at], folder)
    share = job.stages.share(name) / sum(job.stages.share(n) for n in names[at:] if not job.stages.of(n).reuse)
    if steps := job.train.steps:
        pace["steps"] = max(round(share * (steps - steps_spent)), 1)
    if minutes := job.train.minutes:
        pace["minutes"] = share * max(minutes - minutes_spent, minutes / 100)
    settings, _, _, does = TASKS[STAGES[name].task]
    left_out = {"stages"} if does == "generate" else {"stages", "score"}
    values = {key: value for key, value in job if key not in left_out} | {
        "task": STAGES[name].task,
        "output": folder.stage(name),
        "data": Data(source=[dataset.uri], preprocess=dataset.manifest.preprocess, cache_gb=job.data.cache_gb),
        "model": job.model.model_dump(include=set(settings.model_fields)),
        "train": job.train.model_dump() | pace,
    }
    kind: Any = TrainingJob.__class_getitem__(settings)
    return check(kind, values, f"stages.{name}")


def _check_length(job: StagedJob[Any], names: list[str], folder: StageFolder) -> None:
    """Refuses a new length that finished stages have used up, as those after them would get next to nothing."""
    length = (job.train.steps, job.train.minutes)
    if folder.earlier and length != (folder.earlier.train.steps, folder.earlier.train.minutes):
        steps, minutes = _spent(names[:-1], folder)
        if steps >= (length[0] or math.inf) or minutes >= (length[1] or math.inf):
            raise UserError(
                f"This run's finished stages took {steps:,} steps and {minutes:.3g} minutes, which leaves nothing for "
                "the rest. Make it longer, or choose another output."
            )


def _spent(names: list[str], folder: StageFolder) -> tuple[int, float]:
    """The steps and minutes of those of these stages that are finished."""
    results = [result for name in names if (result := folder.stage_result(name))]
    return sum(result["step"] for result in results), sum(result["seconds"] for result in results) / 60


def _start_of(job: StagedJob[Any], name: str, folder: StageFolder) -> str | None:
    """A model folder that holds what the stages that this one needs have handed on, if it needs any."""
    weights: dict[str, Any] = {}
    for need in job.stages.needs(name, job.model):
        card = Card.load(folder.stage(need, "model"))
        weights |= _handed_on(need, folder.stage(need, "model"))
    if not weights:
        return None
    start = storage.join(job.output, "stages", f"{name}-start")
    card.save_with(safetensors.numpy.save(weights), start)
    return start


def _handed_on(name: str, model: str) -> dict[str, Any]:
    weights = safetensors.numpy.load(Card.load(model).weights(model))
    return {key: value for key, value in weights.items() if key.startswith(STAGES[name].weights)}


def _find(job: StagedJob[Any], name: str) -> str:
    """The folder of the model that a stage is to be taken from."""
    given = str(job.stages.of(name).reuse)
    place = places.for_input(given)
    if Run.is_in(stage := storage.join(place, "stages", name)) or Card.is_in(storage.join(stage, "model")):
        place = stage
    if Run.is_in(place) and not history.result(place):
        raise UserError(f"stages.{name}.reuse: the run in {given} has not finished that stage. Run its job again.")
    model = find_model(place)
    # The generator and the classifier have an encoder too, but not one that is pretrained and no more.
    tasks = [STAGES[name].task] if name == "pretrain" else LAST_STAGE
    if Card.load(model).task not in tasks or not _handed_on(name, model):
        raise UserError(f"stages.{name}.reuse: the model in {given} has no {name} stage.")
    return model


def _adopting(job: StagedJob[Any], reused: dict[str, str]) -> StagedJob[Any]:
    """The job with the settings that the reused weights are tied to, where it leaves them to `auto`."""
    values = job.model.model_dump()
    for name, model in reused.items():
        for key, theirs in Card.load(model).settings.items():
            if key in STAGES[name].keys:
                if values[key] not in ("auto", theirs):
                    raise UserError(f"model.{key} is {values[key]}, and the reused {name} needs model.{key}={theirs}.")
                values[key] = theirs
    model = check(type(job.model), values, "model")
    check(type(model), model.settled(gpu=False), "model")
    return job.model_copy(update={"model": model})

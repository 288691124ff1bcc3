"""Decides whether a job starts, resumes or has finished the run in its output folder, and never mixes two runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from sketchdist import config, storage
from sketchdist.config import TrainingJob
from sketchdist.errors import UserError
from sketchdist.monitoring import history
from sketchdist.monitoring.progress import say
from sketchdist.runtime.lease import Lease, leased
from sketchdist.stored import Record
from sketchdist.tasks.card import Card
from sketchdist.training.checkpoints import Checkpoint, Checkpoints
from sketchdist.training.settings import FREE


class Run(Record):
    """Marks a folder as a run's, and says what the run is beyond the settings in its job.yaml."""

    FILE: ClassVar[str] = "run.json"
    FORMAT: ClassVar[str] = "sketchdist.run"

    fingerprint: str
    init_sha256: str | None


class RunFolder:
    def __init__(self, uri: str, fingerprint: str, init_sha256: str | None) -> None:
        self.uri, self.checkpoints = uri, Checkpoints(uri)
        self.run = Run(fingerprint=fingerprint, init_sha256=init_sha256)
        self.earlier: Any = None
        self.lease: Lease

    @contextmanager
    def held(self, job: Any, dry_run: bool) -> Iterator[Any]:
        """Gives `reconcile` of the job, and keeps every other job out if this one is going to write."""
        settled = self.reconcile(job)
        if dry_run or self.is_finished(settled):
            yield settled
            return
        with leased(self.uri) as self.lease:
            yield self.reconcile(job)  # again, as another job may have been writing until now

    def reconcile(self, job: TrainingJob[Any]) -> TrainingJob[Any]:
        """The job, with each `auto` as the run that is here settled it. Refuses one that is a different run."""
        if not Run.is_in(self.uri):
            if not storage.is_vacant(self.uri):
                raise UserError(f"{self.uri} is not empty and is not a run. Choose another output.")
            return job
        if not self.has_begun():
            return job  # an earlier try stopped before it had made anything
        self.earlier = earlier = config.parse(storage.read(self._path("job.yaml")), self._path("job.yaml"))
        changes, sections = self._data_changes(job), {}
        if job.task != earlier.task:
            changes = [f"task was {earlier.task}, and is now {job.task}"]
        for name, free in (("model", {"init"}), ("train", FREE)) if job.task == earlier.task else ():
            old, new = getattr(earlier, name), getattr(job, name)
            fixed = {key: value for key, value in old if key not in free}
            changes += [
                f"{name}.{key} was {value}, and is now {getattr(new, key)}"
                for key, value in fixed.items()
                if getattr(new, key) not in ("auto", value)
            ]
            sections[name] = new.model_copy(update=fixed)
        if changes:
            tunable = hasattr(job.model, "init") and job.task == earlier.task and Card.is_in(self._path("model"))
            raise UserError(
                f"{self.uri} holds a run with other settings: {'; '.join(changes)}. Choose another output, or delete "
                f"that one.{f' A new run can start from its model, with model.init={self.uri}' * tunable}"
            )
        return job.model_copy(update=sections)

    def has_begun(self) -> bool:
        return bool(storage.walk(self.checkpoints.folder)) or Card.is_in(self._path("model"))

    def is_finished(self, job: TrainingJob[Any]) -> bool:
        """Whether the run has been taken to this job's length."""
        earlier = self.earlier
        same = earlier and (earlier.train.steps, earlier.train.minutes) == (job.train.steps, job.train.minutes)
        return bool(same and self.result())

    def result(self) -> dict[str, Any]:
        """Empty until the run is finished."""
        return history.result(self.uri) or {}

    def claim(self) -> None:
        self.run.save(self.uri)

    def resume_point(self, job: TrainingJob[Any]) -> Checkpoint | None:
        resume = self.checkpoints.resume_point(job.train, say)
        if not resume and self.result():
            raise UserError(
                f"{self.uri} has no checkpoint from before its decay, so it cannot be extended. Choose another output."
            )
        return resume

    def _data_changes(self, job: TrainingJob[Any]) -> list[str]:
        stored = Run.load(self.uri)
        changes = ["model.init is another model"] * (stored.init_sha256 != self.run.init_sha256)
        if stored.fingerprint == self.run.fingerprint:
            return changes
        old, new = ({"source": one.data.source} | one.data.recipe() for one in (self.earlier, job))
        changed = [f"data.{key} was {old[key]}, and is now {new.get(key)}" for key in old if old[key] != new.get(key)]
        return changes + (changed or ["the files of data.source have changed"])

    def _path(self, *names: str) -> str:
        return storage.join(self.uri, *names)

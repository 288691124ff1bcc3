"""The folder of a job that has stages: a run in `stages/<name>` for each, and above them one run made of them all."""

from typing import Any

import orjson

from sketchdist import config, storage
from sketchdist.commands.run_folder import RunFolder
from sketchdist.errors import UserError
from sketchdist.monitoring import history, report
from sketchdist.stored import to_json
from sketchdist.tasks.card import Card
from sketchdist.tasks.visketch.stages import STAGES
from sketchdist.training.checkpoints import Checkpoints


class StageFolder(RunFolder):
    def stage(self, name: str, *names: str) -> str:
        return self._path("stages", name, *names)

    def has_begun(self) -> bool:
        made = (storage.walk(Checkpoints(self.stage(name)).folder) or self.stage_result(name) for name in STAGES)
        return any(made) or super().has_begun()

    def reconcile(self, job: Any) -> Any:
        job = super().reconcile(job)
        changes = [
            f"stages.{name}.{key} was {value}, and is now {getattr(job.stages.of(name), key)}"
            for name, stage in (self.earlier.stages if self.earlier else ())
            for key, value in stage
            if value != getattr(job.stages.of(name), key)
        ]
        if changes:
            raise UserError(
                f"{self.uri} holds a run with other settings: {'; '.join(changes)}. Choose another output, and keep "
                f"the stages that are finished with stages.<name>.reuse={self.uri}."
            )
        return job

    def stage_result(self, name: str) -> dict[str, Any] | None:
        """None unless the stage has been trained to its end here."""
        return history.result(self.stage(name))

    def progress(self) -> dict[str, str]:
        """How far each stage that has begun has come."""
        found = {}
        for name in STAGES:
            if result := self.stage_result(name):
                found[name] = f"finished at step {result['step']:,}"
            elif checkpoints := Checkpoints(self.stage(name)).committed():
                found[name] = f"at step {checkpoints[-1].position.step:,}"
            elif Card.is_in(self.stage(name, "model")) and not storage.exists(self.stage(name, "job.yaml")):
                found[name] = "reused"
        return found

    def gather(self, job: Any, names: list[str], finished: bool) -> None:
        """Writes the run from its stages. Steps and seconds count on from one stage to the next.

        A finished run stays as it is until its extension has finished too. result.json comes last.
        """
        if not finished and self.result():
            return
        storage.remove(self._path(history.RESULT))
        storage.write(self._path("job.yaml"), config.dump(job))
        rows: list[dict[str, Any]] = []
        scores: dict[str, Any] = {}
        step, seconds, whole = 0, 0.0, {}
        for name in names:
            if not (result := self.stage_result(name)):
                continue
            for row in history.rows(self.stage(name)):
                rows.append(row | {"step": step + row["step"], "seconds": seconds + row["seconds"], "stage": name})
            if storage.exists(uri := self.stage(name, "samples", "latest.png")):
                for file in [name, "latest"] if name == names[-1] else [name]:
                    storage.write(self._path("samples", f"{file}.png"), storage.read(uri))
            scores = result["scores"] | scores if name == names[-1] else scores | _of_stage(name, result["scores"])
            whole = result | {"model_step": step + result["model_step"], "scores": scores}
            step, seconds = step + result["step"], seconds + result["seconds"]
        storage.write(self._path(history.METRICS), b"".join(orjson.dumps(row) + b"\n" for row in rows))
        whole |= {"step": step, "seconds": seconds}
        report.write(self.uri, whole if finished else None)
        if finished:
            copy_model(self.stage(names[-1], "model"), self._path("model"))
            storage.write(self._path(history.RESULT), to_json(whole))


def copy_model(source: str, target: str) -> None:
    card = Card.load(source)
    card.save_with(card.weights(source), target)


def _of_stage(name: str, scores: dict[str, Any]) -> dict[str, float]:
    """An earlier stage's test scores if it has any, and otherwise those on validation."""
    tested = "split" in scores
    return {
        f"{name}_{key}": value
        for key, value in scores.items()
        if isinstance(value, float) and not key.endswith("sketches") and tested != key.startswith("valid_")
    }

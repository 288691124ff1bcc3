"""Scores the model during and after training, and keeps the best."""

from typing import Any

import torch
import torch.distributed as dist
from torch import nn

from sketchdist import storage
from sketchdist.ops import tuned
from sketchdist.scoring.cautions import with_notes
from sketchdist.scoring.training import Judging
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.tasks.base import Task, read_weights
from sketchdist.tasks.card import Card
from sketchdist.training.engine import Engine
from sketchdist.training.plan import Plan
from sketchdist.training.record import Recorder


class Evaluator:
    """Every worker calls each method. Only rank 0 has a `recorder`."""

    def __init__(self, plan: Plan, task: Task, engine: Engine, dataset: Dataset, recorder: Recorder | None) -> None:
        self.plan, self.task, self.engine, self.dataset, self.recorder = plan, task, engine, dataset, recorder
        self.judging = Judging(plan.scoring, task, dataset, engine.device)
        self.folder = storage.join(plan.output, "model")
        self.best = Card.load(self.folder).scores if plan.resume and Card.is_in(self.folder) else {}

    def validate(self, step: int) -> dict[str, float]:
        """Scores the averaged weights on validation sketches, and stores them and their samples."""
        model, task = self.engine.averaged(), self.task
        scores = self._score(model, "valid", task.VALID_LIMIT)
        scores = {name: value for name, value in scores.items() if not isinstance(value, dict)}
        scores |= self.judging.brief(model)
        if self.recorder:
            parameters = sum(parameter.numel() for parameter in model.parameters())
            card = task.card.model_copy(update={"step": step, "scores": scores, "parameters": parameters})
            if task.BEST:
                self.recorder.model("model-last", card, model)
            if task.BEST not in scores or scores[task.BEST] >= self.best.get(task.BEST, -torch.inf):
                self.recorder.model("model", card, model)
                self.best = scores
            if picture := task.preview(model, step):
                self.recorder.samples(step, picture)
        return {f"valid_{name}": value for name, value in scores.items()}

    def conclude(self) -> tuple[Card, dict[str, Any]]:
        """The run's stored model, and its scores. Test sketches are used here alone, after every choice is made."""
        if self.recorder:
            self.recorder.wait()
        dist.all_reduce(torch.zeros(1, device=self.engine.device))
        if self.engine.device.type == "cuda":
            torch.cuda.synchronize()
        card, model = Card.load(self.folder), self.engine.averaged()
        scores: dict[str, Any] = {f"valid_{name}": value for name, value in card.scores.items()}
        split, final = "test" if self.dataset.manifest.size("test") else "valid", {}
        if self.task.BEST:
            model.load_state_dict(read_weights(card, self.folder))
            final = with_notes(self._score(model, split, None), card.classes)
        final |= self.judging.scores(model, split)
        return card, final | {"split": split} | scores if final else scores

    def _score(self, model: nn.Module, split: str, limit: int | None) -> dict[str, Any]:
        if not self.dataset.manifest.size(split):
            return {}
        engine, blocks = self.engine, Blocks(self.dataset, split, self.plan.cache_bytes)
        with torch.no_grad(), tuned.autocast(engine.device, engine.tuning.bf16):
            return self.task.score(model, blocks, limit, engine.tuning.micro_batch)

"""One optimizer step, through DeepSpeed.

These models are small, so the cost of a step is mostly overhead for each tensor and kernel. DeepSpeed therefore sees
one flat parameter for each weight decay and learning rate, of which the model's parameters are views. Forward and
backward run outside it and return flat gradients, which DeepSpeed reduces, clips and applies.
"""

import copy
import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from sketchdist.tasks.base import Task
from sketchdist.training.gradients import FlatGroup, Gradients
from sketchdist.training.settings import Train
from sketchdist.training.tuning import Tuning

BETAS = (0.9, 0.95)
MOMENTS = ("exp_avg", "exp_avg_sq")


class Engine:
    def __init__(self, task: Task, train: Train, tuning: Tuning, device: torch.device) -> None:
        self.task, self.tuning, self.device = task, tuning, device
        self.model = task.model.to(device)
        self.ema_model = copy.deepcopy(self.model).requires_grad_(False).eval()
        groups: dict[tuple[float, float], dict[str, nn.Parameter]] = {}
        for name, parameter in self.model.named_parameters():
            if parameter.requires_grad:
                decay = train.weight_decay if parameter.ndim > 1 else 0.0
                groups.setdefault((decay, task.lr_scale(name)), {})[name] = parameter
        self.groups = [FlatGroup(group) for group in groups.values()]
        self.flats = [nn.Parameter(g.join([p.detach() for p in g.parameters.values()])) for g in self.groups]
        self.optimizer = torch.optim.AdamW(
            [
                {"params": [flat], "weight_decay": decay, "lr_scale": scale}
                for flat, (decay, scale) in zip(self.flats, groups, strict=True)
            ],
            betas=BETAS,
            fused=True,
        )
        self.deepspeed = _initialize(self.flats, self.optimizer, train, device)
        self.averages = [flat.detach().clone() for flat in self.flats]
        for group, flat, average in zip(self.groups, self.flats, self.averages, strict=True):
            group.bind(self.model, flat)  # only now: DeepSpeed moves the flat tensors when it starts
            group.bind(self.ema_model, average)
        for part in self._partitions():
            zeros = {moment: torch.zeros_like(part) for moment in MOMENTS}
            self.optimizer.state[part] = {"step": torch.zeros((), device=device), **zeros}
        self.backward = Gradients(task, self.groups, tuning, device)

    def update(self, totals: Sequence[Tensor], batch_size: int, lr: float, ema_decay: float) -> Tensor:
        """Returns this worker's part of the batch's mean loss, which is NaN if the gradient is not finite."""
        loss, *gradients = totals
        # DeepSpeed averages over workers, whose shares of the batch may differ in size.
        check = self._apply(gradients, dist.get_world_size() / batch_size, lr)
        with torch.no_grad():
            torch._foreach_lerp_(
                [*self.averages, *_statistics(self.ema_model)], [*self.flats, *_statistics(self.model)], 1 - ema_decay
            )
        return loss / batch_size + 0 * check

    def gradient_norm(self) -> float:
        """Of the last step's whole batch, before clipping. The host waits for a GPU."""
        return float(self.deepspeed.get_global_grad_norm())

    def averaged(self) -> nn.Module:
        """The model's moving average, with rank 0's batch statistics if it has any. Every worker must call this."""
        for buffer in _statistics(self.ema_model):
            dist.broadcast(buffer, 0)
        return self.ema_model

    def state(self) -> dict[str, Tensor]:
        """A whole copy on the CPU, by parameter name, whatever the ZeRO stage. Every worker must call this."""
        from deepspeed.utils import safe_get_full_optimizer_state

        state = self._buffers()
        for group, flat, average in zip(self.groups, self.flats, self.averages, strict=True):
            parts = {"weight": flat, "ema": average}
            for moment in MOMENTS:
                parts[moment] = (
                    safe_get_full_optimizer_state(flat, moment) if self._sharded else self.optimizer.state[flat][moment]
                )
            state |= {
                f"{kind}.{name}": view for kind, part in parts.items() for name, view in group.views(part).items()
            }
        return {name: tensor.to("cpu", copy=True) for name, tensor in state.items()} if dist.get_rank() == 0 else {}

    def restore(self, state: dict[str, Tensor], step: int) -> None:
        from deepspeed.utils import safe_set_full_fp32_param, safe_set_full_optimizer_state

        if self._sharded:  # DeepSpeed links the moments to their partitions during its first step
            self._apply([torch.zeros_like(flat) for flat in self.flats], 1.0, 0.0)
        for name, buffer in self._buffers().items():
            buffer.copy_(state[name])
        for group, flat, average in zip(self.groups, self.flats, self.averages, strict=True):
            kinds = ("weight", "ema", *MOMENTS)
            parts = {k: group.join([state[f"{k}.{name}"] for name in group.parameters]).to(self.device) for k in kinds}
            flat.detach().copy_(parts["weight"])
            average.copy_(parts["ema"])
            safe_set_full_fp32_param(flat, parts["weight"])
            for moment in MOMENTS:
                if self._sharded:
                    safe_set_full_optimizer_state(flat, parts[moment], moment)
                else:
                    self.optimizer.state[flat][moment].copy_(parts[moment])
        for part in self._partitions():
            self.optimizer.state[part]["step"].fill_(step)

    @property
    def _sharded(self) -> bool:
        return bool(self.deepspeed.zero_optimization())

    def _buffers(self) -> dict[str, Tensor]:
        models = {"weight": self.model, "ema": self.ema_model}
        return {f"{kind}.{name}": buffer for kind, model in models.items() for name, buffer in model.named_buffers()}

    def _partitions(self) -> list[Tensor]:
        """What the torch optimizer updates: the flat tensors, or under ZeRO this worker's part of each."""
        return [part for group in self.optimizer.param_groups for part in group["params"]]

    def _apply(self, gradients: Sequence[Tensor], scale: float, lr: float) -> Tensor:
        """Hands DeepSpeed a stand-in loss whose gradient is `scale * gradients`, and returns its value."""
        for group in self.optimizer.param_groups:
            group["lr"] = lr * group["lr_scale"]
        products = [torch.dot(flat, gradient) for flat, gradient in zip(self.flats, gradients, strict=True)]
        stand_in = torch.stack(products).sum() * scale
        self.deepspeed.backward(stand_in)
        self.deepspeed.step()
        return stand_in.detach()


def _statistics(model: nn.Module) -> list[Tensor]:
    return [buffer for buffer in model.buffers() if buffer.is_floating_point()]


def _initialize(flats: list[nn.Parameter], optimizer: torch.optim.Optimizer, train: Train, device: torch.device) -> Any:
    os.environ["DS_ACCELERATOR"] = device.type
    if device.type == "cuda":
        os.environ["LOCAL_RANK"] = str(device.index)  # which DeepSpeed takes for the number of its GPU
    import deepspeed

    # We use none of its C++ operators. Finding which could be built takes a second, and one would be built unasked.
    deepspeed.ops.__compatible_ops__ = defaultdict(bool)
    bucket = sum(flat.numel() for flat in flats) + 1024
    config = {
        "train_micro_batch_size_per_gpu": 1,  # DeepSpeed gets one gradient, already accumulated, for each step
        "gradient_clipping": train.clip or 1e30,  # it measures the norm only if it clips
        "zero_optimization": {"stage": train.zero_stage, "reduce_bucket_size": bucket},
    }
    return deepspeed.initialize(model=nn.ParameterList(flats), optimizer=optimizer, config=config)[0]

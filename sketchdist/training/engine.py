"""One optimizer step, through DeepSpeed.

These models are small, so the cost of a step is mostly overhead for each tensor and kernel. DeepSpeed therefore sees
one flat parameter for each weight-decay group, of which the model's parameters are views. Forward and backward run
outside it, as one compiled CUDA graph that returns flat gradients. DeepSpeed reduces, clips and applies them.
"""

import copy
import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.ops import tuned
from sketchdist.tasks.base import Pass, Task
from sketchdist.training.settings import Train
from sketchdist.training.tuning import Tuning

BETAS = (0.9, 0.95)
MOMENTS = ("exp_avg", "exp_avg_sq")
ALIGNMENT = 8  # elements; fast kernels need each weight to start on a 16-byte boundary, in bf16 too


class FlatGroup:
    """Named parameters laid end to end."""

    def __init__(self, parameters: dict[str, nn.Parameter]) -> None:
        self.parameters = parameters
        self.sizes = [p.numel() + -p.numel() % ALIGNMENT for p in parameters.values()]

    def join(self, tensors: Sequence[Tensor]) -> Tensor:
        pieces = zip(tensors, self.sizes, strict=True)
        return torch.cat([t.flatten() if t.numel() == n else F.pad(t.flatten(), (0, n - t.numel())) for t, n in pieces])

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        pieces = zip(self.parameters.items(), flat.detach().split(self.sizes), strict=True)
        return {name: piece[: p.numel()].view(p.shape) for (name, p), piece in pieces}

    def bind(self, model: nn.Module, flat: Tensor) -> None:
        for name, view in self.views(flat).items():
            model.get_parameter(name).data = view


class Engine:
    def __init__(self, task: Task, train: Train, tuning: Tuning, device: torch.device) -> None:
        self.task, self.tuning, self.device = task, tuning, device
        self.model = task.model.to(device)
        self.ema_model = copy.deepcopy(self.model).requires_grad_(False).eval()
        groups: dict[float, dict[str, nn.Parameter]] = {}
        for name, parameter in self.model.named_parameters():
            if parameter.requires_grad:
                groups.setdefault(train.weight_decay if parameter.ndim > 1 else 0.0, {})[name] = parameter
        self.groups = [FlatGroup(group) for group in groups.values()]
        self.flats = [nn.Parameter(g.join([p.detach() for p in g.parameters.values()])) for g in self.groups]
        self.optimizer = torch.optim.AdamW(
            [{"params": [flat], "weight_decay": decay} for flat, decay in zip(self.flats, groups, strict=True)],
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
        self._loss = tuned.compiled(self._loss_sum) if tuning.compile else self._loss_sum
        self._gradients = tuned.Replayed(self._loss_and_gradients, device, tuning.cuda_graph)

    def backward(self, passes: Sequence[Pass]) -> list[Tensor]:
        """The sum of these passes' losses, and its flat gradients. A GPU is still at work on them when this returns."""
        totals = self._gradients(*passes[0])
        if len(passes) > 1:
            totals = [total.clone() for total in totals]  # before a replay overwrites them
        for more in passes[1:]:
            torch._foreach_add_(totals, self._gradients(*more))
        return totals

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

    def _loss_sum(self, weights: Tensor, *batch: Tensor) -> Tensor:
        with tuned.autocast(self.device, self.tuning.bf16):
            return (weights * self.task.losses(self.model, *batch)).sum()

    def _loss_and_gradients(self, *batch: Tensor) -> list[Tensor]:
        loss = self._loss(*batch)
        parameters = [p for group in self.groups for p in group.parameters.values()]
        gradients = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
        return [loss.detach(), *(group.join([next(gradients) for _ in group.sizes]) for group in self.groups)]

    def _apply(self, gradients: Sequence[Tensor], scale: float, lr: float) -> Tensor:
        """Hands DeepSpeed a stand-in loss whose gradient is `scale * gradients`, and returns its value."""
        for group in self.optimizer.param_groups:
            group["lr"] = lr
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

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it would be compiled on first use
    bucket = sum(flat.numel() for flat in flats) + 1024
    config = {
        "train_micro_batch_size_per_gpu": 1,  # DeepSpeed gets one gradient, already accumulated, for each step
        "gradient_clipping": train.clip,
        "zero_optimization": {"stage": train.zero_stage, "reduce_bucket_size": bucket},
    }
    return deepspeed.initialize(model=nn.ParameterList(flats), optimizer=optimizer, config=config)[0]

"""Diffusion over tensors of any shape: two ways to add noise and learn to undo it, and one sampler for both.

At a time from 0 (clean) to 1, a noisy sample is `signal * clean + noise * epsilon`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sketchdist.ops import noise

Network = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(noisy, time, labels) to a float32 tensor shaped like `noisy`."""
TIME, EPSILON, HIDE_LABEL, FIRST_FREE_STREAM = range(4)  # streams of noise


class Process(ABC):
    SECOND_ORDER: bool

    @abstractmethod
    def levels(self, time: Tensor) -> tuple[Tensor, Tensor]:
        """(signal, noise) at these times."""

    @abstractmethod
    def training_times(self, keys: Tensor) -> Tensor: ...

    @abstractmethod
    def sampling_times(self, steps: int) -> Tensor:
        """From the noisiest down."""

    @abstractmethod
    def denoise(self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor) -> Tensor:
        """The network's estimate of the clean sample."""

    @abstractmethod
    def errors(
        self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor, clean: Tensor, epsilon: Tensor
    ) -> Tensor: ...

    def training_errors(self, network: Network, clean: Tensor, labels: Tensor, keys: Tensor) -> Tensor:
        """What training squares, shaped like `clean`, at a time and with noise that each sample's key decides."""
        time, epsilon = self.training_times(keys), noise.normal(keys, EPSILON, tuple(clean.shape[1:]))
        signal, sigma = self.levels(_each(time, clean))
        return self.errors(network, signal * clean + sigma * epsilon, time, labels, clean, epsilon)


class Flow(Process):
    """Flow matching along straight paths. The network gives the clean sample, and the loss is on the implied velocity.

    Neighbouring points of a stroke are nearly equal, so sketches fill little of their grid's space. A narrow network
    can say what the sketch is far more easily than it can carry the noise through.
    """

    SECOND_ORDER = True
    DATA_SPREAD = 0.7

    def levels(self, time: Tensor) -> tuple[Tensor, Tensor]:
        return 1 - time, time

    def training_times(self, keys: Tensor) -> Tensor:
        return torch.sigmoid(0.5 + 1.2 * noise.normal(keys, TIME))

    def sampling_times(self, steps: int) -> Tensor:
        return torch.linspace(3.5, -3.5, steps).sigmoid()

    def denoise(self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor) -> Tensor:
        signal, sigma = self.levels(_each(time, noisy))
        return network(noisy * torch.rsqrt((signal * self.DATA_SPREAD) ** 2 + sigma**2), time, labels)

    def errors(
        self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor, clean: Tensor, epsilon: Tensor
    ) -> Tensor:
        return (self.denoise(network, noisy, time, labels) - clean) / _each(time, noisy).clamp(min=0.2)


class DDPM(Process):
    """SDGraph Equations 5 to 7: beta rises linearly from 0 to 0.02 in 1,000 steps, and the network gives the noise.

    Step 1 adds no noise, so it is the clean sample: neither trained on nor passed to the network.
    """

    SECOND_ORDER = False
    STEPS, LAST_BETA = 1000, 0.02

    def levels(self, time: Tensor) -> tuple[Tensor, Tensor]:
        kept = torch.log1p(-torch.linspace(0, self.LAST_BETA, self.STEPS, device=time.device)).cumsum(0)
        log_alpha_bar = kept[(time * self.STEPS).round().long() - 1]
        return (log_alpha_bar / 2).exp(), (-log_alpha_bar.expm1()).sqrt()

    def training_times(self, keys: Tensor) -> Tensor:
        return (2 + (noise.uniform(keys, TIME) * (self.STEPS - 1)).floor().clamp(max=self.STEPS - 2)) / self.STEPS

    def sampling_times(self, steps: int) -> Tensor:
        return torch.linspace(self.STEPS, 2, min(steps, self.STEPS - 1)).round() / self.STEPS

    def denoise(self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor) -> Tensor:
        signal, sigma = self.levels(_each(time, noisy))
        return ((noisy - sigma * network(noisy, time, labels)) / signal).clamp(-1, 1)

    def errors(
        self, network: Network, noisy: Tensor, time: Tensor, labels: Tensor, clean: Tensor, epsilon: Tensor
    ) -> Tensor:
        return network(noisy, time, labels) - epsilon


PROCESSES: dict[str, Process] = {"flow": Flow(), "ddpm": DDPM()}


class Sampler:
    """Stochastic DPM-Solver++ (Lu et al., 2022), whose first-order form is exactly DDPM's ancestral step.

    `guidance` moves each estimate away from the one for the label `any_class`.
    """

    def __init__(self, process: Process, network: Network, guidance: float, any_class: int) -> None:
        self.process, self.network, self.guidance, self.any_class = process, network, guidance, any_class

    def run(self, step: Callable[..., Any], keys: Tensor, labels: Tensor, shape: tuple[int, ...], steps: int) -> Tensor:
        """[batch, *shape], from noise that depends on each key alone. `step` is `self.step`, perhaps made faster."""
        table = self._table(steps).to(keys.device)
        streams = torch.arange(len(table), device=keys.device) + FIRST_FREE_STREAM
        noisy = noise.normal(keys, EPSILON, shape)
        estimate = torch.zeros_like(noisy)
        for row, stream in zip(table, streams, strict=True):
            noisy, estimate = step(noisy, estimate, row.clone(), stream.clone(), keys, labels)
        return estimate.clone()

    def step(
        self, noisy: Tensor, previous: Tensor, row: Tensor, stream: Tensor, keys: Tensor, labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The next noisy sample, and this step's estimate of the clean one."""
        time, keep, toward, onward, fresh = row
        if self.guidance == 1:
            estimate = self.process.denoise(self.network, noisy, time.expand(len(noisy)), labels)
        else:
            both = torch.cat([torch.full_like(labels, self.any_class), labels])
            free, led = self.process.denoise(
                self.network, torch.cat([noisy, noisy]), time.expand(len(both)), both
            ).chunk(2)
            estimate = free + self.guidance * (led - free)
        epsilon = noise.normal(keys, stream, tuple(noisy.shape[1:]))
        return keep * noisy + toward * (estimate + onward * (estimate - previous)) + fresh * epsilon, estimate

    def holding(self, step: Callable[..., Any], known: Tensor) -> Callable[..., Any]:
        """`step`, shown the clean values `known` at each step's level of noise, wherever they are not NaN."""

        def held(noisy: Tensor, previous: Tensor, row: Tensor, stream: Tensor, keys: Tensor, labels: Tensor) -> Any:
            signal, sigma = self.process.levels(row[:1])
            shown = signal * known + sigma * noise.normal(~keys, stream, tuple(known.shape[1:]))
            return step(torch.where(known.isnan(), noisy, shown), previous, row, stream, keys, labels)

        return held

    def _table(self, steps: int) -> Tensor:
        """For each step, the `row` that `step` takes. After the last, only the estimate is used."""
        times = self.process.sampling_times(steps)
        signal, sigma = (level.tolist() for level in self.process.levels(times))
        rows, last_gain = [], math.inf
        for now, then in zip(range(len(times)), range(1, len(times)), strict=False):
            gain = math.log(signal[then] / sigma[then] * sigma[now] / signal[now])
            renewed = -math.expm1(-2 * gain)
            onward = gain / last_gain / 2 if self.process.SECOND_ORDER else 0.0
            keep = sigma[then] / sigma[now] * math.exp(-gain)
            rows.append([float(times[now]), keep, signal[then] * renewed, onward, sigma[then] * math.sqrt(renewed)])
            last_gain = gain
        return torch.tensor([*rows, [float(times[-1]), 0, 0, 0, 0]])


def some_hidden(labels: Tensor, keys: Tensor, chance: float, any_class: int) -> Tensor:
    """Training labels, some replaced by `any_class`, which is what makes guidance possible."""
    return torch.where(noise.uniform(keys, HIDE_LABEL) < chance, any_class, labels)


def _each(values: Tensor, like: Tensor) -> Tensor:
    """One value for each sample, shaped to broadcast over `like`."""
    return values.view(-1, *[1] * (like.ndim - 1))

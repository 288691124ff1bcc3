"""Fits workers to the cluster's nodes, those it has and those its autoscaler may add."""

import math
from dataclasses import dataclass

from sketchdist.errors import UserError, counted
from sketchdist.runtime.settings import Cluster

MOST_CPUS = {True: 4, False: 16}
"""For one worker, by whether it has a GPU. More would sit idle."""


@dataclass(frozen=True)
class Nodes:
    """`count` nodes that are alike."""

    cpus: int
    gpus: int
    count: float = 1


@dataclass(frozen=True)
class Placement:
    workers: int
    gpu: bool
    cpus: int
    must_grow: bool
    """Whether the autoscaler has to add nodes first."""
    elastic: tuple[int, int] | None = None
    """The fewest and the most workers, if training may follow the cluster as nodes come and go."""
    gpu_share: float = 1.0

    @property
    def limits(self) -> tuple[int, int]:
        return self.elastic or (self.workers, self.workers)

    @property
    def resources(self) -> dict[str, float]:
        """Of one worker, as Ray names them."""
        return {"CPU": self.cpus, "GPU": self.gpu_share} if self.gpu else {"CPU": self.cpus}

    def __str__(self) -> str:
        each = counted(self.cpus, "CPU") + f" and {f'{self.gpu_share:g} of ' * (self.gpu_share < 1)}a GPU" * self.gpu
        least, most = self.limits
        return f"{f'{least} to ' * (least < most)}{counted(most, 'worker')} with {each}{' each' * (most > 1)}"


def room(groups: list[Nodes], cpus: int, gpu: bool) -> float:
    """How many workers fit on these nodes."""
    fits = [(min(n.cpus // cpus, n.gpus if gpu else math.inf), n.count) for n in groups]
    return sum(each * count for each, count in fits if each)


def place(cluster: Cluster, present: list[Nodes], possible: list[Nodes] | None) -> Placement:
    """`possible` is the cluster at its autoscaler's limits, empty if it has none, and None if they are not known."""
    gpu = (
        any(nodes.gpus for nodes in present + (possible or [])) if cluster.device == "auto" else cluster.device == "gpu"
    )
    most_cpus = MOST_CPUS[gpu] if cluster.cpus_per_worker == "auto" else cluster.cpus_per_worker
    least_cpus = 1 if cluster.cpus_per_worker == "auto" else cluster.cpus_per_worker
    if cluster.workers == "auto":
        least, most = 1, max(int(room(present, least_cpus, gpu)), 1) if gpu else 1
    else:
        least, most = cluster.workers if isinstance(cluster.workers, tuple) else (cluster.workers, cluster.workers)
    workers = int(max(least, min(most, max(room(groups, least_cpus, gpu) for groups in (present, possible or [])))))
    if possible is None:
        possible = [Nodes(least_cpus, int(gpu), math.inf)]
    for groups in (present, possible):
        for cpus in range(most_cpus, least_cpus - 1, -1):
            if room(groups, cpus, gpu) >= workers:
                elastic = (least, most) if least < most else None
                share = 1.0 if cluster.gpu_share == "auto" else cluster.gpu_share
                return Placement(workers, gpu, cpus, room(present, cpus, gpu) < least, elastic, share)
    groups = possible or present
    cpus, gpus = (sum(getattr(n, kind) * n.count for n in groups if getattr(n, kind)) for kind in ("cpus", "gpus"))
    raise UserError(
        f"The job needs {Placement(workers, gpu, least_cpus, False)}, but this cluster can never hold more than "
        f"{room(groups, least_cpus, gpu):.0f}: it has {'at most ' * bool(possible)}{cpus:.0f} CPUs and {gpus:.0f} "
        "GPUs. Lower cluster.workers or cluster.cpus_per_worker, change cluster.device, or add nodes."
    )

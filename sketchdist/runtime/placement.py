"""Fits workers to the cluster's nodes, those it has and those its autoscaler may add."""

import math
from dataclasses import dataclass

from sketchdist.errors import UserError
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

    def __str__(self) -> str:
        each = f"{self.cpus} CPU{'s' * (self.cpus > 1)}" + " and a GPU" * self.gpu
        return f"{self.workers} worker{'s' * (self.workers > 1)} with {each}{' each' * (self.workers > 1)}"


def place(cluster: Cluster, present: list[Nodes], possible: list[Nodes] | None) -> Placement:
    """`possible` is the cluster at its autoscaler's limits, empty if it has none, and None if they are not known."""
    gpu = (
        any(nodes.gpus for nodes in present + (possible or [])) if cluster.device == "auto" else cluster.device == "gpu"
    )
    most_cpus = MOST_CPUS[gpu] if cluster.cpus_per_worker == "auto" else cluster.cpus_per_worker
    least_cpus = 1 if cluster.cpus_per_worker == "auto" else cluster.cpus_per_worker
    if possible is None:
        possible = [Nodes(least_cpus, int(gpu), math.inf)]

    def room(groups: list[Nodes], cpus: int) -> float:
        fits = [(min(n.cpus // cpus, n.gpus if gpu else math.inf), n.count) for n in groups]
        return sum(each * count for each, count in fits if each)

    workers = cluster.workers
    if workers == "auto":
        workers = max(int(room(present, least_cpus)), 1) if gpu else 1
    for groups in (present, possible):
        for cpus in range(most_cpus, least_cpus - 1, -1):
            if room(groups, cpus) >= workers:
                return Placement(workers, gpu, cpus, groups is possible)
    groups = possible or present
    cpus, gpus = (sum(getattr(n, kind) * n.count for n in groups if getattr(n, kind)) for kind in ("cpus", "gpus"))
    raise UserError(
        f"The job needs {Placement(workers, gpu, least_cpus, False)}, but this cluster can never hold more than "
        f"{room(groups, least_cpus):.0f}: it has {'at most ' * bool(possible)}{cpus:.0f} CPUs and {gpus:.0f} GPUs. "
        "Lower cluster.workers or cluster.cpus_per_worker, change cluster.device, or add nodes."
    )

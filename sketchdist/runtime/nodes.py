"""What the connected cluster's nodes have, and which of them can see a place."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sketchdist import storage
from sketchdist.runtime import autoscaler
from sketchdist.runtime.placement import Nodes, Placement, room
from sketchdist.runtime.session import Carried, Failure

NODE_ID = "ray.io/node-id"
HEAD = "node:__internal_head__"
LOST = (ray.exceptions.TaskUnschedulableError, ray.exceptions.NodeDiedError, ray.exceptions.WorkerCrashedError)


@ray.remote
def call(carried: Carried, function: Any) -> Any:
    return carried(function)


def present() -> list[Nodes]:
    return list(map(_size, _alive()))


def able(placement: Placement) -> dict[str, str]:
    """The host name, by id, of each node that could hold one of these workers."""
    fitting = [node for node in _alive() if room([_size(node)], placement.cpus, placement.gpu)]
    return {node["NodeID"]: node["NodeManagerHostname"] for node in fitting}


def draining() -> set[str]:
    """The ids of the nodes that have had notice to leave, by SIGTERM or from an autoscaler."""
    from ray._private.state import state

    return set(state.get_draining_nodes())


def possible() -> list[Nodes] | None:
    """As `autoscaler.limits` says."""
    return _limits(ray.get_runtime_context().get_session_name())


def is_alone() -> bool:
    """Whether this is one machine, always has been, and has no autoscaler."""
    return len(ray.nodes()) == 1 and possible() == []


def shared_data(output: str, placement: Placement) -> str | None:
    """Where a job keeps what it prepares, if it may have workers on machines that cannot read this one's cache."""
    return None if is_alone() and placement.limits[1] == placement.workers else storage.join(output, "data")


def ask_each(ids: Sequence[str], function: Callable[[], Any]) -> dict[str, Any]:
    """Calls a function on each of these nodes at once, and gives its result or `Failure`. Lost nodes are left out."""
    strategies = {id: NodeAffinitySchedulingStrategy(id, soft=False) for id in ids}
    refs = {
        id: call.options(num_cpus=0, scheduling_strategy=on).remote(Carried(), function)
        for id, on in strategies.items()
    }
    answers = {}
    for id, ref in refs.items():
        with suppress(*LOST):
            answers[id] = ray.get(ref)
    return answers


def seeing(folder: str, files: Sequence[str] = ()) -> list[str]:
    """The ids of the nodes with CPUs on which `folder` is the driver's folder, and `files` exist."""
    ids = [node["NodeID"] for node in _alive() if node["Resources"].get("CPU")]
    if is_alone():
        return ids
    probe = storage.join(folder, f".probe-{uuid.uuid4().hex}")
    storage.write(probe, b"")
    try:
        seen = ask_each(ids, partial(_all_exist, [probe, *files]))
    finally:
        storage.remove(probe)
    return [id for id, answer in seen.items() if answer is True]


@cache
def _limits(session: str) -> list[Nodes] | None:
    (head,) = [node["NodeID"] for node in _alive() if HEAD in node["Resources"]]
    look = partial(autoscaler.limits, session)
    found = look() if head == ray.get_runtime_context().get_node_id() else ask_each([head], look).get(head)
    return None if isinstance(found, Failure) else found


def _all_exist(uris: list[str]) -> bool:
    return all(map(storage.exists, uris))


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _size(node: dict[str, Any]) -> Nodes:
    return Nodes(*(int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU")))

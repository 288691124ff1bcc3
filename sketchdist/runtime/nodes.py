"""What the connected cluster's nodes have, and which of them can see a place."""

import math
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import ray
from ray._private.state import state

from sketchdist import storage
from sketchdist.runtime.placement import Nodes
from sketchdist.runtime.session import Carried

NODE_ID = "ray.io/node-id"


@ray.remote
def call(carried: Carried, function: Any) -> Any:
    return carried(function)


def present() -> list[Nodes]:
    return [_nodes(node["Resources"], 1) for node in _alive()]


def possible() -> list[Nodes]:
    """What the autoscaler may grow to. A cluster without one reports no groups, or only groups with no resources."""
    config = state.get_cluster_config()
    groups = [group for group in (config.node_group_configs if config else []) if group.max_count and group.resources]
    return [_nodes(group.resources, math.inf if group.max_count < 0 else group.max_count) for group in groups]


def is_alone() -> bool:
    return len(_alive()) == 1 and not possible()


def seeing(folder: str, files: Sequence[str] = ()) -> list[str]:
    """The ids of the nodes with CPUs on which `folder` is the driver's folder, and `files` exist."""
    ids = [node["NodeID"] for node in _alive() if node["Resources"].get("CPU")]
    if is_alone():
        return ids
    probe = storage.join(folder, f".probe-{uuid.uuid4().hex}")
    storage.write(probe, b"")
    try:
        look = partial(_all_exist, [probe, *files])
        seen = ray.get([call.options(num_cpus=0, label_selector={NODE_ID: id}).remote(Carried(), look) for id in ids])
    finally:
        storage.remove(probe)
    return [id for id, answer in zip(ids, seen, strict=True) if answer is True]


def _all_exist(uris: list[str]) -> bool:
    return all(map(storage.exists, uris))


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _nodes(resources: Any, count: float) -> Nodes:
    return Nodes(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), count)

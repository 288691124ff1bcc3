"""What the connected cluster's nodes have, and which of them can see a place."""

import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any

import ray

from sketchdist import storage
from sketchdist.runtime import autoscaler
from sketchdist.runtime.placement import Nodes
from sketchdist.runtime.session import Carried, Failure

NODE_ID = "ray.io/node-id"


@ray.remote
def call(carried: Carried, function: Any) -> Any:
    return carried(function)


def present() -> list[Nodes]:
    return [Nodes(*(int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU"))) for node in _alive()]


def possible() -> list[Nodes] | None:
    """As `autoscaler.limits` says."""
    (head,) = [node["NodeID"] for node in _alive() if "node:__internal_head__" in node["Resources"]]
    context = ray.get_runtime_context()
    look = partial(autoscaler.limits, context.get_session_name())
    found = look() if head == context.get_node_id() else ray.get(_on(head, look))
    return None if isinstance(found, Failure) else found


def is_alone() -> bool:
    return len(_alive()) == 1 and possible() == []


def seeing(folder: str, files: Sequence[str] = ()) -> list[str]:
    """The ids of the nodes with CPUs on which `folder` is the driver's folder, and `files` exist."""
    ids = [node["NodeID"] for node in _alive() if node["Resources"].get("CPU")]
    if is_alone():
        return ids
    probe = storage.join(folder, f".probe-{uuid.uuid4().hex}")
    storage.write(probe, b"")
    try:
        look = partial(_all_exist, [probe, *files])
        seen = ray.get([_on(id, look) for id in ids])
    finally:
        storage.remove(probe)
    return [id for id, answer in zip(ids, seen, strict=True) if answer is True]


def _all_exist(uris: list[str]) -> bool:
    return all(map(storage.exists, uris))


def _alive() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def _on(node: str, function: Any) -> Any:
    return call.options(num_cpus=0, label_selector={NODE_ID: node}).remote(Carried(), function)

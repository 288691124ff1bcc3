"""What a training worker does, and the check that its node can reach the run."""

import socket
import uuid
from typing import TYPE_CHECKING, NamedTuple

import ray

from sketchdist import startup, storage
from sketchdist.errors import UserError
from sketchdist.runtime.mailbox import Link
from sketchdist.shards.manifest import Manifest
from sketchdist.tasks.card import Card
from sketchdist.training.plan import Plan

if TYPE_CHECKING:
    import torch

SHARE = (
    "On a cluster of several machines, output and any dataset must be on s3://, with credentials on each machine, or "
    "on a file system that they all share."
)


class OnNode(NamedTuple):
    """A worker's first message."""

    id: str


def train(plan: Plan, link: Link, device: "torch.device") -> bool:
    """Whether the run is finished, and not just stopped at a checkpoint."""
    import torch

    from sketchdist.training.loop import Loop

    link.tell(OnNode(ray.get_runtime_context().get_node_id()))
    check_reach(plan)  # the driver has not checked a node that joined later
    startup.keep_freed_memory()
    try:
        with storage.patient(link.tell if link.rank == 0 else lambda _: None):
            loop = Loop(plan, device, link.tell, link.stop.is_set)
            link.news = loop.meter.reading
            return loop.run()
    except torch.OutOfMemoryError:
        raise UserError("The GPU ran out of memory. Lower train.micro_batch, which keeps the global batch.") from None


def check_reach(plan: Plan) -> None:
    """Raises unless this machine reads the data and any first model, and writes the very folder that the job holds."""
    host, probe = socket.gethostname(), storage.join(plan.output, f".{uuid.uuid4().hex}.partial")
    needed = [storage.join(plan.output, "run.json"), storage.join(plan.dataset, Manifest.FILE)]
    try:
        for uri in needed + ([storage.join(plan.init, Card.FILE)] if plan.init else []):
            storage.read(uri, 0, 1)
        plan.guard()  # a folder of the same name on this machine's own disk would pass the rest
        storage.write(probe, b"", durable=False)
        storage.remove(probe)
    except storage.Unreachable as error:
        raise storage.Unreachable(f"On {host}: {error}") from None
    except (OSError, UserError) as error:
        raise UserError(f"The node {host} cannot use this run: {str(error).rstrip('.')}. {SHARE}") from None

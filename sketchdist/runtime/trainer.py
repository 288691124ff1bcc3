"""Runs the loop in Ray Train workers, and shows what they say."""

import ctypes
import logging
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import Progress, say
from sketchdist.runtime.nodes import NODE_ID
from sketchdist.runtime.placement import Placement
from sketchdist.runtime.rendezvous import NodeAddressConfig
from sketchdist.runtime.session import Carried, Failure
from sketchdist.shards.manifest import Manifest
from sketchdist.training.plan import Plan, Status

WAITING_SECONDS = 30


@ray.remote(num_cpus=0)
class Mailbox:
    """Carries messages to the driver. Unlike `ray.train.report`, posting neither blocks nor involves other ranks."""

    def __init__(self) -> None:
        self.messages: list[Any] = []

    def post(self, message: Any) -> None:
        self.messages.append(message)

    def collect(self) -> list[Any]:
        messages, self.messages = self.messages, []
        return messages


class _Trainer(TorchTrainer):
    controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        """Leaves Ctrl-C to Python. Ray's handler ends the process without a word, and outlives the run."""
        self.controller = controller


def train(plan: Plan, placement: Placement) -> None:
    here = {NODE_ID: ray.get_runtime_context().get_node_id()}
    mailbox = Mailbox.options(label_selector=here).remote()  # type: ignore[attr-defined]
    listener = _Listener(mailbox, placement)
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="sketchdist-") as scratch:  # the run folder is ours; Ray's holds nothing
        trainer = _Trainer(
            partial(_work, plan, placement, mailbox, Carried()),
            torch_config=NodeAddressConfig(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers,
                use_gpu=placement.gpu,
                resources_per_worker={"CPU": placement.cpus} | ({"GPU": 1} if placement.gpu else {}),
            ),
            run_config=ray.train.RunConfig(storage_path=scratch),
        )
        crash = None
        listener.start()
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            crash = error
        except KeyboardInterrupt:
            if trainer.controller:
                trainer.controller.abort.remote()
            raise
        finally:
            listener.stop()
            ray.kill(mailbox)
    if listener.failure:
        raise UserError(listener.failure)
    if crash:
        raise RuntimeError("A worker failed. Run the same command again to resume from the last checkpoint.") from crash


def _work(plan: Plan, placement: Placement, mailbox: Any, carried: Carried) -> None:
    def tell(message: Any) -> None:
        mailbox.post.remote(message)

    result = carried(partial(_run_loop, plan, placement, tell))
    ray.get(mailbox.post.remote(result))  # after all that this worker posted before
    if result is not None:
        raise UserError(result.message)


def _run_loop(plan: Plan, placement: Placement, tell: Callable[[Any], None]) -> None:
    import ray.train.torch
    import torch

    from sketchdist.training.loop import Loop

    tell(None)  # so that the driver knows that the wait is over
    for uri in (storage.join(plan.output, "run.json"), storage.join(plan.dataset, Manifest.FILE)):
        if not storage.exists(uri):
            raise UserError(
                f"The worker on {socket.gethostname()} cannot see {uri}. On a cluster of several machines, output and "
                "any dataset must be on s3:// or on a file system that they all share."
            )
    torch.set_num_threads(placement.cpus)
    _keep_freed_memory()
    try:
        Loop(plan, ray.train.torch.get_device() if placement.gpu else torch.device("cpu"), tell).run()
    except torch.OutOfMemoryError:
        raise UserError("The GPU ran out of memory. Lower train.micro_batch, which keeps the global batch.") from None


def _keep_freed_memory() -> None:
    """By default glibc hands large blocks back at once, and a step on a CPU spends its time faulting them in again."""
    if sys.platform == "linux" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**30)


class _Listener(threading.Thread):
    def __init__(self, mailbox: Any, placement: Placement) -> None:
        super().__init__(daemon=True)
        self.mailbox, self.placement, self.failure = mailbox, placement, ""
        self.stopping = threading.Event()

    def run(self) -> None:
        heard, remind = False, time.monotonic() + WAITING_SECONDS
        with closing(Progress("Training")) as progress:
            while True:
                last = self.stopping.wait(0.2)
                for message in ray.get(self.mailbox.collect.remote()):
                    heard = True
                    if isinstance(message, Status):
                        progress.show(message.done, message.detail)
                    elif isinstance(message, Failure):
                        self.failure = self.failure or message.message
                    elif isinstance(message, str):
                        say(message)
                if not heard and time.monotonic() > remind:
                    cause = "the autoscaler to add nodes" if self.placement.must_grow else "the cluster to have room"
                    say(f"Waiting for {cause} for {self.placement}.")
                    remind += 2 * WAITING_SECONDS
                if last:
                    return

    def stop(self) -> None:
        self.stopping.set()
        self.join(10)

"""Runs a function once on a group of Ray Train workers."""

import logging
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import ray
import ray.train
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.exceptions import WorkerGroupStartupFailedError, WorkerGroupStartupTimeoutError
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.placement_group import PlacementGroup, remove_placement_group

from sketchdist.errors import UserError
from sketchdist.runtime.mailbox import Mailbox, collect
from sketchdist.runtime.member import Lost, Outcome, Work, take_part
from sketchdist.runtime.nodes import NODE_ID
from sketchdist.runtime.placement import Placement
from sketchdist.runtime.rendezvous import NodeAddressConfig
from sketchdist.runtime.scaling import RoomFound
from sketchdist.runtime.session import Carried

T = TypeVar("T")

TIMEOUT = timedelta(minutes=30)
"""Of a collective. One worker may keep the rest waiting while it compiles, or waits for storage."""
NETWORK_ADVICE = (
    "Nodes must reach each other on every port. On a machine with several networks, set NCCL_SOCKET_IFNAME and "
    "GLOO_SOCKET_IFNAME before `ray start`."
)


class Crowded(Lost):
    """The cluster had no room for the workers, and none started."""


class Unconnected(Lost):
    """The workers started, but could not join each other."""


class _Trainer(DataParallelTrainer):
    """What `TorchTrainer` is built on. That class adds only a backend, which we replace, and an import of torch."""

    controller: Any = None

    def _register_sigint_handler(self, controller: Any) -> None:
        """Leaves Ctrl-C to us. Ray's handler ends the process without a word, and outlives the run."""
        self.controller = controller

    def _initialize_and_run_controller(self, **options: Any) -> Any:
        options["scaling_policy"] = RoomFound(options["scaling_policy"].scaling_config)
        return super()._initialize_and_run_controller(**options)

    def _create_default_callbacks(self) -> list[Any]:
        """Without two that each start a process. The cleaner's takes 12 s to stop on a head with no dashboard."""
        unused = PlacementGroupCleanerCallback | DatasetsCallback
        return [one for one in super()._create_default_callbacks() if not isinstance(one, unused)]


def run(
    work: Work[T],
    placement: Placement,
    hear: Callable[[Any], None] = lambda _: None,
    should_stop: Callable[[], bool] = lambda: False,
    timeout: timedelta = TIMEOUT,
) -> list[T]:
    """What `work` returns on each rank. Another thread calls `hear` with each message, and polls `should_stop`."""
    here = {NODE_ID: ray.get_runtime_context().get_node_id()}
    mailbox, over = Mailbox.options(label_selector=here).remote(), threading.Event()  # type: ignore[attr-defined]
    with ThreadPoolExecutor(1) as thread:
        listening = thread.submit(_listen, mailbox, over, hear, should_stop)
        try:
            crash = _fit(partial(take_part, work, placement, mailbox, Carried()), placement, timeout)
        finally:
            over.set()
    outcomes = sorted(listening.result(), key=lambda outcome: outcome.rank)
    errors = [outcome.error for outcome in outcomes if outcome.error]
    for kind in (UserError, RuntimeError):  # each of which also makes the other workers lose this one
        for error in errors:
            if isinstance(error, kind):
                raise error
    if len(outcomes) == placement.workers and not errors:
        return [outcome.value for outcome in outcomes]
    at_start = getattr(crash, "controller_failure", None)
    if isinstance(at_start, WorkerGroupStartupTimeoutError):
        raise Crowded(f"The cluster has no room for {placement}.")
    if isinstance(at_start, WorkerGroupStartupFailedError):
        raise Lost("It ended while it was starting.")
    if isinstance(at_start, ray.exceptions.RayTaskError):
        raise Unconnected(str(at_start.cause))
    raise Lost(_death(crash) or str(errors[0] if errors else crash))


def _death(crash: Exception | None) -> str:
    """What Ray knows of a worker that ended without a word, such as that memory ran out."""
    for rank, failure in getattr(crash, "worker_failures", {}).items():
        if cause := getattr(failure, "health_check_failure", None):
            return f"Rank {rank}: {str(cause).strip().splitlines()[-1]}"
    return ""


def _fit(function: Callable[[], None], placement: Placement, timeout: timedelta) -> Exception | None:
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    no_retries = ray.train.FailureConfig(controller_failure_limit=0)  # type: ignore[call-arg]
    with tempfile.TemporaryDirectory(prefix="sketchdist-") as scratch:  # the run folder is ours; Ray's holds nothing
        trainer = _Trainer(
            function,
            backend_config=NodeAddressConfig("nccl" if placement.gpu else "gloo", timeout),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers, use_gpu=placement.gpu, resources_per_worker=placement.resources
            ),
            run_config=ray.train.RunConfig(storage_path=scratch, failure_config=no_retries),
        )
        try:
            trainer.fit()
        except (ray.train.TrainingFailedError, ray.exceptions.RayActorError) as error:
            return error
        except KeyboardInterrupt:
            if trainer.controller:
                trainer.controller.abort.remote()
            raise
    return None


def _listen(
    mailbox: Any, over: threading.Event, hear: Callable[[Any], None], should_stop: Callable[[], bool]
) -> list[Outcome]:
    outcomes, room, last = [], None, False
    try:
        with suppress(ray.exceptions.RayActorError):
            while not last:
                last = over.wait(0.1)
                for message in collect(mailbox, should_stop()):
                    if isinstance(message, Outcome):
                        outcomes.append(message)
                    elif isinstance(message, PlacementGroup):
                        room = message
                    elif message is not None:
                        hear(message)
    finally:
        ray.kill(mailbox)  # which ends any worker that is left
        if room:  # Ray Train's controller frees it too, unless that was killed
            remove_placement_group(room)
    return outcomes

"""Sees a run through: starts its workers, and starts them again when one is lost or the cluster changes."""

import math
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ray

from sketchdist.errors import UserError, counted
from sketchdist.monitoring.metrics import Reading, TrainingMetrics
from sketchdist.monitoring.progress import Progress, say
from sketchdist.runtime import exporter, group, nodes, room, signals, worker
from sketchdist.runtime.lease import Lease
from sketchdist.runtime.placement import Placement
from sketchdist.runtime.session import Failure
from sketchdist.shards.manifest import Manifest
from sketchdist.training.checkpoints import Checkpoints
from sketchdist.training.plan import Began, Diverged, Plan, Saved, Status

GATHER_SECONDS = 30
"""How long room for some of the missing workers is held in hope of more, since each resize costs a restart."""
NOTICE_SECONDS, YIELD_SECONDS = 5, 60
"""Room may be another job's that is restarting. It has the first to ask for it back, and the second to take it up."""
CAUSES = {"failure": "a worker was lost", "drain": "a node had notice to leave", "growth": "there was room for more"}


def train(plan: Plan, placement: Placement, lease: Lease, restarts: int) -> None:
    """Returns when the run is finished. `restarts` is how many failures in a row are survived."""
    least, most = placement.limits
    placement = replace(placement, elastic=(least, min(most, int(plan.train.batch_size))))  # each needs a sketch
    with signals.held_back() as interruption, exporter.published("train", plan.output) as job:
        metrics = TrainingMetrics(job.registry, CAUSES, Manifest.load(plan.dataset).tally["skipped"])
        _check_nodes(replace(plan, guard=lease.fence()), placement)
        try:
            _Supervisor(placement, lease, restarts, job, metrics, interruption).see_through(plan)
        except Diverged:
            job.state = "diverged"
            raise


def _check_nodes(plan: Plan, placement: Placement) -> None:
    """Any node that could hold a worker may come to, so all are checked now and not at some later restart."""
    others = set(nodes.able(placement)) - {ray.get_runtime_context().get_node_id()}
    answers = nodes.ask_each(sorted(others), partial(worker.check_reach, plan))
    if failures := [answer.message for answer in answers.values() if isinstance(answer, Failure)]:
        raise UserError(failures[0] + f" {len(failures)} nodes failed this check." * (len(failures) > 1))


@dataclass
class _Supervisor:
    placement: Placement
    lease: Lease
    restarts: int
    job: exporter.Job
    metrics: TrainingMetrics
    interruption: signals.Interruption
    failures: int = 0
    """Since the last checkpoint."""
    unconnected: int = 0
    """Those of them in which the workers could not join each other. One may be due to a worker that was dying."""

    def see_through(self, plan: Plan) -> None:
        while True:
            self.job.state = "waiting"
            where = room.wait_for(self.placement)
            plan = replace(plan, guard=self.lease.fence())  # first, so that no earlier worker adds a checkpoint
            if plan.cause:
                plan = replace(plan, resume=Checkpoints(plan.output).resume_point(plan.train, say))
            self.job.state = "starting"
            self.metrics.step.set(plan.resume.position.step if plan.resume else 0)
            try:
                with closing(_Watch(self, where, again=bool(plan.cause))) as watch:
                    if group.run(partial(worker.train, plan), where, watch.hear, watch.should_stop)[0]:
                        return
                self.interruption.raise_if_any()
                cause = watch.cause
            except group.Crowded:
                continue  # another job took the room first
            except group.Lost as lost:
                self.interruption.raise_if_any()
                self._count(lost)
                cause = "failure"
            self.metrics.restarts.labels(cause).inc()
            plan = replace(plan, cause=CAUSES[cause])

    def _count(self, lost: group.Lost) -> None:
        self.failures += 1
        self.unconnected += isinstance(lost, group.Unconnected)
        if self.unconnected > 1:
            raise UserError(f"The workers could not join each other: {lost.brief} {group.NETWORK_ADVICE}") from None
        if self.failures > self.restarts:
            raise UserError(
                f"Workers were lost more often than cluster.restarts={self.restarts} allows between checkpoints. "
                f"Is memory short? The same command resumes the run. The last time:\n{lost}"
            ) from None
        say(f"A worker was lost, so training goes back to the last checkpoint. {lost.brief}")


class _Watch:
    """Follows one group of workers: shows what they say, and decides when they should stop at a checkpoint."""

    def __init__(self, supervisor: _Supervisor, where: Placement, again: bool) -> None:
        self.supervisor, self.workers, self.again, self.cause = supervisor, where.workers, again, ""
        self.missing = supervisor.placement.limits[1] - where.workers
        self.more, self.progress = room.Reservation(where), Progress("Training")
        self.nodes: set[str] = set()
        self.training, self.next_look, self.next_wish, self.room_since = False, 0.0, 0.0, math.inf

    def hear(self, message: Any) -> None:
        metrics = self.supervisor.metrics
        with suppress(BrokenPipeError):  # Ctrl-C also ends the `tee` that this prints to
            if isinstance(message, Reading):
                metrics.read(message)
            elif isinstance(message, worker.OnNode):
                self.nodes.add(message.id)
            elif isinstance(message, Began):
                self._began(message.step)
            elif isinstance(message, Status):
                metrics.log(message.row, message.done)
                self.progress.show(message.done, message.detail)
            elif isinstance(message, Saved):
                self.supervisor.failures = self.supervisor.unconnected = 0
                metrics.saved(message.step, message.size, message.seconds)
                if self.cause:
                    say(f"Saved step {message.step:,}.")
            else:
                say(message)

    def should_stop(self) -> bool:
        if self.training and not self.cause:
            with suppress(BrokenPipeError):
                self._look()
        return bool(self.cause)

    def close(self) -> None:
        self.supervisor.interruption.can_wait = False
        self.supervisor.metrics.halted()
        self.more.close()
        self.progress.close()

    def _began(self, step: int) -> None:
        supervisor = self.supervisor
        self.training = supervisor.interruption.can_wait = True
        supervisor.job.state = "running"
        supervisor.metrics.workers.set(self.workers)
        workers = counted(self.workers, "worker")
        if self.again:
            say(f"Training again from step {step:,} with {workers}.")
        elif self.missing:
            say(f"Training with {workers} until there is room for more.")

    def _look(self) -> None:
        now = time.monotonic()
        if self.supervisor.interruption.signal:
            self._stop("signal", "Stopping at a checkpoint. Ctrl-C again stops at once.")
        elif now >= self.next_look:
            self.next_look = now + 1
            if self.nodes & nodes.draining():
                self._stop("drain", "A node has notice to leave. Stopping at a checkpoint, to go on without it.")
            elif more := self._room_to_grow(now):
                self._stop("growth", f"There is room for {self.workers + more} workers. Resizing at a checkpoint.")

    def _room_to_grow(self, now: float) -> int:
        if not self.more.groups and now >= self.next_wish:
            self.more.wish(self.missing)
        more = self.more.granted()
        if more and room.is_needed():
            self.more.close()
            more, self.next_wish = 0, now + YIELD_SECONDS
        self.room_since = min(self.room_since, now) if more else math.inf
        return more if now - self.room_since >= (NOTICE_SECONDS if more == self.missing else GATHER_SECONDS) else 0

    def _stop(self, cause: str, message: str) -> None:
        self.cause = cause
        say(message)

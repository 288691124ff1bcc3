"""`task: check`: tries out a cluster, with two short runs of a generator among other things."""

import math
import statistics
from typing import Any, ClassVar

from sketchdist import storage
from sketchdist.commands import datasets
from sketchdist.commands.train import train
from sketchdist.config import TrainingJob
from sketchdist.errors import UserError, counted
from sketchdist.monitoring import history
from sketchdist.monitoring.progress import say
from sketchdist.runtime.lease import leased
from sketchdist.runtime.placement import Placement, place, room
from sketchdist.runtime.session import connected
from sketchdist.shards.inputs import Inputs
from sketchdist.shards.settings import Data
from sketchdist.stored import Record
from sketchdist.tasks.card import Card

TOLERANCE = 1e-3
SKETCHES_PER_WORKER = {True: 256, False: 32}
"""By whether on a GPU."""
RUNS = ("one-worker", "all-workers")


class Check(Record):
    """Marks a folder as a check's, and holds what has been found so far."""

    FILE: ClassVar[str] = "check.json"
    FORMAT: ClassVar[str] = "sketchdist.check"

    passed: bool = False
    storage: list[dict[str, Any]] = []  # noqa: RUF012
    collectives: dict[str, Any] | None = None
    parity: float | None = None
    """The largest relative difference between one worker's loss and all workers', over the steps."""
    scaling: dict[str, float] | None = None


def check(job: TrainingJob[Any], dry_run: bool) -> dict[str, Any]:
    if not job.train.steps or job.train.steps < 5 or job.train.minutes:
        raise UserError("A check compares two runs step by step. Give train.steps, 5 or more, and no train.minutes.")
    found, report = datasets.find(job.data), Check()
    if not (Check.is_in(job.output) or storage.is_vacant(job.output)):
        raise UserError(f"{job.output} is not empty and is not a cluster check. Choose another output.")
    if dry_run:
        say("The keys and sources are good. Nothing was checked.")
        return {}
    with leased(job.output), connected():
        where = _placement(job)
        say(f"Checking {where}.")
        report.save(job.output)
        try:
            _examine(job, found, where, report)
            report.passed = True
        finally:
            report.save(job.output)
            say("\n".join(["", *_findings(report)]))
    say(f"The cluster passed. The figures are in {storage.join(job.output, Check.FILE)}")
    return report.model_dump() | {"output": job.output}


def _placement(job: TrainingJob[Any]) -> Placement:
    from sketchdist.runtime import nodes

    present, possible, cluster = nodes.present(), nodes.possible(), job.cluster
    where = place(cluster, present, possible)
    workers = where.workers
    if cluster.workers == "auto" and not where.gpu:
        cpus = 1 if cluster.cpus_per_worker == "auto" else cluster.cpus_per_worker
        workers = max(sum(node.cpus >= cpus for node in present), int(min(room(present, cpus, False), 2)), 1)
    return place(cluster.model_copy(update={"workers": workers}), present, possible)


def _examine(job: TrainingJob[Any], found: Inputs, where: Placement, report: Check) -> None:
    from sketchdist.runtime import probes, room

    room.wait_for(where)  # so that the nodes which an autoscaler adds are checked too
    dataset = datasets.obtain(found, storage.join(job.output, "data"))
    report.storage = probes.storage_from_nodes(job.output, dataset.uri, where)
    if any("error" in node for node in report.storage):
        raise UserError("Not every node can use the storage. Put output on s3:// or a file system that they all share.")
    job = job.model_copy(update={"data": Data(source=[dataset.uri], preprocess=dataset.manifest.preprocess)})
    one, every = (storage.join(job.output, name) for name in RUNS)
    for run in (one, every):
        storage.remove_folder(run)
    alone = _train(job, one, where, 1)
    if where.workers == 1:
        return
    numbers = Card.load(storage.join(one, "model")).parameters
    workers = probes.collectives(numbers, where)
    seconds = max(worker.pop("all_reduce_seconds") for worker in workers)
    report.collectives = {"gradient_bytes": 4 * numbers, "all_reduce_seconds": seconds, "workers": workers}
    if wrong := [f"{name} on {worker['host']}" for worker in workers for name in worker["wrong"]]:
        raise UserError(f"Collectives gave wrong answers: {', '.join(wrong)}. Suspect the network or a GPU.")
    together = _train(job, every, where, where.workers)
    report.parity = max(abs(b["loss"] / a["loss"] - 1) for a, b in zip(alone, together, strict=True))
    slow, fast = (statistics.median(row["sketches_per_second"] for row in rows[2:]) for rows in (alone, together))
    report.scaling = {"workers": where.workers, "one": slow, "all": fast, "efficiency": fast / slow / where.workers}
    if report.parity > TOLERANCE:
        raise UserError(f"The losses of {one} and {every} differ by more than {TOLERANCE:g}.")


def _train(job: TrainingJob[Any], output: str, where: Placement, workers: int) -> list[dict[str, Any]]:
    """Both runs take the same batches in passes of the same size, so one worker just makes more passes."""
    batch = SKETCHES_PER_WORKER[where.gpu] * where.workers if job.train.batch_size == "auto" else job.train.batch_size
    settings = {"batch_size": batch, "precision": "fp32", "log_every": 1, "evaluations": 0}
    settings |= {"micro_batch": math.ceil(batch / where.workers)} if job.train.micro_batch == "auto" else {}
    cluster = job.cluster.model_copy(update={"workers": workers, "cpus_per_worker": where.cpus, "restarts": 0})
    changes = {"task": "generate", "output": output, "train": job.train.model_copy(update=settings), "cluster": cluster}
    train(job.model_copy(update=changes), dry_run=False)
    return history.rows(output)


def _findings(report: Check) -> list[str]:
    lines = [
        f"Storage:     {node['host']} "
        + (
            f"FAILED. {node['error']}"
            if "error" in node
            else f"writes {node['write_mb_per_second']:,.0f} MB/s and reads {node['read_mb_per_second']:,.0f} MB/s"
        )
        for node in report.storage
    ]
    if found := report.collectives:
        hosts = len({worker["host"] for worker in found["workers"]})
        lines.append(
            f"Collectives: {len(found['workers'])} workers on {counted(hosts, 'host')} all-reduce a gradient of "
            f"{found['gradient_bytes'] / 1e6:.1f} MB in {1000 * found['all_reduce_seconds']:.1f} ms"
        )
    if scaling := report.scaling:
        lines.append(
            f"Parity:      losses differ from one worker's by at most {report.parity:.1e}, of {TOLERANCE:g} allowed"
        )
        lines.append(
            f"Scaling:     {scaling['all']:,.0f} sketches/s against one worker's {scaling['one']:,.0f}, in fp32: "
            f"{scaling['efficiency']:.0%} efficiency"
        )
    elif report.passed:
        lines.append("With one worker there are no collectives, parity or scaling to check.")
    return lines

"""`sketchdist fid`, and jobs of that task."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, ClassVar

import psutil
import torch

from sketchdist import config, startup, storage
from sketchdist.commands import compared, score_table
from sketchdist.config import FidJob
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import say
from sketchdist.runtime.placement import MOST_CPUS
from sketchdist.runtime.session import connected
from sketchdist.runtime.settings import Cluster
from sketchdist.scoring.compare import BATCH, Comparison
from sketchdist.scoring.measure import Tools
from sketchdist.scoring.networks import Protocol
from sketchdist.scoring.settings import Score
from sketchdist.scoring.sides import Generators
from sketchdist.shards.settings import Data
from sketchdist.stored import Record, digest
from sketchdist.tasks.table import TASKS

USUAL_COUNT = 10_000
SMALL = 1000
"""Up to this many sketches in all are measured in this process, unless workers are asked for: Ray takes longer."""


class Scored(Record):
    FILE: ClassVar[str] = "result.json"
    FORMAT: ClassVar[str] = "sketchdist.scores"

    identity: str
    """Of the settings, and of the content of everything that they name."""
    scores: dict[str, Any]


def fid(samples: str, reference: Sequence[str], overrides: Sequence[str], command: str) -> dict[str, Any]:
    """Overrides are keys of a `fid` job. Those of its sections may come without the section's name."""
    values = {"task": "fid", "output": ".", "samples": samples, "data": {"source": list(reference)}}
    job = config.check(FidJob, config.with_overrides(values, list(map(_qualified, overrides))), command)
    return _scores(job, _comparison(job))


def run(job: FidJob, dry_run: bool) -> dict[str, Any]:
    if not (Scored.is_in(job.output) or storage.is_vacant(job.output)):
        raise UserError(f"{job.output} is not empty and does not hold scores. Choose another output.")
    comparison = _comparison(job)
    named = [comparison.samples.identity, comparison.real.identity, repr(asdict(comparison.protocol))]
    identity = digest([job.model, *named])
    if Scored.is_in(job.output) and (result := Scored.load(job.output)).identity == identity:
        say("This job is finished: nothing that it compares has changed.")
    elif dry_run:
        say(f"The keys, networks and sources are good: {len(comparison.sample_classes):,} samples to score.")
        return {}
    else:
        result = Scored(identity=identity, scores=_scores(job, comparison))
        result.save(job.output)
    storage.write(storage.join(job.output, "job.yaml"), config.dump(job))
    storage.write(storage.join(job.output, "table.md"), score_table.text(result.scores) + "\n")
    say(score_table.text(result.scores))
    return {"scores": result.scores, "output": job.output}


def _comparison(job: FidJob) -> Comparison:
    """Where just one of the two sides is a generator, that is the one that is judged."""
    ours, data, seed = job.samples, job.data, job.score.seed
    cards, real_cards = (compared.generator_cards(sources, job.model) for sources in (ours, data.source))
    if real_cards and not cards:
        cards, real_cards, data = real_cards, {}, data.model_copy(update={"source": ours})
    if job.model and not cards:
        raise UserError(f"model.{next(iter(job.model))} is a generator's setting, and neither side is a generator.")
    protocol = Protocol.of(job.score)
    real = Generators(real_cards, seed + 1) if real_cards else compared.existing(data, job.split, [*cards.values()])
    samples = (
        Generators(cards, seed) if cards else compared.existing(data.model_copy(update={"source": ours}), None, [])
    )
    return Comparison(protocol, samples, real, USUAL_COUNT)


def _scores(job: FidJob, comparison: Comparison) -> dict[str, Any]:
    build = partial(Tools, comparison.protocol, job.model, comparison.traced)
    if job.cluster == Cluster() and comparison.size <= SMALL:
        if startup.is_submitted():  # Ray gives such a process one thread
            torch.set_num_threads(min(psutil.cpu_count(logical=False) or 1, MOST_CPUS[False]))
        tools = build("cuda" if torch.cuda.is_available() else "cpu")
        return comparison.run(lambda _, work, items: [work(tools, item) for item in items], tools.device.type == "cuda")
    with connected():
        from sketchdist.runtime.pool import pool, spread

        where = spread(job.cluster, -(-comparison.size // BATCH[False]))
        with pool(build, where) as actors:
            return comparison.run(actors.map, where.gpu)


def _qualified(override: str) -> str:
    key = re.split(r"[.=]", override, maxsplit=1)[0].strip()
    in_use = {name for entry in TASKS.values() for name in entry.settings.USE_KEYS}
    sections = {"": FidJob.model_fields, "score.": Score.model_fields, "cluster.": Cluster.model_fields}
    known: dict[str, Any] = sections | {"model.": in_use, "data.": Data.model_fields}
    return next((section for section, keys in known.items() if key in keys), "") + override

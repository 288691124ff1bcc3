"""Inside `connected`: gives each trial its part of the cluster, and its data."""

from sketchdist.commands.sweep.checks import Checks
from sketchdist.commands.sweep.trial import Trial
from sketchdist.runtime import nodes, placement, slots, tuner


def divide(batch: list[Trial], checks: Checks) -> int:
    """Settles each trial's `cluster` section, and returns how many run at once. Any that do not fit then wait."""
    present, possible, parallel = nodes.present(), nodes.possible(), checks.plan.sweep.parallel
    left, counts = sum(not checks.record.outcomes[trial.name].is_done for trial in batch), []
    most = tuner.most_slots() if parallel == "auto" else parallel
    for trial in batch:
        job = checks.job(trial)
        # A budget of time is equal only on equal hardware: no GPU is shared, and resuming changes nothing.
        wanted = min(most, len(batch) if job.train.minutes else max(left, 1))
        small = job.model.size in ("tiny", "small") and not (job.train.minutes or "/" in job.model.name)
        with checks.about(trial):
            count, cluster = slots.divide(job.cluster, wanted, small, present, possible)
        trial.recipe = trial.recipe.plus({"cluster": cluster.model_dump(mode="json")})
        trial.where = placement.place(cluster, present, possible)
        counts.append(count)
    # An autoscaler that does not tell its limits is asked for as many as the sweep says.
    return most if possible is None and parallel != "auto" else max(counts)


def provide(batch: list[Trial], checks: Checks) -> None:
    for trial in batch:
        assert trial.where
        shards = nodes.shared_data(checks.plan.sweep.output, trial.where)
        checks.prepare(trial, trial.where, shards)
        if shards and not checks.job(trial).data.shards:
            trial.recipe = trial.recipe.plus({"data.shards": shards})

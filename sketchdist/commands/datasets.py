"""`sketchdist shard`, and the datasets that other commands build from raw sources on first use."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sketchdist import config, storage
from sketchdist.commands import describe
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import say, warn
from sketchdist.runtime import places
from sketchdist.shards import inputs
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.manifest import Manifest
from sketchdist.shards.settings import PLACES, Data
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.card import Card

SETTLED_BY_SHARDING = {"valid_share", "test_share", "unrecognized"}


def find(data: Data) -> inputs.Inputs:
    found = inputs.find(data)
    for dataset in found.datasets if len(found.datasets) == len(data.source) else ():
        for key in data.model_fields_set & SETTLED_BY_SHARDING:
            if getattr(data, key) != dataset.manifest.recipe[key]:
                warn(f"{dataset.uri} is a dataset, so it keeps its own {key}, {dataset.manifest.recipe[key]}.")
    if found.ignored:
        warn(describe.ignored(found.ignored))
    return found


def is_own(card: Card, found: inputs.Inputs) -> bool:
    """Whether these are the very files that the model's dataset was made from."""
    with suppress(UserError):  # its recipe does not fit them, as when it was of pairs and they have no photos
        data = config.check(Data, found.data.model_dump(include=PLACES) | card.recipe, "data")
        return found.under(data).fingerprint() == card.fingerprint
    return False


def sketches(sources: list[str]) -> Iterator[Sketch]:
    found = inputs.find(config.check(Data, {"source": sources}, "read"))
    for _, chunk in found.chunks():
        yield from chunk.sketches
    if found.tally.skipped:
        warnings.warn("; ".join(describe.losses(found.tally.to_json())), stacklevel=2)


def shard(data: Data, out: str, dry_run: bool = False) -> dict[str, Any]:
    from sketchdist.runtime.sharding import build_dataset
    from sketchdist.shards.build import checked, is_built

    found = find(data)
    if found.datasets:
        if data.preprocess.model_fields_set and data.preprocess != found.data.preprocess:
            raise UserError(
                f"{found.datasets[0].uri} is already preprocessed another way. Shard the raw files instead."
            )
        found.reshard = True
    if is_built(out, found.fingerprint()):
        say("This dataset is already built.")
    elif dry_run:
        say(f"The keys and sources are good: {len(found.files):,} files to read. Nothing was written.")
        return {}
    summary = describe.dataset(checked(out, data) if dry_run else build_dataset(found, out))
    say(describe.text(summary))
    return summary


def obtain(found: inputs.Inputs, folder: str | None = None) -> Dataset:
    """The dataset for these inputs, built once in `data.shards`, or else `folder`, or else this machine's cache."""
    from sketchdist.runtime.sharding import build_dataset
    from sketchdist.shards.build import checked

    if found.ready:
        found.ready.check_sizes()
        return found.ready
    folder = places.for_output(found.data.shards) if found.data.shards else folder
    out = storage.join(folder or str(storage.cache_folder("datasets")), found.fingerprint())
    if Manifest.is_in(out):
        return checked(out, found.data)
    warn(f"Sharding {', '.join(found.data.source)} into {out}")
    return build_dataset(found, out)

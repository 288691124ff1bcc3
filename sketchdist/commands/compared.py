"""Works out what a word given to `fid` names: generators, a folder of images, or sketches, and which of those count."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from sketchdist import storage
from sketchdist.commands import datasets
from sketchdist.commands.run_folder import Run
from sketchdist.errors import UserError
from sketchdist.formats import kinds, layout, paths
from sketchdist.formats.photos import is_photo
from sketchdist.formats.sources import is_named
from sketchdist.scoring.sides import Collection, Images, Stored, in_turn
from sketchdist.shards import shapes
from sketchdist.shards.manifest import Manifest
from sketchdist.shards.settings import SPLITS, Data, Split
from sketchdist.sketch.names import class_key
from sketchdist.sketch.preprocess import preprocess
from sketchdist.sketch.settings import Preprocess
from sketchdist.sketch.types import Sketches
from sketchdist.tasks.card import Card
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.trained import checked_card

AS_DRAWN = Preprocess(spacing=None)
MOST_CHECKED, MOST_LEARNT = 20_000, 0.02
"""Sketches checked for having been trained on, and the share past which that is no accident of dots and lines."""
SURELY_SKETCHES = {"svg", "ndjson", "binary", "qmul"}
"""Kinds of file that make a folder one of sketches, whatever images are beside them."""


def generator_cards(sources: Sequence[str], changes: dict[str, Any]) -> dict[str, Card]:
    """By folder. Empty if these are not models."""
    models = [s for s in sources if s.strip() and not is_named(s) and _is_model(storage.absolute(s))]
    if models and len(models) < len(sources):
        raise UserError(f"{models[0]} is a model, but {next(s for s in sources if s not in models)} is not.")
    cards = dict(checked_card(model, "generate") for model in models)
    for card in cards.values():
        TASKS[card.task].settings.model_validate(card.settings).in_use(changes)
    owners = Counter(class_key(name) for card in cards.values() for name in card.classes)
    for name in (name for name, count in owners.items() if count > 1):
        raise UserError(f"Generators scored together must draw different classes, and several draw {name!r}.")
    return cards


def existing(data: Data, split: Split | None, cards: Sequence[Card]) -> Collection:
    """`split`, or else the test split, or else all that the generators with these cards did not learn from."""
    return _images(data, split) or _sketches(data, split, cards)


def _is_model(uri: str) -> bool:
    return Run.is_in(uri) or Card.is_in(uri) or Card.is_in(storage.join(uri, "model"))


def _images(data: Data, split: Split | None) -> Images | None:
    if any(is_named(source) or Manifest.is_in(storage.absolute(source)) for source in data.source):
        return None
    named = {e: tree.name(e.uri) for tree in map(paths.expand, data.source) for e in tree.chosen}
    named = {entry: name for entry, name in named.items() if not layout.is_hidden(name)}
    if not any(map(is_photo, named.values())) or SURELY_SKETCHES & set(map(kinds.by_name, named.values())):
        return None
    files, wanted = [], set(map(class_key, data.classes))
    for entry, name in named.items():
        folders = name.split("/")[:-1]
        label = next((folder for folder in reversed(folders) if not layout.split_of([folder])), "")
        if is_photo(name) and (not wanted or class_key(label) in wanted):
            files.append((layout.split_of(folders) or "", label, entry))
    splits = sorted({own for own, _, _ in files})
    chosen = [split] if split else ["test"] if "test" in splits else splits
    return Images(_title(data, "images", chosen if chosen != splits else []), files, chosen)


def _sketches(data: Data, split: Split | None, cards: Sequence[Card]) -> Stored:
    given = data.model_dump(exclude_unset=True)
    found = datasets.find(Data(**{"preprocess": AS_DRAWN} | given))
    for card in cards[:1] if not found.datasets else ():  # so that the splits are those that its training made
        recipe = card.recipe if datasets.is_own(card, found) else card.splitting
        found = found.under(Data(**recipe | {"preprocess": AS_DRAWN} | given))
    dataset = datasets.obtain(found)
    held_out = [name for name in ("test", "valid") if dataset.manifest.size(name)]
    chosen: Sequence[str] = SPLITS
    if split or ((found.datasets or found.named_test) and "test" in held_out):
        chosen = [split or "test"]
    elif _learnt(cards, Stored("", dataset, ["train"], [])) > MOST_LEARNT:
        chosen = held_out[:1] or SPLITS
    kind = "synthetic doodles" if dataset.manifest.synthetic else "sketches"
    spare = [name for name in SPLITS if name not in chosen and name != "test"]  # test is used only when it is chosen
    real = Stored(_title(data, kind, chosen if chosen != SPLITS else []), dataset, chosen, spare)
    if (learnt := _learnt(cards, real)) > MOST_LEARNT:
        real.notes = [f"The generator was trained on about {learnt:.0%} of the reference, which flatters it."]
    return real


def _learnt(cards: Sequence[Card], real: Stored) -> float:
    """About the largest share, of the chosen sketches of a generator's classes, that it was trained on."""
    shares, counts = [0.0], real.available()
    for card in cards:
        own = {name: counts[name] for name in map(class_key, card.classes) if name in counts}
        side = real.side(in_turn(own or counts, MOST_CHECKED), MOST_CHECKED)
        parts = [batch for batch in (side.batches if side else []) if isinstance(batch, Sketches)]
        if real.dataset.manifest.preprocess != card.preprocess:
            parts = [preprocess(part, card.preprocess).sketches for part in parts]
        inked = (part.take(np.flatnonzero(np.diff(part.sketch_offsets))) for part in parts)
        shares.append(shapes.overlap(card.train_shapes, inked))
    return max(shares)


def _title(data: Data, kind: str, splits: Sequence[str]) -> str:
    return f"{' '.join([*splits, kind])} in {', '.join(data.source)}"

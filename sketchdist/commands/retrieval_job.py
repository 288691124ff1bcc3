"""What the driver does for a retrieval job: it checks the pairs, and readies the photo encoder for the workers."""

import os
from functools import partial
from typing import Any

import numpy as np

from sketchdist import storage
from sketchdist.commands.run_folder import Run
from sketchdist.config import TrainingJob
from sketchdist.errors import UserError
from sketchdist.models.retrieval.settings import PRETRAINED, SCRATCH, Blueprint, RetrievalSettings
from sketchdist.monitoring.progress import say
from sketchdist.runtime import places
from sketchdist.runtime.placement import Placement
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.manifest import Manifest
from sketchdist.shards.photos import Table
from sketchdist.stored import digest
from sketchdist.tasks.card import Card

VERSION = 1
"""Of the cached weights and features."""


def with_pairs(job: TrainingJob[Any]) -> TrainingJob[Any]:
    """The job with its photos asked for, and its photo encoder named and found."""
    model, name = job.model, job.model.photo_encoder
    if not (model.init and Card.load(model.init).task == job.task):  # which would bring its own encoder
        model = model.model_copy(update={"photo_network": "auto"})  # a run that has begun restores its own
        if name == "auto":
            name = SCRATCH if any(map(_is_synthetic, job.data.source)) else PRETRAINED
        if name == SCRATCH and model.frozen:
            raise UserError("A `scratch` photo encoder has to be trained. Name another in model.photo_encoder.")
        if name != SCRATCH and not Run.is_in(job.output):
            from sketchdist.models.retrieval import pretrained

            pretrained.check(_located(name))
    if model.match == "category" and model.negatives == "same_class":
        raise UserError("With model.match=category, photos of the same class are positives. Set model.negatives=any.")
    model, data = model.model_copy(update={"photo_encoder": name}), job.data.model_copy(update={"pairs": True})
    return job.model_copy(update={"model": model, "data": data})


def prepare(
    job: TrainingJob[Any], where: Placement, dataset: Dataset, init: str | None
) -> tuple[TrainingJob[Any], dict[str, Any]]:
    """Inside `connected`, for a settled job: the job with its `photo_network`, and what its card says besides."""
    from sketchdist.runtime import nodes

    table, start = Table.of(dataset), Card.load(init) if init else None
    _check_photos(job.model, dataset, table)
    seen = _seen_classes(job.model, dataset, start)
    data = places.for_output(job.data.shards) if job.data.shards else nodes.shared_data(job.output, where)
    shared = storage.join(data or str(storage.cache_folder()), "encoders")
    settings, folder = place_encoder(job.model, shared, init if start and start.task == job.task else None)
    say(f"Photo encoder: {settings.photo_encoder}, {'frozen' if settings.frozen else 'trained too'}")
    if settings.frozen:
        _extract(job, settings, folder, dataset, table)
    return job.model_copy(update={"model": settings}), {"prepared": folder, "seen_classes": seen}


def place_encoder(settings: RetrievalSettings, shared: str, init: str | None) -> tuple[RetrievalSettings, str]:
    """Writes the encoder's first weights to a folder in `shared`, so that no worker needs a hub or the user's files."""
    import safetensors.torch

    from sketchdist.models.retrieval import pretrained
    from sketchdist.tasks.base import read_weights
    from sketchdist.tasks.retrieval.photo_inputs import WEIGHTS

    def folder_of(blueprint: Any) -> str:
        use = settings.model_dump(include={"photo_depth", "resolution", "fit", "grid"})
        return storage.join(shared, digest([VERSION, blueprint.model_dump(), use, init and Card.load(init).sha256]))

    blueprint = settings.photo_network
    if isinstance(blueprint, Blueprint) and storage.exists(storage.join(folder_of(blueprint), WEIGHTS)):
        return settings, folder_of(blueprint)
    if init:
        every, prefix = read_weights(Card.load(init), init), "photo_encoder."
        weights = {name.removeprefix(prefix): tensor for name, tensor in every.items() if name.startswith(prefix)}
    else:
        blueprint, weights = pretrained.fetch(
            settings.model_copy(update={"photo_encoder": _located(settings.photo_encoder)})
        )
        if isinstance(settings.photo_network, Blueprint) and settings.photo_network.sha256 != blueprint.sha256:
            raise UserError(f"The weights of {settings.photo_encoder} have changed since this run began.")
    folder = folder_of(blueprint)
    if not storage.exists(storage.join(folder, WEIGHTS)):
        storage.write(storage.join(folder, WEIGHTS), safetensors.torch.save(weights))
    return settings.model_copy(update={"photo_network": blueprint}), folder


def _extract(job: TrainingJob[Any], settings: RetrievalSettings, folder: str, dataset: Dataset, table: Table) -> None:
    from sketchdist.runtime.pool import pool, spread
    from sketchdist.tasks.retrieval.photo_inputs import Extractor, feature_parts

    present = {entry.uri for entry in storage.walk(folder)}
    if missing := [(uri, part) for uri, part in feature_parts(table, folder).items() if uri not in present]:
        with pool(partial(Extractor, settings, folder, dataset.uri), spread(job.cluster, len(missing))) as actors:
            actors.map("Photo features", Extractor.write, missing)
    else:
        say("The photos' features are already computed.")


def _check_photos(settings: RetrievalSettings, dataset: Dataset, table: Table) -> None:
    train = table.within("train")
    if settings.match == "category":
        sketched = np.flatnonzero(dataset.manifest.counts["train"])
        if len(np.intersect1d(table.labels[train], sketched)) < 2:
            raise UserError("Matching categories needs two classes that have both training sketches and photos.")
    elif table.drawn[train].sum() < 2:
        raise UserError(
            "Fewer than two training photos have a sketch. A sketch of chair.jpg is called chair, chair_1 or chair-1. "
            "If any photo of a sketch's class will do, set model.match=category."
        )
    elif settings.negatives == "same_class":
        labels = table.labels[train[table.drawn[train]]]
        if (np.bincount(labels) == 1).sum() > len(labels) / 2:
            raise UserError("Most photos are alone in their class, and so have no negatives. Set model.negatives=any.")


def _seen_classes(settings: RetrievalSettings, dataset: Dataset, start: Card | None) -> list[str]:
    from sketchdist.tasks.retrieval.scoring import check_unseen, classes_in

    own, earlier = (
        classes_in(dataset.manifest, "train", "valid"),
        (start.seen_classes or start.classes) if start else [],
    )
    if settings.zero_shot:
        if not dataset.manifest.size("test"):
            raise UserError("A zero-shot job needs classes to test on. Name them in data.unseen.")
        check_unseen(own, dataset.manifest, "Name the test classes in data.unseen.")
        check_unseen(earlier, dataset.manifest, "The model in model.init has seen them. Start from one that has not.")
    return sorted({*own, *earlier})


def _located(name: str) -> str:
    """A run keeps the name as it was typed, so that it resumes after the encoder has moved or gone."""
    return places.for_input(name) if name != SCRATCH and os.path.exists(places.for_input(name)) else name


def _is_synthetic(source: str) -> bool:
    return source.startswith("builtin:") or (Manifest.is_in(source) and Manifest.load(source).synthetic)

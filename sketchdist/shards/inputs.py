"""What a recipe's sources hold: sketch files, the shards of finished datasets, and a fingerprint of it all."""

import hashlib
import os
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import kinds, sources
from sketchdist.formats.read import Chunk, read_file
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.sources import SourceFile
from sketchdist.formats.streams import fetched_ahead
from sketchdist.formats.tally import Tally
from sketchdist.shards.dataset import Dataset, read_shard
from sketchdist.shards.manifest import Manifest, Shard
from sketchdist.shards.settings import Data
from sketchdist.sketch.names import class_key, find_class
from sketchdist.sketch.types import Sketches
from sketchdist.stored import digest

NAMED_BY_PLACE = {*kinds.CLASS_IS_FOLDER, "doodle_pairs"} - {"document"}
"""The kinds of file whose class is known before they are read."""
SETTLED_SECONDS = 2
"""A file written more lately than this could change again without its times changing."""


@dataclass(frozen=True)
class ShardFile:
    """A shard as input. Its sketches are already preprocessed."""

    uri: str
    shard: Shard
    classes: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.shard.name

    @property
    def size(self) -> int:
        return self.shard.size


Input = SourceFile | ShardFile


@dataclass
class Inputs:
    data: Data
    """The recipe. Where datasets are among the sources, its preprocessing is theirs."""
    files: list[Input]
    datasets: list[Dataset]
    ignored: list[str]
    tally: Tally
    synthetic: bool
    photos: list[SourceFile] = field(default_factory=list)
    reshard: bool = False
    """Whether a dataset given alone is to be built anew."""

    def chunks(self) -> Iterator[tuple[Input, Chunk]]:
        for file in fetched_ahead(self.files):
            yield from ((file, chunk) for chunk in read(file, self.tally))

    @property
    def named_classes(self) -> list[str]:
        """Empty unless the place of every file gives its class, as for folders of SVGs."""
        files = [file for file in self.files if isinstance(file, SourceFile) and file.kind in NAMED_BY_PLACE]
        return sorted({file.label for file in files}) if len(files) == len(self.files) else []

    @property
    def named_test(self) -> list[Input]:
        """The files that the source itself puts in its test split."""
        return [file for file in self.files if isinstance(file, SourceFile) and file.split == "test"]

    @property
    def ready(self) -> Dataset | None:
        """The dataset that already is what the recipe asks for."""
        alone = len(self.data.source) == len(self.datasets) == 1
        return self.datasets[0] if alone and not (self.reshard or self.data.classes or self.data.per_class) else None

    def under(self, data: Data) -> "Inputs":
        """The same sketch files under another recipe. They are listed again only if it changes how they are found."""
        if any(getattr(data, key) != getattr(self.data, key) for key in ReadSettings.model_fields):
            return find(data)
        return _checked(replace(self, data=data))

    def fingerprint(self) -> str:
        """Equal for the same content and recipe, wherever the files are."""
        return self.ready.manifest.fingerprint if self.ready else self._built_fingerprint

    @cached_property
    def _built_fingerprint(self) -> str:
        files = [file for file in self.files if isinstance(file, SourceFile)]
        places = [(file.outer, file.name, file.split, file.label) for file in [*files, *self.photos]]
        return digest(
            ({"places": places, "photos": _content(self.photos)} if self.data.pairs else {})
            | {
                "version": Manifest.VERSION,
                "recipe": self.data.recipe(),
                "datasets": [dataset.manifest.fingerprint for dataset in self.datasets],
                "files": [(file.name, file.split, file.label) for file in files],
                "content": _content(files),
            }
        )


def find(data: Data) -> Inputs:
    is_dataset = {s: not sources.is_named(s) and Manifest.is_in(storage.absolute(s)) for s in data.source}
    datasets = [Dataset(storage.absolute(source)) for source, yes in is_dataset.items() if yes]
    others = [source for source, yes in is_dataset.items() if not yes]
    listing = sources.find(others, data) if others else sources.Listing([], [], Tally(), False)
    if len({dataset.manifest.preprocess for dataset in datasets}) > 1:
        raise UserError(f"These datasets were preprocessed differently: {', '.join(d.uri for d in datasets)}.")
    if datasets:
        data = data.model_copy(update={"preprocess": datasets[0].manifest.preprocess})
    shards = [ShardFile(storage.join(d.uri, s.name), s, d.classes) for d in datasets for s in d.manifest.shards]
    synthetic = listing.synthetic or any(dataset.manifest.synthetic for dataset in datasets)
    files: list[Input] = [*shards, *listing.files]
    return _checked(Inputs(data, files, datasets, listing.ignored, listing.tally, synthetic, listing.photos))


def _checked(found: Inputs) -> Inputs:
    if found.data.unseen and not found.data.pairs:
        raise UserError("unseen splits pairs of sketches and photos. Add pairs=true, or leave it out.")
    if found.data.pairs:
        _check_pairs(found)
    return found


def _check_pairs(found: Inputs) -> None:
    data, dataset = found.data, found.ready
    if not found.datasets and not found.photos:
        raise UserError(
            f"{', '.join(data.source)} holds no photos. Give a folder with both sketches and photos, "
            "or a list of sources such as [sketches/, photos/]."
        )
    if classes := found.named_classes:
        for name in data.unseen:
            find_class(name, classes)
    if found.datasets and not dataset:
        raise UserError("A dataset cannot be joined with others, or thinned, as pairs. Give the raw files instead.")
    if dataset and not dataset.manifest.photos:
        raise UserError(f"{dataset.uri} has no photos. Give the raw files, or shard them again with pairs=true.")
    if (
        dataset
        and data.unseen
        and {*map(class_key, data.unseen)} != {*map(class_key, dataset.manifest.recipe["unseen"])}
    ):
        raise UserError(f"{dataset.uri} was split with other unseen classes. To keep its own, set data.unseen=[].")


def read(file: Input, tally: Tally) -> Generator[Chunk, None, None]:
    if isinstance(file, SourceFile):
        yield from read_file(file, tally)
    else:
        sketches = Sketches.concat(list(read_shard(file.uri, file.shard, file.classes)))
        yield Chunk(replace(sketches, photos=None), np.ones(len(sketches), bool), file.shard.split)


def anchored(data: Data, locate: Callable[[str], str]) -> Data:
    """The recipe with each of its paths passed through `locate`."""
    source = [source if sources.is_named(source) else locate(source) for source in data.source]
    return data.model_copy(update={"source": source, "lists": {k: locate(path) for k, path in data.lists.items()}})


def _content(files: list[SourceFile]) -> str:
    """A hash of the files' content. Local ones are read again only if their size, times or inode have changed."""
    memo = storage.cache_folder("fingerprints", digest([(os.fsencode(f.uri).hex(), f.size, f.stamp) for f in files]))
    if memo.is_file():
        return memo.read_text()
    hashes, newest, began = [], 0.0, time.time()
    for file in files:
        if file.size and not storage.is_remote(file.uri):
            with open(file.uri, "rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
                newest = max(newest, os.fstat(stream.fileno()).st_ctime)
        else:
            hashes.append(file.stamp)
    if newest < began - SETTLED_SECONDS:
        storage.write(str(memo), digest(hashes))
    return digest(hashes)

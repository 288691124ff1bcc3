"""The sketches that a command asks a model about."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from sketchdist import config
from sketchdist.commands import datasets, describe
from sketchdist.errors import UserError
from sketchdist.formats.read import Chunk
from sketchdist.monitoring.progress import printable, warn
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data
from sketchdist.sketch.names import UNLABELLED
from sketchdist.sketch.types import Sketches
from sketchdist.tasks.trained import load

BATCH = 512


class Queries:
    def __init__(self, model: str, files: Sequence[str], task: str) -> None:
        self.model = load(model, task=task)
        self.found = datasets.find(config.check(Data, {"source": list(files)}, task))
        if self.model.card.synthetic:
            warn("This model was trained on synthetic doodles.")

    def __iter__(self) -> Iterator[tuple[list[str], Sketches, bool]]:
        """Batches: the name of each sketch's file, the sketches, and whether they are preprocessed as the model needs.

        Any that cannot be read are counted on standard error at the end.
        """
        count = 0
        for ready, chunks in itertools.groupby(self.found.chunks(), lambda read: self._is_ready(read[0])):
            for names, parts in _batched(chunks):
                count += len(names)
                yield names, Sketches.concat(parts), ready
        for line in describe.losses(self.found.tally.to_json()):
            warn(line)
        if not count:
            raise UserError("No sketch could be read.")

    def _is_ready(self, file: inputs.Input) -> bool:
        return isinstance(file, inputs.ShardFile) and self.found.data.preprocess == self.model.card.preprocess


def _batched(chunks: Iterable[tuple[inputs.Input, Chunk]]) -> Iterator[tuple[list[str], list[Sketches]]]:
    """Gathers small files, since a network takes far longer over their sketches one by one. Classes are dropped."""
    names: list[str] = []
    parts: list[Sketches] = []
    try:
        for file, chunk in chunks:
            sketches = chunk.sketches
            names += [file.name] * len(sketches)
            parts.append(sketches.relabel([0] * len(sketches.classes), (UNLABELLED,)))
            if len(names) >= BATCH:
                yield names, parts
                names, parts = [], []
    except UserError:  # the files before a bad one still get their answers
        if names:
            yield names, parts
        raise
    if names:
        yield names, parts


def answer(file: str, id: str, text: str) -> str:
    """One line about a sketch, whose id may be its file's name."""
    return printable(f"{id if id == file else f'{file} {id}'}: {text}").replace("\n", " ")

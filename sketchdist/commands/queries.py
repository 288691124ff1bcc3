"""The sketches that a command asks a model about."""

from collections.abc import Iterator, Sequence

from sketchdist import config
from sketchdist.commands import datasets, describe
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import printable, warn
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data
from sketchdist.sketch.types import Sketches
from sketchdist.tasks.trained import load


class Queries:
    def __init__(self, model: str, files: Sequence[str], task: str) -> None:
        self.model = load(model, task=task)
        self.found = datasets.find(config.check(Data, {"source": list(files)}, task))
        if self.model.card.synthetic:
            warn("This model was trained on synthetic doodles.")

    def __iter__(self) -> Iterator[tuple[str, Sketches, bool]]:
        """A file's name, some of its sketches, and whether they are preprocessed as the model needs.

        Any that cannot be read are counted on standard error at the end.
        """
        found, count = self.found, 0
        for file in found.files:
            ready = isinstance(file, inputs.ShardFile) and found.data.preprocess == self.model.card.preprocess
            for chunk in inputs.read(file, found.tally):
                count += len(chunk.sketches)
                yield file.name, chunk.sketches, ready
        for line in describe.losses(found.tally.to_json()):
            warn(line)
        if not count:
            raise UserError("No sketch could be read.")


def answer(file: str, id: str, text: str) -> str:
    """One line about a sketch, whose id may be its file's name."""
    return printable(f"{id if id == file else f'{file} {id}'}: {text}").replace("\n", " ")

"""`sketchdist retrieve`."""

import json
import time
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatch

from sketchdist import storage
from sketchdist.commands import describe
from sketchdist.commands.queries import Queries, answer
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import Progress, clock, warn
from sketchdist.sketch import render
from sketchdist.sketch.names import file_stem
from sketchdist.tasks.retrieval.gallery import Gallery, open_gallery
from sketchdist.tasks.retrieval.retriever import Retriever


def retrieve(model: str, files: Sequence[str], gallery: str, count: int, out: str | None, as_json: bool) -> None:
    """A line for each sketch, and in `out` a picture of it beside its matches."""
    if count < 1:
        raise UserError("--count must be at least 1.")
    queries, number = Queries(model, files, "retrieve"), 0
    folder = storage.absolute(out) if out else None
    if folder and fnmatch(storage.join(folder, "a.png"), storage.join(storage.absolute(gallery), "*")):
        raise UserError("--out is inside the gallery, where its pictures would be taken for photos. Choose another.")
    indexed = _index(queries.model, gallery)
    for names, sketches, preprocessed in queries:
        for file, ranking in zip(names, queries.model.rankings(sketches, indexed, count, preprocessed), strict=True):
            id, matches = ranking.sketch.id, ranking.matches
            row = {"file": file, "id": id, "matches": [match._asdict() for match in matches]}
            if folder:
                row["picture"] = uri = storage.join(folder, f"{number:05d}-{file_stem(id.split('/')[-1])}.png")
                storage.write(uri, render.png(ranking.picture()), durable=False)
            listed = ", ".join(f"{photo} {score:.3f}" for photo, score in matches)
            print(json.dumps(row) if as_json else answer(file, id, listed))
            number += 1
    if folder:
        warn(f"Pictures: {folder}")


def _index(retriever: Retriever, folder: str) -> Gallery:
    def show(done: int, total: int) -> None:
        left = clock((time.monotonic() - began) * (total - done) / done)
        progress.show(done / total, f"{done:,} of {total:,} new photos  {left} left")

    began = time.monotonic()
    with closing(Progress("Indexing")) as progress:
        gallery = open_gallery(retriever, folder, show)
    if gallery.ignored:
        warn(f"Ignored in the gallery, as not photos: {describe.some(gallery.ignored)}")
    if gallery.skipped:
        warn(f"skipped: {describe.some([reason.removesuffix('.') for reason in gallery.skipped])}")
    return gallery

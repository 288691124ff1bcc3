"""Fixtures that write sketch files and read them back."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from sketchdist.formats.read import read_file
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.sources import find
from sketchdist.formats.tally import Tally


@dataclass
class Result:
    """Everything read from some sources, as plain lists with an item for each sketch."""

    tally: Tally
    ignored: list
    strokes: list = field(default_factory=list)
    labels: list = field(default_factory=list)
    ids: list = field(default_factory=list)
    splits: list = field(default_factory=list)
    recognized: list = field(default_factory=list)


@pytest.fixture(scope="session")
def read():
    def read(*sources, **settings):
        listing = find([str(source) for source in sources], ReadSettings(**settings))
        result = Result(listing.tally, listing.ignored)
        for file in listing.files:
            for chunk in read_file(file, listing.tally):
                assert len(chunk.sketches) == len(chunk.recognized) > 0
                assert chunk.sketches.points.dtype == "float64"
                result.recognized += chunk.recognized.tolist()
                for sketch in chunk.sketches:
                    result.strokes.append([stroke.tolist() for stroke in sketch.strokes])
                    result.labels.append(sketch.label)
                    result.ids.append(sketch.id)
                    result.splits.append(chunk.split)
        return result

    return read


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def samples():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data"
    if not (folder / "formats").is_dir():
        pytest.skip("the real samples are not in ../shared/data")
    return folder

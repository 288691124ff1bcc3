"""Runs each page's commands and Python, in a folder that `sketchdist init` made and that has the files they name."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import helpers
import pages
import pairs
import pytest
import servers
import yaml

from sketchdist import storage
from sketchdist.scoring.networks import PUBLISHED_URL
from sketchdist.sketch import render

NEEDS = {"README.md": None, "own-data.md": None, "stored.md": "data.md"}
"""The page whose runs or datasets a page uses, if that is not own-data.md."""
WITH_COMMANDS = [
    page
    for page in pages.PAGES
    if page != "README.md" and any(pages.script(text).strip() for _, text in pages.blocks(page))
]


def write_files(folder):
    drawings = helpers.sketches(240, classes=("ring", "zigzag"))
    for number, sketch in enumerate(drawings):
        name = {"ring": "cat", "zigzag": "pig"}[sketch.label]
        storage.write(f"{folder}/my-{'sketches' if number < 200 else 'test-set'}/{name}/{number}.svg", sketch.to_svg())
    (folder / "drawing.svg").write_text(drawings[-2].to_svg())
    (folder / "their-pngs").mkdir()
    for number, sketch in enumerate(drawings[:4]):
        render.image(sketch).save(folder / "their-pngs" / f"{number}.png")
    pairs.write_pairs(folder / "my-pairs", photos=20)
    unseen = yaml.safe_load((folder / "shards" / "sketchy_104_21.yaml").read_text())["data"]["unseen"]
    for name in ["fish", "star", *unseen]:
        for kind in ("sketches", "photos"):
            shutil.copytree(folder / "my-pairs" / kind / "fish", folder / "data" / "Sketchy" / kind / name)
    links = {"data/ChairV2": "my-pairs", "catalogue": "my-pairs/photos", "quickdraw-345": "my-sketches"}
    for link, target in links.items():
        (folder / link).symlink_to(folder / target)


def category(name):
    """As Google's file of that category would be."""
    shape = helpers.CLASSES[len(name) % 3]
    with tempfile.TemporaryDirectory() as folder:
        path = helpers.write_ndjson(Path(folder, "a"), helpers.sketches(100, sum(name.encode()), [shape]))
        return path.read_text().replace(f'"{shape}"', f'"{name}"').encode()


class Reader:
    def __init__(self, top, variables):
        self.folder, self.done, shims = top / "project", set(), top / "bin"
        helpers.command("init", self.folder)
        write_files(self.folder)
        shims.mkdir()
        for name in ("sketchdist", "ray"):
            (shims / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{pages.__file__}" {name} "$@"\n')
            (shims / name).chmod(0o755)
        self.variables = os.environ | variables | {"TORCH_HOME": str(top / "torch")}
        self.shims = {"PATH": f"{shims}{os.pathsep}{os.environ['PATH']}"}
        self.weights = top / "torch" / "hub" / "checkpoints" / PUBLISHED_URL.rpartition("/")[2]

    def read(self, page):
        if page is None or page in self.done:
            return
        self.read(NEEDS.get(page, "own-data.md"))
        if page == "scoring.md":
            self.weights.parent.mkdir(parents=True)
            helpers.write_inception(self.weights)
        for language, text in pages.blocks(page):
            if language == "sh":
                self.shell(pages.script(text), {"DRY_RUN": "1"} if page == "tables.md" else {})
            elif named := re.match(r"# (\w+\.py)\n", text):
                (self.folder / named[1]).write_text(text)
            elif language == "python":
                helpers.command("-c", text, program="python", cwd=self.folder, env=self.variables)
            elif text.startswith("#!"):
                (self.folder / "jobs" / "mine.yaml").write_text(text)
                self.shell("sketchdist run jobs/mine.yaml", {"DRY_RUN": "1"})
        self.done.add(page)

    def shell(self, script, variables):
        if not script.strip():
            return
        helpers.command("cluster", "up", "--cpus", 2, cwd=self.folder, env=self.variables)
        settings = {"cwd": self.folder, "env": self.variables | self.shims | variables, "timeout": 900}
        done = subprocess.run(["bash", "-exc", script], capture_output=True, text=True, **settings)
        assert done.returncode == 0 and "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr


@pytest.fixture(scope="module")
def reader(minio, tmp_path_factory):
    with servers.serving(servers.Mirror, content=category) as mirror, pytest.MonkeyPatch.context() as patch:
        for name, value in servers.aws_settings(minio).items():
            patch.setenv(name, value)
        servers.new_bucket("my-bucket")
        try:
            yield Reader(tmp_path_factory.mktemp("reader"), {"SKETCHDIST_QUICKDRAW_URL": mirror.url})
        finally:
            helpers.command("cluster", "down")


def test_the_readme(reader):
    reader.read("README.md")
    assert len(list(reader.folder.glob("samples/cat-*.svg"))) == 16


@pytest.mark.full
@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_a_page(reader, page):
    reader.read(page)

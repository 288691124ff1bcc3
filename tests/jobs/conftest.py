"""One real Ray head for the tests of whole jobs, started as a user would, in a project folder of its own."""

import shutil
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import helpers
import pytest
from servers import serving

from sketchdist.runtime import head


class Bystander(BaseHTTPRequestHandler):
    """A proxy that forwards nothing, and notes what was asked of the outside world."""

    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(502)

    do_POST = do_CONNECT = do_GET


@pytest.fixture(scope="package")
def project(isolated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(helpers.ROOT / "jobs", folder / "jobs")
    helpers.write_ndjson(folder / "shapes" / "train" / "all.ndjson", helpers.sketches(300) + helpers.awkward())
    helpers.write_ndjson(folder / "shapes" / "test" / "all.ndjson", helpers.sketches(7, seed=1))
    return folder


@pytest.fixture(scope="package")
def cluster(project):
    with serving(Bystander, asked=[]) as bystander:
        with pytest.MonkeyPatch.context() as patch:
            for name in ("http_proxy", "https_proxy"):
                patch.setenv(name, bystander.url)
            patch.setenv("no_proxy", "127.0.0.1,localhost")
            helpers.command("cluster", "up", "--cpus", 2, cwd=project)
        try:
            yield SimpleNamespace(head=head.running(), asked=bystander.asked)
        finally:
            helpers.command("cluster", "down", cwd=project)


@pytest.fixture(scope="package")
def unbroken(project, cluster):
    """A short run of the main job, by the literal command."""
    done = helpers.command(
        "job", "submit", "jobs/train_gen.yaml", *helpers.SHORT, "output=runs/unbroken", program="ray", cwd=project
    )
    return SimpleNamespace(folder=project / "runs" / "unbroken", said=done.stdout)

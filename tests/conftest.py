"""Every test gets a cache, a home and a Ray folder of the suite's own, so that none touches the user's."""

import os
import shutil
import tempfile

import pytest
from hypothesis import settings
from servers import minio, mirror, proxy, s3  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated():
    root = tempfile.mkdtemp(prefix="sd-", dir="/tmp")  # short, as Ray's sockets go below it
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AWS_", "RAY_", "SKETCHDIST_")):
                patch.delenv(name)
        os.mkdir(f"{root}/home")
        patch.setenv("HOME", f"{root}/home")
        patch.setenv("RAY_TMPDIR", root)
        patch.setenv("SKETCHDIST_CACHE", f"{root}/cache")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield root
    shutil.rmtree(root, ignore_errors=True)

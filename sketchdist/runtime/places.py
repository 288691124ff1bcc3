"""Where a job's relative paths point.

Under `ray job submit --working-dir`, the job runs in a copy of that folder which Ray later deletes, and whose path
changes with every edit. Outputs go to a lasting folder instead.
"""

import glob
import os

from sketchdist import storage


def in_ray_copy() -> bool:
    return f"runtime_resources{os.sep}working_dir_files" in os.getcwd()


def lasting_folder() -> str:
    return storage.absolute(os.environ.get("SKETCHDIST_HOME") or "~/sketchdist") if in_ray_copy() else os.getcwd()


def for_output(path: str) -> str:
    return storage.absolute(path, lasting_folder())


def for_input(path: str) -> str:
    """In the job's own folder if it is there. Ray's copy lacks git-ignored files and all that is outside it."""
    here = storage.absolute(path)
    if (
        not in_ray_copy()
        or storage.is_remote(here)
        or os.path.exists(here)
        or next(glob.iglob(here, recursive=True), None)
    ):
        return here
    return for_output(path)

"""How this process was started, and settings for those that are ours alone and not a caller's."""

import atexit
import ctypes
import functools
import gc
import os
import sys


def is_submitted() -> bool:
    """Whether `ray job submit` started this process."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


@functools.cache
def collect_less() -> None:
    """At the default threshold, collecting is a third of the time that importing torch takes, and most of exiting."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back at once, and a step on a CPU spends its time faulting them in again."""
    if sys.platform == "linux" and "MALLOC_MMAP_THRESHOLD_" not in os.environ:
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**30)

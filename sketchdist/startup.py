"""Keeps Python's garbage collector from slowing the start and the end of our own processes."""

import atexit
import gc


def collect_less() -> None:
    """At the default threshold, collecting is a third of the time that importing torch takes, and most of exiting."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

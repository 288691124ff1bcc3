"""The only package that imports Ray."""

import sys

from sketchdist import startup

if sys.argv[0].endswith("default_worker.py"):  # one of Ray's processes, which is about to do our work
    startup.collect_less()

import sys

from sketchdist.cli import program

sys.exit(program())

import sys

from sketchdist.cli import main

sys.exit(main())

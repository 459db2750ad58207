"""spark-submit jobs/score.py CONFIG"""

import sys

from fleetrisk.cli import main

sys.exit(main(["score", *sys.argv[1:]]))

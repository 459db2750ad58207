"""spark-submit jobs/build.py CONFIG"""

import sys

from fleetrisk.cli import main

sys.exit(main(["build", *sys.argv[1:]]))

"""ray job submit -- python jobs/train.py CONFIG"""

import sys

from fleetrisk.cli import main

sys.exit(main(["train", *sys.argv[1:]]))

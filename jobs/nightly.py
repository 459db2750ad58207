"""spark-submit jobs/nightly.py CONFIG: `build`, and if that ends well, `score`, in one Spark application."""

import sys

from fleetrisk.cli import main

sys.exit(main(["build", *sys.argv[1:]]) or main(["score", sys.argv[1]]))

"""spark-submit jobs/nightly.py CONFIG: `build`, and if that ends well, `score`, in one Spark application."""

import sys

from fleetrisk.cli import main, parser

build = ["build", *sys.argv[1:]]
sys.exit(main(build) or main(["score", str(parser().parse_args(build).config)]))

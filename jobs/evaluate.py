"""spark-submit jobs/evaluate.py ... takes the same arguments as `rotforest evaluate`."""

import sys

from spark_rotforest.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))

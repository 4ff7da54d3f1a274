"""spark-submit jobs/train.py ... takes the same arguments as `rotforest train`."""

import sys

from spark_rotforest.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))

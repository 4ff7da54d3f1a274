"""spark-submit jobs/compare.py ... takes the same arguments as `rotforest compare`."""

import sys

from spark_rotforest.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["compare", *sys.argv[1:]]))

"""spark-submit jobs/update.py ... takes the same arguments as `rotforest update`."""

import sys

from spark_rotforest.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["update", *sys.argv[1:]]))

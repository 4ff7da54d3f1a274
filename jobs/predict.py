"""spark-submit jobs/predict.py ... takes the same arguments as `rotforest predict`."""

import sys

from spark_rotforest.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))

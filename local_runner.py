"""`python local_runner.py DATA` is `shelfsight run DATA`."""

import sys

from shelfsight.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])

"""Run what is missing and compare the variants. Takes the arguments of `dr4sr run`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]], command_line=True)

"""Train and score one model on one variant. Takes the arguments of `dr4sr train`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]], command_line=True)

"""Say how a log was read. Takes the arguments of `dr4sr inspect`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["inspect", *sys.argv[1:]], command_line=True)

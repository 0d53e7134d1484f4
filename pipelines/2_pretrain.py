"""Train the regenerator. Takes the arguments of `dr4sr pretrain`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["pretrain", *sys.argv[1:]], command_line=True)

"""Mine patterns from the training split. Takes the arguments of `dr4sr mine`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["mine", *sys.argv[1:]], command_line=True)

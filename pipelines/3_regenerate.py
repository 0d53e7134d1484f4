"""Write the regenerated training set. Takes the arguments of `dr4sr regenerate`."""

import sys

from dr4sr.cli.main import main

if __name__ == "__main__":
    main(["regenerate", *sys.argv[1:]], command_line=True)

"""The `dr4sr` program."""

import atexit
import gc
import sys


def main() -> None:
    if sys.argv[1:2] in (["recommend"], ["similar"]):
        # These mostly import, and collecting among the new modules took a quarter of their time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    from dr4sr.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()

"""From the log to RecTools' own best validation score on Toys, into results/speed.json."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import machine, measure, save
from run import row
from toys import write_for_peers

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=".venv-rectools/bin/python")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        write_for_peers(data := Path(scratch, "data"))
        peer = "peers.py", "to_its_best", options.threads, options.peer_python
        theirs = measure(*peer, data=str(data))
    ours = measure("ours.py", "to_a_score", options.threads, score=theirs["quality"])
    if "seconds" not in ours:
        parser.exit(1, f"dr4sr never reached RecTools' {theirs['quality']:.4f}: {theirs}\n")
    result = row(ours, theirs, "RecTools", "validation NDCG@20")
    save("speed.json", {"to_rectools_best": result | {"machine": machine(options.threads)}})
    print(result)

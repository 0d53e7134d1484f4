"""What both frameworks' arms share: a small model, and the best on validation of equal rounds."""

import json
import sys
import time
from importlib.metadata import version
from pathlib import Path

METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
WIDTH, MAX_LENGTH, DROPOUT, LEARNING_RATE = 32, 12, 0.2, 5e-3
BATCH_ROWS, BATCH_SEQUENCES = 256, 128


def main(framework, train):
    """Arguments: a folder with one export per variant, the rounds, and the steps of a round."""
    folder, rounds, steps = Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:4])
    del sys.argv[1:]  # RecBole reads its settings from here too.
    arms = {}
    for manifest in sorted(folder.glob("*/export.json")):
        facts, start = json.loads(manifest.read_text()), time.process_time()
        result = train(manifest.parent, facts, rounds, steps)
        size = {facts["unit"]: facts["train"], "draws": facts["draws"]}
        arms[facts["variant"]] = size | result | {"cpu_seconds": round(time.process_time() - start)}
        print(framework, facts["variant"], arms[facts["variant"]], file=sys.stderr)
    record = {"version": version(framework), "steps": rounds * steps, "variants": arms}
    (folder / "result.json").write_text(json.dumps(record))

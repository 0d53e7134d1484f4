"""What both frameworks' arms share: a small model, and one stopping rule, counted in steps."""

import json
import sys
import time
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

METRICS = ("recall@10", "recall@20", "ndcg@10", "ndcg@20")
WIDTH, MAX_LENGTH, DROPOUT, LEARNING_RATE = 64, 12, 0.3, 3e-3
BATCH_ROWS, BATCH_SEQUENCES = 512, 128
PATIENCE = 2


class Best:
    """The round with the best validation score so far, and whether the patience has run out."""

    def __init__(self, steps):
        self.steps, self.scores, self.number, self.state = steps, [], 0, None

    def is_last(self, validation, state):
        self.scores.append(validation["ndcg@20"])
        print(f"Round {len(self.scores)}: NDCG@20 {self.scores[-1]:.4f}", file=sys.stderr)
        if self.scores[-1] > max(self.scores[:-1], default=-1):
            self.number, self.state = len(self.scores), deepcopy(state)
        return len(self.scores) - self.number >= PATIENCE

    def result(self, test):
        return {"best_step": self.number * self.steps, "validation": self.scores, "test": test}


def main(framework, train):
    """Arguments: a folder with an export for each variant, the most rounds, and their steps."""
    folder, rounds, steps = Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:4])
    del sys.argv[1:]  # RecBole reads its settings from here too.
    arms = {}
    for manifest in sorted(folder.glob("*/export.json")):
        facts, start = json.loads(manifest.read_text()), time.process_time()
        result = train(manifest.parent, facts, rounds, steps)
        size = {facts["unit"]: facts["train"], "draws": facts["draws"]}
        arms[facts["variant"]] = size | result | {"cpu_seconds": round(time.process_time() - start)}
        print(framework, facts["variant"], arms[facts["variant"]], file=sys.stderr)
    record = {"version": version(framework), "round_steps": steps, "variants": arms}
    (folder / "result.json").write_text(json.dumps(record))

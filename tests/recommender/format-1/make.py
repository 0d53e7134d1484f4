"""Make the stored run that every later release must open. Once released, never make it again.

python tests/recommender/format-1/make.py
"""

import json
import shutil
from pathlib import Path

import dr4sr
from dr4sr.data.demo import demo_frame

HERE = Path(__file__).parent
SCHEDULE = {"batch_events": 200, "round_steps": 20, "max_rounds": 2, "precision": "float32"}
NETWORK = {"layers": 1, "hidden": 8}
SETTINGS = {
    "model": {"width": 8, "args": NETWORK},
    "training": SCHEDULE,
    "embedding": {"args": NETWORK, "training": SCHEDULE},
    "regenerator": {"width": 8, "memories": 2, **NETWORK},
    "pretraining": SCHEDULE,
    "decoding.max_length": 4,
    "personalizer": {"warmup_rounds": 1, "interval": 10, "batch_size": 8},
    "run.variants": ["original", "dr4sr+"],
}

log, run = demo_frame(), HERE / "run"
log = log[log["user_id"].isin(log["user_id"].unique()[:80])]
shutil.rmtree(run, ignore_errors=True)
result = dr4sr.run(log, out=run, settings=SETTINGS, device="cpu")
for path in (run / "report.html", *run.rglob("*.lock")):
    path.unlink()

history, lists = log["item_id"][:3].tolist(), {}
for variant in result["variants"]:
    table = dr4sr.Recommender.load(run, variant).recommend(history, k=5)
    lists[variant] = table[["item", "score"]].to_dict("list")
(HERE / "expected.json").write_text(json.dumps({"history": history, "lists": lists}) + "\n")

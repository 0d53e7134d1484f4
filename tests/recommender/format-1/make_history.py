"""Make a folder that many commands of release 0.1.0 have used. Run it with that release alone.

python tests/recommender/format-1/make_history.py
"""

import hashlib
import json
import shutil
from pathlib import Path

import dr4sr
from dr4sr.data.demo import demo_frame

HERE = Path(__file__).parent
SCHEDULE = {"batch_events": 200, "round_steps": 10, "max_rounds": 2, "precision": "float32"}
SETTINGS = {"model.width": 4, "training": SCHEDULE, "embedding.training": SCHEDULE}
SETTINGS |= {"rerank.candidates": 20, "diversify.deep": {"hidden": 4, "width": 4, "shown": 10}}
NETWORK = {"model.args": {"layers": 1, "hidden": 4}}
LOADED = {
    "served": {},
    "plain": {"diversify": "off"},
    "blend": {"blend": "rules"},
    "refitted": {"refitted": True},
    "drawn": {"variant": "drawn", "diversify": "off"},
    "another seed": {"variant": "thinned", "seed": 1, "diversify": "off"},
}

log, run = demo_frame(), HERE / "history"
log = log[log["user_id"].isin(log["user_id"].unique()[:30])]
history, expected = log["item_id"][:3].tolist(), {}
shutil.rmtree(run, ignore_errors=True)


def listed(**options):
    table = dr4sr.Recommender.load(run, **options).recommend(history, k=5)
    return table[["item", "score"]].to_dict("list")


for model in ("rules", "inf-ae", "lrml", "mrmn", "melt"):
    own = NETWORK if model == "melt" else {}
    dr4sr.train(log, "original", model=model, out=run, settings=SETTINGS | own)
    expected.setdefault("earlier", {})[model] = listed()
shared = {"out": run, "settings": SETTINGS | NETWORK, "similarity": "lrml"}
diverse = {"diversify": "dpp-deep", "max_accuracy_loss": "50%"}
dr4sr.run(log, variants="drawn", blend="rules", **shared, **diverse)
dr4sr.train(log, "thinned", seed=1, **shared, **diverse)
export = HERE / "export"
for name, options in {"drawn": {"variant": "drawn"}, "refitted": {"refit": True}}.items():
    dr4sr.export(run, "sequences", export, overwrite=True, **options)
    digest = hashlib.sha256((export / "train.txt").read_bytes()).hexdigest()
    expected.setdefault("exports", {})[name] = {"options": options, "sha256": digest}
expected["lists"] = {name: {"options": o, **listed(**o)} for name, o in LOADED.items()}
shutil.rmtree(export)
for path in (run / "report.html", *run.rglob("*.lock")):
    path.unlink()
(HERE / "history.json").write_text(json.dumps({"history": history} | expected) + "\n")

"""What mypy, and so an editor, sees of the public interface."""

import re
from pathlib import Path

from mypy import api

ROOT = Path(__file__).parents[1]
PROGRAM = """\
import dr4sr
score: float = dr4sr.run("log.csv", seeds=3)["variants"]["original"]["test"]["ndcg@10"]
dr4sr.Recommender.load("runs/log", refitted=True).recommend(["a"], k=3)
dr4sr.rnu("log.csv")
dr4sr.run("log.csv", sedes=3)
dr4sr.run("log.csv", seeds="three")
dr4sr.train("log.csv")["tset"]
dr4sr.Recommender.load("runs/log", refited=True)
"""


def test_mistakes_are_found_before_the_program_runs(tmp_path, monkeypatch):
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.chdir(ROOT)
    report = api.run([str(tmp_path / "program.py")])[0]
    assert set(re.findall(r"program\.py:(\d+): error", report)) == set("45678")

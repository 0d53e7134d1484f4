"""What each of `torchrun`'s processes does for test_two_processes.py."""

import sys
from pathlib import Path

from safetensors.torch import save_file

import dr4sr
from dr4sr.data.fingerprints import digest
from dr4sr.evaluation import ranking
from dr4sr.ranks import rank
from dr4sr.regenerator import decoding
from dr4sr.training import loop
from dr4sr.training.loop import fit

folder, recipe = Path(sys.argv[1]), sys.argv[2]
ranking._ROWS_PER_CHUNK = 200


def fit_and_keep(task, *arguments):
    seen, loss = [], task.loss
    task.loss = lambda batch, **how: (
        seen.append(digest(getattr(batch, "sequences", batch))) or loss(batch, **how)
    )
    history = fit(task, *arguments)
    save_file(task.state_dict(), folder / f"{type(task).__name__}-{rank()}.safetensors")
    (folder / f"batches-{rank()}.txt").write_text(" ".join(seen))
    return history


def counted(work, name):
    def once(*arguments):
        with (folder / f"{name}-{rank()}.txt").open("a") as file:
            file.write(".")
        return work(*arguments)

    return once


loop.fit = fit_and_keep
decoding._greedy = counted(decoding._greedy, "decoded")
ranking._ranks = counted(ranking._ranks, "ranked")
settings = {"decoding.gamma": 0.5, "training.patience": 9, "personalizer.warmup_rounds": 0}
dr4sr.run(folder / "log.csv", config=recipe, out=folder / "run", settings=settings)

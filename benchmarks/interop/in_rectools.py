"""Train RecTools' SASRec on each export. Runs in .venv-rectools, without dr4sr."""

import logging
from copy import deepcopy

import pandas as pd
from arms import BATCH_SEQUENCES, DROPOUT, LEARNING_RATE, MAX_LENGTH, WIDTH, main
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.metrics import NDCG, Recall, calc_metrics
from rectools.models import SASRecModel

METRICS = {f"recall@{k}": Recall(k) for k in (10, 20)} | {
    f"ndcg@{k}": NDCG(k, divide_by_achievable=True) for k in (10, 20)
}


class Snapshots(Callback):
    def __init__(self, steps):
        self.steps, self.states = steps, []

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step % self.steps == 0:
            self.states.append(deepcopy(module.state_dict()))


def new_trainer(rounds, steps):
    return Trainer(
        accelerator="cpu",
        max_steps=rounds * steps,
        callbacks=[Snapshots(steps)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )


def train(export, facts, rounds, steps):
    seed_everything(0, verbose=False)
    model = SASRecModel(
        n_blocks=1,
        n_heads=2,
        n_factors=WIDTH,
        dropout_rate=DROPOUT,
        session_max_len=MAX_LENGTH,
        lr=LEARNING_RATE,
        batch_size=BATCH_SEQUENCES,
        recommend_torch_device="cpu",
        get_trainer_func=new_trainer,
        get_trainer_func_kwargs={"rounds": rounds, "steps": steps},
    )
    model.fit(Dataset.construct(pd.read_parquet(export / "train.parquet")))
    assert model.data_preparator.train_dataset.user_id_map.size == facts["train"]

    def score(split, state):
        model.lightning_model.load_state_dict(state)
        targets = pd.read_parquet(export / f"{split}.parquet")
        history = Dataset.construct(pd.read_parquet(export / f"{split}_history.parquet"))
        lists = model.recommend(targets["user_id"], history, 20, facts["mask_history"])
        assert lists["user_id"].nunique() == facts[split]
        result = calc_metrics(METRICS, lists, targets)
        return {metric: round(float(result[metric]), 4) for metric in METRICS}

    states = next(one for one in model.fit_trainer.callbacks if isinstance(one, Snapshots)).states
    history = [score("validation", state) for state in states]
    best = max(range(rounds), key=lambda number: history[number]["ndcg@20"])
    test = score("test", states[best])
    return {"best_step": (best + 1) * steps, "validation": history[best], "test": test}


if __name__ == "__main__":
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    main("rectools", train)

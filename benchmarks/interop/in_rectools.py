"""Train RecTools' SASRec on each export. Runs in .venv-rectools, without dr4sr."""

import logging

import pandas as pd
from arms import BATCH_SEQUENCES, DROPOUT, LEARNING_RATE, MAX_LENGTH, WIDTH, Best, main
from pytorch_lightning import Callback, Trainer, seed_everything
from rectools.dataset import Dataset
from rectools.metrics import NDCG, Recall, calc_metrics
from rectools.models import SASRecModel

METRICS = {f"recall@{k}": Recall(k) for k in (10, 20)} | {
    f"ndcg@{k}": NDCG(k, divide_by_achievable=True) for k in (10, 20)
}


class EveryRound(Callback):
    """Trainer's arguments must be plain values for RecTools, so `is_last` is set from outside."""

    is_last = None

    def __init__(self, steps):
        self.steps = steps

    def on_train_batch_end(self, trainer, module, *_):
        if trainer.global_step % self.steps == 0:
            trainer.should_stop = EveryRound.is_last()
            module.train()


def new_trainer(rounds, steps):
    return Trainer(
        accelerator="cpu",
        max_steps=rounds * steps,
        callbacks=[EveryRound(steps)],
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
        loss="sampled_softmax",  # Its full softmax takes nine times as long a step.
        n_negatives=64,
        lr=LEARNING_RATE,
        batch_size=BATCH_SEQUENCES,
        recommend_torch_device="cpu",
        get_trainer_func=new_trainer,
        get_trainer_func_kwargs={"rounds": rounds, "steps": steps},
    )
    best = Best(steps)

    def score(split):
        model.is_fitted = True
        targets = pd.read_parquet(export / f"{split}.parquet")
        history = Dataset.construct(pd.read_parquet(export / f"{split}_history.parquet"))
        lists = model.recommend(targets["user_id"], history, 20, facts["mask_history"])
        assert lists["user_id"].nunique() == facts[split]
        result = calc_metrics(METRICS, lists, targets)
        return {metric: round(float(result[metric]), 4) for metric in METRICS}

    EveryRound.is_last = lambda: best.is_last(score("validation"), model.torch_model.state_dict())
    model.fit(Dataset.construct(pd.read_parquet(export / "train.parquet")))
    assert model.data_preparator.train_dataset.user_id_map.size == facts["train"]
    model.torch_model.load_state_dict(best.state)
    return best.result(score("test"))


if __name__ == "__main__":
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    main("rectools", train)

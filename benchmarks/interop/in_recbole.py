"""Train RecBole's SASRec on each export. Runs in .venv-recbole, without dr4sr."""

import tempfile
from contextlib import chdir
from itertools import chain, islice, repeat

import torch
from arms import BATCH_ROWS, DROPOUT, LEARNING_RATE, METRICS, WIDTH, Best, main
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec
from recbole.trainer import Trainer
from recbole.utils import init_seed


class MaskingTrainer(Trainer):
    """RecBole lets a sequential model recommend an item of the history again. The run did not."""

    def _full_sort_batch_eval(self, batched_data):
        interaction, scores, *positives = super()._full_sort_batch_eval(batched_data)
        return interaction, scores.scatter(1, interaction["item_id_list"], -torch.inf), *positives


def train(export, facts, rounds, steps):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # RecBole logs to the cwd.
        settings = {
            "n_layers": 1,
            "hidden_size": WIDTH,
            "inner_size": WIDTH,
            "hidden_dropout_prob": DROPOUT,
            "attn_dropout_prob": DROPOUT,
            "learning_rate": LEARNING_RATE,
            "train_batch_size": BATCH_ROWS,
            "eval_batch_size": 512,
            "use_gpu": False,
            "seed": 0,
        }
        config = Config("SASRec", None, [str(export / "recbole.yaml")], settings)
        init_seed(config["seed"], True)
        rows, validation, test = data_preparation(config, create_dataset(config))
        sizes = [len(one.dataset) for one in (rows, validation, test)]
        assert sizes == [facts["train"], facts["validation"], facts["test"]], "It split again."
        model = SASRec(config, rows.dataset)
        trainer = (MaskingTrainer if facts["mask_history"] else Trainer)(config, model)
        trainer.eval_collector.data_collect(rows)

        def score(questions):
            result = trainer.evaluate(questions, load_best_model=False)
            return {metric: float(result[metric]) for metric in METRICS}

        batches, best = chain.from_iterable(repeat(rows)), Best(steps)
        for number in range(rounds):
            trainer._train_epoch(islice(batches, steps), number)
            if best.is_last(score(validation), model.state_dict()):
                break
        model.load_state_dict(best.state)
        return best.result(score(test))


if __name__ == "__main__":
    main("recbole", train)

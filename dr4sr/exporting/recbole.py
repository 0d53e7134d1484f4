"""`recbole`: atomic files that are already split, and the settings that keep them so."""

from pathlib import Path

import pyarrow as pa
import yaml

from dr4sr.exporting.contents import Contents, Format
from dr4sr.exporting.escaping import is_word
from dr4sr.exporting.writing import write_lines

# RecBole looks for DATA_PATH/NAME/NAME.SPLIT.inter.
NAME = "exported"
_QUESTION = {
    "user": "user_id:token",
    "prefix": "item_id_list:token_seq",
    "target": "item_id:token",
}
_ROW = _QUESTION | {"source": "source:token", "memory": "memory:token"}
# RecBole's padding, and the words that its `pandas.read_csv` turns into missing values.
_RESERVED = frozenset(
    {"[PAD]", "#N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
_REFITTED = """\
# Nothing is held out. RecBole insists on three sets, so `seen` stands in for two of them.
# Its items were trained on, so its figures mean nothing. Take `epochs` from a held-out run.
"""


def _holds(text: str) -> bool:
    return is_word(text) and '"' not in text and text not in _RESERVED


def _write(contents: Contents, folder: Path) -> None:
    data, train = folder / NAME, contents.train
    data.mkdir()
    rows = (piece.select(list(_ROW)) for piece in contents.rows(copies=True))
    write_lines(data / f"{NAME}.train.inter", rows, "\t", "\t".join(_ROW.values()))
    splits = contents.held_out or {"seen": contents.dataset.test}
    for name, split in splits.items():
        questions = contents.questions(split, contents.max_length)
        write_lines(data / f"{NAME}.{name}.inter", questions, "\t", "\t".join(_QUESTION.values()))
    write_lines(data / f"{NAME}.item", [pa.table({"item": contents.items})], "\t", "item_id:token")

    # RecBole pads to the longest list, and some of its models need that to be the stated length.
    lengths = [split.histories.lengths.max() for split in splits.values()]
    longest = max(train.pool.sequences.positions[train.examples.rows].max() + 1, *lengths)
    settings = {
        "dataset": NAME,
        "data_path": str(contents.destination),
        "encoding": "utf-8",
        "benchmark_filename": ["train", *(contents.held_out or ["seen", "seen"])],
        "alias_of_item_id": ["item_id_list"],
        "load_col": {"inter": ["user_id", "item_id_list", "item_id"], "item": ["item_id"]},
        "MAX_ITEM_LIST_LENGTH": min(int(longest), contents.max_length),
        "train_neg_sample_args": None,
        "eval_args": {"order": "TO", "mode": "full"},
        "metrics": ["Recall", "NDCG"],
        "topk": [10, 20],
        "valid_metric": "NDCG@20",
        "eval_step": 0 if contents.refitted else 1,
    }
    text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
    (folder / "recbole.yaml").write_text(_REFITTED * contents.refitted + text, encoding="utf-8")


RECBOLE = Format("rows", _write, _holds)

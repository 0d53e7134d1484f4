import pandas as pd
import pytest

from dr4sr.config.data import DataConfig
from dr4sr.data.load import load_dataset
from dr4sr.errors import UserError

LOG = pd.DataFrame({"user": "u", "item": ["007", "7", "x", "7"]})
NUMBERS = {"catalogue_item": "1", "catalogue_name": "2", "catalogue_category": "3"}


def load(path, **settings):
    return load_dataset(LOG, DataConfig(catalogue=str(path), **settings)).catalogue


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("movieId,title,genres\n7,Up,b\n007,Spy,a|b\n9,Other,z\n", {}),
        ("id,name,category\n007,Spy,a\n007,Spy,b\n7,Up,b\n", {}),
        ("item,name,categories\n007,Spy,\"[['a', 'b']]\"\n7,Up,['b']\n", {}),
        ("item_id:token\tmovie_title:token_seq\tclass:token_seq\n007\tSpy\ta b\n7\tUp\tb\n", {}),
        ("id,name,artists,genre\n007,Spy,Al,a|b\n7,Up,Bo,b\n", {}),
        ("007::Spy::a|b\n7::Up::b\n", NUMBERS),
        (
            '{"asin": "007", "title": "Spy", "categories": [["a"], ["b"]]}\n'
            '{"asin": 7, "title": "Up", "categories": "b"}\n',
            {},
        ),
    ],
)
def test_names_and_categories(tmp_path, content, settings):
    (path := tmp_path / "items.txt").write_text(content)
    catalogue = load(path, new_items=False, **settings)
    assert catalogue.names == ["Spy", "Up", "x"]
    assert (catalogue.category_names, catalogue.categories.tolist()) == (
        ["a", "b"],
        [[0, 1], [1], []],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,name\n1,One\n", "none of the log's items"), ("id,colour\n7,red\n", "catalogue_name")],
)
def test_useless_catalogue_is_refused(tmp_path, content, message):
    (path := tmp_path / "items.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        load(path)

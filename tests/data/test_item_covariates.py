"""Tables with a row for each item."""

import pandas as pd
import pytest

import irtempo as irt

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")

FEATURES = pd.DataFrame({"item": ["Q3", "Q9", "Q1", "Q2"], "rules": [3, 9, 1, 2], "kind": list("cxab")})


@pytest.fixture
def data():
    cells = {"id": [1, 1, 1, 2, 2, 2], "item": ["Q1", "Q2", "Q3"] * 2, "resp": [1, 0, 1, 0, 0, 1]}
    return irt.read(pd.DataFrame(cells | {"template": list("ssdssd"), "room": list("aaabbb")}))


def test_they_follow_their_items_through_subsets_and_storage(data):
    part = data.with_item_covariates(FEATURES).subset(items=["Q3", "Q1"])
    restored = irt.ResponseData.from_dataset(part.to_dataset())
    assert restored.item_table().to_dict("list") == {
        "rules": [3, 1],
        "kind": ["c", "a"],
        "template": ["d", "s"],
    }


def test_a_file_is_matched_by_the_column_that_names_the_items(data, tmp_path):
    FEATURES.rename(columns={"item": "clone", "kind": "item"}).to_csv(tmp_path / "items.csv", index=False)
    frame = data.to_frame().rename(columns={"item": "clone"})
    read = irt.read(frame, item="clone", item_covariates=tmp_path / "items.csv")
    assert read.item_table("rules")["rules"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FEATURES[1:], "no row for the items 'Q3'"),
        (pd.concat([FEATURES, FEATURES[:1]]), "more than once: 'Q3'"),
        (FEATURES[["rules"]], "recognised as the item"),
    ],
)
def test_a_table_that_does_not_match_is_refused(data, table, message):
    with pytest.raises(irt.DataError, match=message):
        data.with_item_covariates(table)


def test_a_column_that_varies_within_an_item_is_no_covariate(data):
    with pytest.raises(irt.DataError, match="'room' does not describe items"):
        data.item_table("room")

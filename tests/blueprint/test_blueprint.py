import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import irtempo as irt

ITEMS = pd.DataFrame(
    {
        "item": list("abcdefg"),
        "discrimination": 1.0,
        "difficulty": 0.0,
        "topic": list("xxxyyyz"),
        "words": [10, 20, 30, 40, 50, 60, 70],
        "passage": [1, 1, 1, 2, 2, None, None],
        "foes": ["d; g", None, None, "a", None, None, None],
    }
)
BANK = irt.ItemBank.from_frame(ITEMS, response=irt.Logistic())
# Each rule, and what it means for the set of a test's labels.
MEANINGS = [
    ({"content": {"topic": {"x": (1, 2), "z": 0}}}, lambda t: 1 <= len(t & {*"abc"}) <= 2 and "g" not in t),
    ({"sums": {"words": {"most": 120}}}, lambda t: sum(10 * (ord(i) - 96) for i in t) <= 120),
    ({"enemies": [["a", "e", "f"]]}, lambda t: len(t & {*"aef"}) <= 1),
    ({"enemies": "foes"}, lambda t: not ("a" in t and t & {*"dg"})),
    ({"one_per": "passage"}, lambda t: len(t & {*"abc"}) <= 1 and len(t & {*"de"}) <= 1),
    ({"item_sets": "passage"}, lambda t: len(t & {*"abc"}) in (0, 3) and len(t & {*"de"}) in (0, 2)),
    (
        {"item_sets": "passage", "set_size": 2, "set_count": 1},
        lambda t: sorted([len(t & {*"abc"}), len(t & {*"de"})]) == [0, 2],
    ),
    ({"required": ["b"]}, lambda t: "b" in t),
    ({"barred": ["f"]}, lambda t: "f" not in t),
]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(MEANINGS), max_size=4, unique_by=lambda m: next(iter(m[0]))), st.integers(1, 5)
)
def test_constraints_and_violations_mean_what_the_rules_say(chosen, length):
    rules = irt.Blueprint(**{name: rule for keywords, _ in chosen for name, rule in keywords.items()})
    assert irt.Blueprint.of(json.loads(json.dumps(rules.to_dict(), allow_nan=False))) == rules
    tests = list(combinations("abcdefg", length))
    good = {test for test in tests if all(holds(set(test)) for _, holds in chosen)}

    rows = rules.constraints(BANK, length)
    every = np.array(list(product([0, 1], repeat=rows.matrix.shape[1])))
    sums = every @ rows.matrix.T
    met = every[((rows.low <= sums) & (sums <= rows.high)).all(axis=1), :7]
    assert {tuple(np.array(list("abcdefg"))[x > 0]) for x in met} == good
    for test in tests[::7] + sorted(good)[:2]:
        assert (rules.violations(BANK, test) == []) == (test in good)
    if good:
        assert tuple(BANK.labels[rows.require_feasible()[:7]]) in good
    else:
        with pytest.raises(irt.DataError, match="No test can meet"):
            rows.require_feasible()


def test_a_conflict_names_only_what_matters():
    rules = irt.Blueprint(
        content={"topic": {"x": (0, 3), "y": 2}},
        enemies=[["a", "b"], ["d", "e"]],
        barred=["f"],
        required=["a"],
    )
    with pytest.raises(irt.DataError) as error:
        rules.constraints(BANK, 4).require_feasible()
    assert str(error.value).splitlines()[1:] == [
        "- 2 items with topic 'y' (the pool has 2)",
        "- at most one of 'd', 'e'",
        "- the items 'f' are barred",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.toml", 'enemies = [["a", 7]]\nsums.words.most = 99.5\n[content.topic]\nx = 2\ny = [1, inf]'),
        ("b.json", '{"enemies": [["a", 7]], "sums": {"words": [null, 99.5]}, "content": {"topic": {"x": 2, "y": [1, null]}}}'),  # noqa: E501
        ("b.csv", "Rule;Column;Value;Min;Max\ncontent;topic;x;2;2\ncontent;topic;y;1;\nSum;words;;;99,5\nenemies;;a, 7;;"),  # noqa: E501
    ],
)  # fmt: skip
def test_files_say_the_same_as_python(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8-sig")
    assert irt.Blueprint.read(tmp_path / name) == irt.Blueprint(
        content={"topic": {"x": 2, "y": (1, None)}}, sums={"words": (None, 99.5)}, enemies=[("a", "7")]
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.toml", "enemy = []", "no rule 'enemy'"),
        ("b.toml", "content = ", "as TOML"),
        ("b.json", '{"barred": ["a"], "barred": ["b"]}', "two rules for 'barred'"),
        ("b.csv", "rule,column,value,least\ncontent,topic,x,1\ncontent,topic,y,", "row 3 .* least or most"),
        ("b.csv", "topic,count\nx,1", "needs the columns"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(irt.DataError, match=message):
        irt.Blueprint.read(tmp_path / name)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"content": {"Topic": {"x": 1}}}, "no content column 'Topic'"),
        ({"content": {"topic": {"X": 1}}}, "The values are 'x'"),
        ({"content": {"topic": {"x": 0.3}}}, "whole number"),
        ({"content": {"topic": {"x": (3, 2)}}}, "least, most"),
        ({"content": {"x": 3}}, "must be a mapping"),
        ({"sums": {"passage": 3}}, "'f', 'g' have no number"),
        ({"enemies": ["a", "b"]}, "two or more"),
        ({"enemies": [["a", "q"]]}, "'q' are not in the bank"),
        ({"set_size": 2}, "needs item_sets"),
        ({"required": "a", "barred": ["a"]}, "both required and barred"),
    ],
)
def test_wrong_rules_are_explained(rules, message):
    with pytest.raises(irt.DataError, match=message):
        irt.Blueprint(**rules).constraints(BANK)


@pytest.mark.parametrize("spelling", [True, "TRUE", "true"])
def test_true_is_counted_as_python_spreadsheets_and_toml_spell_it(spelling):
    bank = BANK.with_content(pd.Series(np.arange(7) < 2, BANK.labels, name="picture"))
    rules = irt.Blueprint(content={"picture": {spelling: 1}})
    assert [len(rules.violations(bank, [*test])) for test in ("ac", "ab", "cd")] == [0, 1, 1]


def test_a_set_is_whole_without_its_items_that_await_calibration():
    known = [1, 1, None, 1, 1, 1, 1]
    items = ITEMS.assign(discrimination=known, difficulty=known)
    bank = irt.ItemBank.from_frame(items, response=irt.Logistic())
    rules = irt.Blueprint(item_sets="passage")
    assert [len(rules.violations(bank, [*test])) for test in ("ab", "af")] == [0, 1]

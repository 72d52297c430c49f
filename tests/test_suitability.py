"""What `calibrate` refuses of adaptive records and of anchors."""

from dataclasses import replace

import numpy as np
import pytest

import irtempo as irt
from irtempo.suitability import suitable_problem

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


def problem(data, model=None, anchors=None):
    return suitable_problem(data, model or irt.Model(), irt.NUTS(), anchors)


@pytest.fixture(scope="module")
def bank():
    items = irt.Model().simulate(2, 200, seed=1).truth.items
    return irt.ItemBank.from_frame(items, response=irt.NormalOgive(), population_speed_sd=0.25)


def test_tight_adaptive_records_need_their_bank(bank):
    data = irt.cat.simulate(bank, irt.cat.ASB(), 2000, length=25, seed=1).data
    rasch = irt.Model(response=irt.NormalOgive(parameters=1))
    for model, anchors in [(None, None), (rasch, None), (None, bank.only("time_intensity"))]:
        with pytest.raises(irt.DataError, match="bank that ran the test"):
            problem(data, model, anchors)
    for anchors in (bank, bank.only("discrimination", "guessing"), bank.subset(bank.labels[::5])):
        assert problem(data, anchors=anchors).known
    assert list(problem(data, irt.Model(response=None)).model.sides) == ["time"]


@pytest.mark.parametrize("rule", [irt.cat.MI(), irt.cat.Random()])
def test_looser_selection_needs_no_bank(bank, rule):
    assert problem(irt.cat.simulate(bank, rule, 2000, length=30, seed=1).data).model == irt.Model()


def test_covariates_of_the_design_are_advised_only_where_they_serve(bank):
    described, pool = irt.Model(item_domain=irt.ItemDomain(adaptive=True)), bank.subset(bank.labels[:100])
    even, uneven = (
        irt.cat.simulate(pool, rule, persons, length=length, seed=1).data
        for rule, persons, length in ((irt.cat.ASB(), 1000, 30), (irt.cat.MI(), 200, 12))
    )
    with pytest.raises(irt.DataError, match=r"ItemDomain\(adaptive=True\)"):
        problem(even)
    design = problem(even, described).item_design.matrix
    assert design["takers_ability"].corr(pool.items["difficulty"]) > 0.85
    assert design["mean_position"].corr(np.log(pool.items["discrimination"])) > 0.7
    with pytest.raises(irt.DataError, match="column called 'position'"):
        problem(replace(even, columns=even.columns[[]]), described)
    with pytest.raises(irt.DataError, match="only the times"):
        problem(uneven)
    with pytest.raises(irt.DataError, match="A few items take most"):
        problem(uneven, described)


def test_a_multistage_test_with_omissions_needs_no_bank():
    data = irt.Model().simulate(300, design="three-stage", seed=1).data
    data = data.subset(cells=np.random.default_rng(1).random(len(data.item)) > 0.05)
    assert problem(data).audit().slope_evidence == np.inf


@pytest.mark.parametrize(("lost", "trait"), [("response", "ability"), ("time", "speed")])
def test_each_trait_needs_its_own_link_to_the_bank(bank, lost, trait):
    data = irt.Model().simulate(100, bank.items.iloc[:12], seed=1).data
    data = replace(data, **{lost: np.where(data.item < 4, np.nan, getattr(data, lost))})
    anchors = bank.subset(bank.labels[:4])
    with pytest.raises(irt.DataError, match=f"nothing links {trait}") as refusal:
        problem(data, anchors=anchors)
    advised = eval(str(refusal.value).split("anchors=")[1].rstrip("."), {"bank": anchors})
    assert {"ability_mean", "speed_mean"} - problem(data, anchors=advised).estimated == {f"{trait}_mean"}

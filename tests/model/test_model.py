import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtempo as irt
from irtempo.model import Part

MODELS = [
    irt.Model(),
    irt.Model.van_der_linden_2007(),
    irt.Model(response=irt.Logistic(guessing=irt.Beta(5, 20)), time=None),
    irt.Model(response=None, population=irt.Population(covariates="age", groups=["school"])),
    irt.Model(response=irt.Graded(link="probit"), item_domain=irt.ItemDomain(centre=np.zeros(4))),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.title)
def test_a_model_is_a_frozen_value_that_survives_json(model):
    back = Part.from_dict(json.loads(json.dumps(model.to_dict())))

    assert (back, hash(back), str(back)) == (model, hash(model), str(model))
    for part in (model, model.population, model.item_domain, *model.plugins):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(part, dataclasses.fields(part)[0].name, None)


def test_an_unknown_part_is_named():
    with pytest.raises(irt.DataError, match="'Homemade'"):
        Part.from_dict({"kind": "Homemade"})


def test_printing_states_the_priors_in_force():
    assert "logit guessing ~ Normal" in str(irt.Model())
    assert "ability_speed_correlation ~ Uniform(-1, 1)" in str(irt.Model())
    assert "InverseWishart" in str(irt.Model.van_der_linden_2007())
    assert "speed_sd" not in str(irt.Model(time=None))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: irt.Model(response=None, time=None), ValueError, "or both"),
        (lambda: irt.Model(response=irt.Lognormal()), TypeError, "response must be"),
        (lambda: irt.Model(time=irt.Lognormal), TypeError, "time must be"),
        (lambda: irt.NormalOgive(guessing=1.0), ValueError, "below 1"),
        (lambda: irt.NormalOgive(parameters=2, guessing=irt.Pooled()), ValueError, "fixed number"),
        (lambda: irt.Beta(0, 1), ValueError, "alpha must be positive"),
        (lambda: irt.LKJ(eta=np.nan), ValueError, "eta must be positive"),
        (lambda: irt.InverseWishart(scale=[[1, 2], [2, 1]]), ValueError, "positive-definite"),
        (lambda: irt.Population(prior=irt.InverseWishart(df=1)), ValueError, "df > 1"),
        (lambda: irt.Model(item_domain=irt.ItemDomain(centre=[0])), ValueError, "one value for each"),
        (lambda: irt.Model().simulate(10, 5, design=6), ValueError, "up to 5"),
        (lambda: irt.Model().simulate(10, 5, ability_speed_correlation=2), ValueError, "must lie in"),
    ],
)
def test_bad_settings_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_simulated_data_follow_the_equations():
    data, truth = irt.Model().simulate(2000, 10, ability_speed_correlation=-0.5, seed=1)
    item, person = (
        pd.DataFrame(table.to_numpy()[rows], columns=table.columns)
        for table, rows in ((truth.items, data.item), (truth.persons, data.person))
    )

    knows = stats.norm.cdf(item.discrimination * (person.ability - item.difficulty))
    p = item.guessing + (1 - item.guessing) * knows
    by_tenth = (
        pd.DataFrame({"error": data.response - p, "variance": p * (1 - p)}).groupby(pd.qcut(p, 10)).sum()
    )
    assert stats.chi2.sf((by_tenth.error**2 / by_tenth.variance).sum(), 10) > 0.001
    residual = item.time_discrimination * (np.log(data.time) - item.time_intensity + person.speed)
    assert stats.kstest(residual, "norm").pvalue > 0.001
    assert truth.persons.corr().iloc[0, 1] == pytest.approx(-0.5, abs=4 * 0.75 / np.sqrt(2000))


def test_a_seed_repeats_a_simulation():
    first, again, other = (irt.Model().simulate(20, 5, seed=seed).data.to_frame() for seed in (1, 1, 2))

    assert first.equals(again)
    assert not first.equals(other)


def test_a_sparse_design_gives_each_person_distinct_items():
    data, _ = irt.Model().simulate(50, 30, design=7, seed=1)

    assert (data.to_frame().groupby("id", observed=True)["item"].nunique() == 7).all()


def test_the_three_stage_design_sends_abler_persons_to_harder_items():
    data, truth = irt.Model().simulate(design="three-stage", seed=1)

    met = np.bincount(data.person, truth.items["difficulty"].to_numpy()[data.item]) / np.bincount(data.person)
    assert (len(data.persons), len(data.items)) == (1104, 96)
    assert data.wide_responses().notna().drop_duplicates().shape[0] == 4
    assert np.corrcoef(met, truth.persons["ability"])[0, 1] > 0.5


def test_a_users_class_stands_beside_ours_of_the_same_name(monkeypatch):
    monkeypatch.setattr(Part, "registry", dict(Part.registry))
    ours = irt.Lognormal
    for _ in range(2):  # as when a notebook's cell is run again

        @dataclasses.dataclass(frozen=True, kw_only=True)
        class Lognormal(ours):
            width: float = 1.0

        class Homemade(ours):
            pass

    assert irt.Lognormal is ours
    for part in (ours(), Lognormal(), Homemade()):
        assert Part.from_dict(part.to_dict()) == part
    released = [
        {"kind": "Lognormal", "loadings": False},
        {"kind": "Lognormal", "width": 2},
        {"kind": "Homemade"},
    ]
    assert [*map(Part.from_dict, released)] == [ours(), Lognormal(width=2), Homemade()]
    del Part.registry["own.Lognormal"]
    with pytest.raises(irt.DataError, match="import it"):
        Part.from_dict(Lognormal().to_dict())

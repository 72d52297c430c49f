"""Terms and options together: each use heeds all parts of a model, or is refused with a reason."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import irtempo as irt

PEOPLE = pd.DataFrame(
    {
        "land": [*"aab"] * 20,
        "weight": [1, 2, 3, 4] * 15,
        "school": np.arange(60) // 3,
        "region": [*"n" * 30, *"s" * 30],
    }
)
ITEMS = pd.DataFrame({"passage": [*"AABBCC"], "rules": [1, 2, 4, 2, 3, 1]}, index=[f"Q{k}" for k in range(6)])
TERMS = {
    "DIF": irt.DIF("land", reference="a", levels=["b"]),
    "TimeByResponse": irt.TimeByResponse(),
    "CrossLoadings": irt.CrossLoadings(),
    "SpeedTrend": irt.SpeedTrend("quadratic", span=(1, 5), average=False),
    "PositionEffect": irt.PositionEffect(span=(1, 5)),
    "Testlets": irt.Testlets({name: list(own.index) for name, own in ITEMS.groupby("passage")}),
    "RapidGuessing": irt.RapidGuessing(within=20),
}
CLASHES = [{"RapidGuessing", other} for other in ("Testlets", "SpeedTrend", "CrossLoadings")]
pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


@pytest.mark.parametrize("pair", list(combinations(TERMS, 2)), ids="+".join)
def test_both_terms_of_a_pair_reach_the_scores_of_a_stored_bank(pair, tmp_path):
    response, terms = irt.MixedFormat(guessing=0.2), [TERMS[name] for name in pair]
    if {*pair} in CLASHES:
        with pytest.raises(ValueError, match="RapidGuessing"):
            irt.Model(response=response, terms=terms)
        return
    data, truth = irt.Model(response=response, terms=terms).simulate(
        PEOPLE, ITEMS, design=5, categories=[2, 3] * 3, seed=1
    )
    items = truth.items.assign(**dict.fromkeys(TERMS["DIF"].names, 0.5))

    def bank_with(terms):
        own = irt.Model(response=response, terms=terms).item_names
        columns = [name for name in items if name.rstrip("_1234") in own]
        return irt.ItemBank.from_frame(
            items[columns], response=response, terms=terms, population_speed_sd=0.25
        )

    def traits(bank):
        return bank.score(data, use_times=True)[["ability", "ability_sd", "speed", "speed_sd"]].to_numpy()

    bank_with(terms).save(tmp_path / "bank.json")
    bank = irt.load(tmp_path / "bank.json")

    assert np.isfinite(both := traits(bank)).all()
    for term in terms:
        assert np.abs(both - traits(bank_with([term]))).max() > 1e-3
    with pytest.raises(irt.DataError, match=r"they depend on ('|the person's )\w"):
        irt.timing.time_limit(bank)


def test_the_command_fits_many_options_at_once(run, tmp_path):
    model = irt.Model(response=irt.NormalOgive(guessing=0), terms=[TERMS["DIF"], TERMS["Testlets"]])
    data, truth = model.simulate(PEOPLE, ITEMS, design=5, seed=1)
    data.to_frame()[["id", "item", "resp", "rt"]].to_csv("answers.csv", index=False)
    PEOPLE.set_axis(truth.persons.index).to_csv("people.csv", index_label="id")
    ITEMS.to_csv("items.csv", index_label="item")

    run(
        "fit answers.csv --persons-file people.csv --items-file items.csv --guessing 0 --term DIF(land) "
        "--term testlets(passage) --item-covariate rules --shape flexible --weights weight --clusters school "
        "--strata region --chains 1 --cores 1 --draws 20 --tune 20 --seed 1 --out out",
        code=3,
    )

    fit = irt.load("out/fit.nc")
    population = irt.Population(
        groups="land", shape="flexible", weights="weight", clusters="school", strata="region"
    )
    assert fit.model.population == population
    assert fit.model.terms[0] == TERMS["DIF"]
    written = pd.read_csv("out/hyperparameters.csv", index_col=0)
    for name in ("testlet_sd[A]", "ability_shape[skew]", "item_coefficient[rules, difficulty]"):
        assert written.loc[name, "estimate_sd"] > 0
    assert "sampling design" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with pytest.raises(irt.DataError, match="at least 25 posterior draws"):
        irt.checks.loo(fit)

"""Restarts on a posterior with a funnel, and jumps between the modes of an item."""

import numpy as np
import pymc as pm
import pytest
from arviz_stats.base import array_stats

import irtempo as irt
from irtempo.samplers.nuts import restarts
from irtempo.samplers.nuts.density import Density
from irtempo.samplers.nuts.flat import FlatModel
from irtempo.samplers.nuts.geometry import approximate
from irtempo.samplers.nuts.reparameterise.whitening import Whitening
from irtempo.samplers.nuts.target import Target
from irtempo.samplers.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore::irtempo.IrtempoWarning")


class Funnel:
    """A route whose longest steps are bound to diverge."""

    most_steps = np.inf

    def __init__(self, rates, refinements=0):
        with pm.Model() as model:
            pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 1) / 2), shape=3)
        flat = FlatModel(model, {}, [model["v"]])
        self.density = Density(flat.plain_recording(), Whitening.identity(flat.start))
        self.attempts = [{"tune": 200, "target_accept": rate} for rate in rates]
        self.refinements = refinements

    def refine(self, values):
        self.refinements -= 1
        return self.refinements >= 0

    def draws(self, values, stats, seed, history):
        return values["v"], stats, history


def rounds(route, **settings):
    sampler = irt.NUTS(chains=2, **settings)
    return list(restarts.rounds(route, sampler, np.random.SeedSequence(1), Progress(False), None))


def test_divergent_draws_are_discarded_counted_and_drawn_again_alike_on_any_number_of_cores():
    [(v, stats, history)], [(again, _, same)] = (
        rounds(Funnel([0.1, 0.99]), draws=1500, cores=n) for n in (1, 2)
    )

    assert history.restarts == ("with smaller steps",)
    assert history.discarded_divergences == 1
    assert not stats["diverging"].any()
    assert (v.mean(), v.std()) == pytest.approx((0, 1), abs=0.2)
    assert same == history
    np.testing.assert_array_equal(v, again)


def test_the_last_attempt_keeps_its_divergences_and_samples_no_further():
    [(v, stats, history)] = rounds(Funnel([0.1]))
    assert stats["diverging"].any()
    assert (v.shape, history.restarts) == ((2, 1000), ())


def test_a_better_grid_starts_the_chains_again():
    [(_, _, history)] = rounds(Funnel([0.99], refinements=1), draws=50)
    assert history.restarts == ("with a better grid",)


def test_a_posterior_that_needs_many_steps_stops_when_the_work_of_max_draws_is_spent():
    route = Funnel([0.995])
    route.most_steps = 1.0
    [(v, stats, _)] = rounds(route, max_draws=3000)
    assert v.shape == (2, 1000)
    assert stats["n_steps"].mean() > 3


def test_chains_jump_between_the_modes_of_an_item_and_weigh_them_as_gibbs_does(real_data):
    """Item 59 of the credential exam is either weak, or hard and mostly guessed."""
    model, data = irt.Model(time=None), irt.read(real_data / "credential.csv.gz", time=None)
    data = data.subset(items=data.items[:70])
    assert approximate(Target(model.given(data))).ridges.cliffs

    samplers = irt.NUTS(chains=2, draws=500), irt.Gibbs(chains=2, draws=1000)
    fits = [irt.calibrate(data, model, sampler=sampler, seed=1, progress=False) for sampler in samplers]
    guessed = [1.0 * (fit.idata["posterior"]["guessing"].sel(item=59).to_numpy() > 0.2) for fit in fits]

    assert (np.abs(np.diff(guessed[0])).sum(axis=1) >= 4).all()  # the lesser mode has about 1%
    error = np.hypot(*map(array_stats.mcse, guessed))
    assert error < 0.01
    assert guessed[0].mean() == pytest.approx(guessed[1].mean(), abs=3.5 * error)

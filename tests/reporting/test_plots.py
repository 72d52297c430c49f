import os
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from scipy import stats

import irtempo as irt
from irtempo import plots
from irtempo.fit.covariances import covariance_draws
from irtempo.plots.style import text


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


@pytest.fixture(scope="module")
def bank():
    return irt.cat.paper_bank(seed=1)


def test_covariances_are_those_of_the_matrices(classroom):
    draw = classroom.draws["posterior"].dataset.isel(chain=1, draw=7)
    matrix = np.diag(draw["item_sd"]) @ draw["item_correlation"].to_numpy() @ np.diag(draw["item_sd"])
    sd, correlation = float(draw["population_speed_sd"]), float(draw["ability_speed_correlation"])
    expected = [sd * correlation, sd**2, *matrix[np.triu_indices(4)]]
    np.testing.assert_allclose([values[1, 7] for values in covariance_draws(classroom).values()], expected)
    np.testing.assert_allclose([ax.lines[1].get_ydata()[7] for ax in plots.traces(classroom).axes], expected)


def test_intervals_stand_beside_their_labels(classroom):
    (ax,) = plots.scores(classroom).axes
    drawn = dict(zip(ax.get_yticklabels(), ax.collections[0].get_segments(), strict=True))
    ends = next(segment[:, 0] for label, segment in drawn.items() if label.get_text() == "Pupil 9")
    assert ends.tolist() == classroom.persons.loc["Pupil 9", ["score_low", "score_high"]].tolist()
    assert len(drawn) == 29


def medians(fit, *names):
    return fit.draws["posterior"].dataset[list(names)].median(["chain", "draw"]).to_dataframe()


def test_the_map_has_difficulty_against_the_lognormal_median(classroom):
    x, y = plots.item_map(classroom).axes[0].lines[0].get_data()
    np.testing.assert_allclose(x, classroom.items["difficulty"])
    np.testing.assert_allclose(np.log(y), medians(classroom, "time_intensity")["time_intensity"])


def test_a_curve_is_the_ogive_and_a_backward_key_shows_against_it(classroom):
    (ax,) = plots.item_curves(classroom, items="Q7").axes
    ability, share = line(ax, "Model").get_data()
    a, b = classroom.bank().items.loc["Q7", ["discrimination", "difficulty"]]
    np.testing.assert_allclose(share, stats.norm.cdf(a * (ability - b)))
    assert np.all(np.diff(ax.lines[-1].get_ydata()) < 0)


def test_a_record_marks_the_rapid_answers(classroom):
    places, seconds = line(plots.person(classroom, "Pupil 4").axes[0], "Rapid").get_data()
    assert (list(places), set(seconds)) == (list(range(9, 21)), {1})


def test_total_time_has_the_recorded_totals_and_the_limit_in_minutes(classroom, sheets):
    (ax,) = plots.total_time(classroom, 900).axes
    totals = np.sort(sheets[1].dropna(how="all").sum(axis=1))
    np.testing.assert_allclose(line(ax, "Time used, as recorded").get_xdata()[1:], totals / 60)
    assert ax.lines[-1].get_xdata()[0] == 15


def test_agreement_marks_a_shifted_parameter(imitated):
    first = imitated(persons=10, draws=200)
    tree = first.draws.copy(deep=True)
    tree["posterior"]["population_speed_sd"] = tree["posterior"]["population_speed_sd"] + 1
    ax = plots.agreement(irt.compare_samplers(first, replace(first, draws=tree))).axes[0]
    (row,) = line(ax, "Disagrees").get_ydata()
    assert ax.get_yticklabels()[round(row)].get_text() == "population speed sd"


def test_exposure_and_trade_offs_show_the_simulations(bank):
    simulation = irt.cat.simulate(bank, irt.cat.MI(), persons=20, length=5, seed=1)
    rates = plots.exposure(simulation).axes[0].lines[0].get_ydata()
    assert (rates.sum(), rates[0]) == pytest.approx((5, simulation.exposure.max()))
    tuning = irt.cat.tune(bank, 20, v=[2, 0, 1], w=[0.5, 1], length=5, seed=1)
    (ax,) = plots.trade_off(tuning, criteria=["time_mean"]).axes
    assert list(line(ax, "w = 1").get_ydata()) == [tuning.loc[(v, 1), "time_mean"] for v in (0, 1, 2)]


def test_many_items_get_few_labels_that_do_not_collide(bank):
    figure = plots.item_map(bank)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent().padded(-1) for label in figure.axes[0].texts]
    assert 6 <= len(boxes) <= 12
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert len(plots.item_curves(bank).axes) == 12


def test_a_plot_without_meaning_says_why(classroom, imitated, bank):
    untimed = imitated(irt.Model(time=None))
    for plot in plots.ability_speed, plots.total_time, plots.time_residuals, plots.time_distributions:
        with pytest.raises(plots.NothingToPlot, match="times"):
            plot(untimed)
    with pytest.raises(plots.NothingToPlot, match="Pupil 25"):
        plots.person(classroom, "Pupil 25")
    with pytest.raises(irt.DataError, match="Nobody"):
        plots.person(classroom, "Nobody")
    with pytest.raises(ValueError, match="1 to 60 items"):
        plots.item_curves(bank, items=bank.labels)


def test_the_users_settings_neither_change_nor_leak_in(classroom):
    with matplotlib.rc_context({"font.size": 30}):
        before = matplotlib.rcParams.copy()
        figure = plots.correlations(classroom)
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert repr(matplotlib.rcParams.copy()) == repr(before)
    assert figure.axes[0].xaxis.label.get_fontsize() == 9


def test_plotting_starts_neither_pyplot_nor_a_backend():
    code = (
        "import sys, matplotlib, irtempo as irt\n"
        "irt.plots.item_map(irt.cat.paper_bank(seed=1))._repr_png_()\n"
        "print('matplotlib.pyplot' in sys.modules, matplotlib.get_backend(auto_select=False))"
    )
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, check=True)
    assert result.stdout.split() == [b"False", b"None"]


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("$\\a\n"))
def test_any_label_is_short_printable_and_no_formula(label):
    assert len(text(label).replace(r"\$", "$")) <= 24
    assert text(label).isprintable()
    assert not is_math_text(text(label))

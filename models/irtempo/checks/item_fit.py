"""Does each item behave as its parameters say?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.checks import calibration_errors
from irtempo.checks.cell_residuals import SCORES, completed
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.checks.remedies import guesses_first, modelled_by
from irtempo.checks.result import Check, check
from irtempo.checks.screening import FDR, Screening, chi_square_score, t_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.model.terms.cross_loadings import CrossLoadings
from irtempo.model.times.log_linear import LogLinear

MOST_GROUPS = 8
GROUP_VARIANCE, LEAST_VARIANCE = 5.0, 3.0
"""Of the summed score: what a group should have, and what an item needs to be tested at all."""

FEWEST_TIMES = 15
_SHARES = np.array([0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99])
_COMPONENTS = (
    lambda z, _: z,
    lambda z, _: z**2 / np.sqrt(2),
    lambda z, _: _shape(3, z),
    lambda z, _: _shape(4, z),
    lambda z, speed: z * speed,
)
"""Those of `time_item_fit`, as functions of a residual and of standard speed."""


@check("Item fit, responses")
def response_item_fit(source: Source, data: ResponseData | None = None, *, fdr: float = FDR) -> Check:
    """Compare each item's mean score with its curve, in groups of persons of like ability.

    Ability comes from each person's other answers. The statistic sums (observed - expected)^2 / variance over
    two to eight groups, and is chi-square. Where the item was calibrated on these data, the part that its
    difficulty and discrimination could absorb is tested apart, so that a backward key still shows.
    Where it was not, the variance includes the bank's calibration errors.

    Parameters
    ----------
    source, data
        A fit; or a bank, or a fit, with other data.
    fdr
        The false discovery rate.

    Returns
    -------
    Check
        By item: `answers`, the `observed` and `expected` mean category, and the root mean squared `gap`
        between the two over groups. ``details["groups"]`` has the groups, to plot on `item_curves`.
    """
    subject = Subject.of(source, data)
    response, answers, items = subject.response, subject.answers, subject.by_item
    groups = _ability_groups(subject)
    difference, variance, slope, tilt = (
        groups.sum(values).reshape(-1, MOST_GROUPS)
        for values in (answers.difference, answers.variance, answers.slope, answers.slope * answers.ability)
    )
    own_scale = [parameter.name for parameter in response.linked if parameter.name == response.scale]
    free = [subject.estimated(*set(response.names) - {response.scale}), subject.estimated(*own_scale)]
    weight = np.nan_to_num(ratio(1, np.sqrt(variance)))
    directions = np.stack([slope, tilt], axis=2) * weight[..., None] * np.transpose(free)[:, None]
    banked = calibration_errors.of_answers(
        subject, np.ones(len(items.of_cell)), groups.of_cell % MOST_GROUPS, MOST_GROUPS
    )
    root = np.linalg.cholesky(np.eye(MOST_GROUPS) + banked * weight[..., None] * weight[:, None])
    residual = np.linalg.solve(root, (difference * weight)[..., None])[..., 0]
    projection = directions @ np.linalg.pinv(directions, rtol=1e-8)
    absorbed = np.einsum("ig,igh,ih->i", residual, projection, residual)
    absorbed_df = np.einsum("igg->i", projection).round()
    statistic, df = (residual**2).sum(axis=1), (variance > 0).sum(axis=1) - absorbed_df
    z = np.fmax(
        chi_square_score(np.maximum(statistic - absorbed, 0), df), chi_square_score(absorbed, absorbed_df)
    )
    z[variance.sum(axis=1) < LEAST_VARIANCE] = np.nan
    screening = Screening.of(z, fdr, too_few="No item has enough answers to test its curve.")

    sizes, lowest = groups.count(answers.observed), subject.bank.lowest_code
    counts = items.count(answers.observed)
    gap = np.sqrt(ratio(np.nansum(ratio(difference**2, sizes.reshape(difference.shape)), axis=1), counts))
    means = {"observed": answers.observed + lowest, "expected": answers.expected + lowest}
    evidence = {"answers": counts} | {name: items.mean(v) for name, v in means.items()} | {"gap": gap}
    index = pd.MultiIndex.from_product(
        [subject.data.items, range(1, MOST_GROUPS + 1)], names=["item", "group"]
    )
    points = {name: groups.mean(v) for name, v in ({"ability": answers.ability} | means).items()}
    points["expected_sd"] = ratio(np.sqrt(variance.ravel()), sizes)
    return screening.of_items(
        subject.item_table(evidence),
        "answers that stray from the item's curve",
        *_modesty(counts[counts > 0], "answers"),
        groups=pd.DataFrame({"answers": sizes} | points, index=index)[sizes > 0],
    )


@check("Item fit, times")
def time_item_fit(source: Source, data: ResponseData | None = None, *, fdr: float = FDR) -> Check:
    """Test whether each item's leave-one-out time residuals are standard normal at every speed.

    This is a smooth test (Neyman, 1937) with five components: the mean, the spread, two of shape and the
    correlation with speed. Under `Lognormal` it is the test of lognormality. Where the item was calibrated on
    these data, the first two are tested apart. The parameters are those of `response_item_fit`.

    Returns
    -------
    Check
        By item: `times`; the residuals' `mean`, `sd`, `skewness` and excess `kurtosis`, which should be 0,
        1, 0 and 0; their `speed_correlation`, which is negative if speed matters more on this item than the
        model has it; and the `main_departure`. ``details["quantiles"]`` holds a normal Q-Q plot's points.
    """
    subject = Subject.of(source, data)
    times, items = subject.times, subject.by_item
    counts = items.count(times.residual)
    tested = np.where(counts >= FEWEST_TIMES, counts, np.nan)
    first, second, third, fourth = (items.mean(times.expectation(lambda z, k=k: z**k)) for k in (1, 2, 3, 4))  # type: ignore[misc]
    correlation = items.correlation(
        completed(np.positive, times.innovation, times.censored == 1), times.speed
    )
    components = {
        "mean": first * np.sqrt(tested),
        "spread": chi_square_score(second * tested, tested),
        "skewness": items.sum(times.expectation(lambda z: _shape(3, z))) / np.sqrt(tested),
        "tails": items.sum(times.expectation(lambda z: _shape(4, z))) / np.sqrt(tested),
        "dependence on speed": t_score(
            correlation * np.sqrt(ratio(tested - 2, 1 - correlation**2)), tested - 2
        ),
    }
    banked = calibration_errors.of_times(subject, _COMPONENTS) * counts
    squares = np.nan_to_num(list(components.values())) ** 2 / (1 + banked)
    apart = np.fmax(
        chi_square_score(squares[:2].sum(axis=0), 2), chi_square_score(squares[2:].sum(axis=0), 3)
    )
    z = np.where(subject.estimated(*subject.time.names), apart, chi_square_score(squares.sum(axis=0), 5))
    too_few = f"No item has {FEWEST_TIMES} times from persons who were timed on another item too."
    screening = Screening.of(where_known(tested, z), fdr, too_few=too_few)

    sd = np.sqrt(np.maximum(second - first**2, 0))
    departure = np.where(screening.flagged, np.array(list(components))[squares.argmax(axis=0)], "")
    evidence = {
        "times": counts,
        "mean": first,
        "sd": sd,
        "skewness": ratio(third - 3 * first * second + 2 * first**3, sd**3),
        "kurtosis": ratio(fourth - 4 * first * third + 6 * first**2 * second - 3 * first**4, sd**4) - 3,
        "speed_correlation": correlation,
        "main_departure": departure,
    }
    commonest = pd.Series(departure[screening.flagged]).mode()[:1]
    return screening.of_items(
        subject.item_table(evidence),
        f"times that depart from the {type(subject.time).__name__} model",
        *(f"The departure lies mostly in the {kind}." for kind in commonest),
        *_speed_remedies(subject) * ("dependence on speed" in commonest.to_numpy()),
        *_modesty(counts[counts > 0], "times"),
        quantiles=_quantiles(subject),
    )


def _speed_remedies(subject: Subject) -> list[str]:
    """Sentences that name what the model lacks for times that follow speed more, or less, than it has it."""
    time, said = subject.time, guesses_first(subject)
    if isinstance(time, LogLinear) and not time.loadings:
        model = f"irt.{type(time).__name__}(loadings=True)"
        said.append(f"If speed matters more on some items than on others, the time model {model} models it.")
    if subject.has("response") and CrossLoadings() not in subject.bank.terms:
        said += modelled_by(subject, "If it goes with ability", CrossLoadings)
    return said


def _modesty(counts: NDArray, unit: str) -> list[str]:
    typical = np.median(counts)
    return [f"With about {typical:.0f} {unit} an item, only gross misfit can show."] * int(typical < 100)


def _ability_groups(subject: Subject) -> Groups:
    """Cut each item's answers, in order of ability, into groups with equal variance of the summed score."""
    item, variance = subject.by_item.of_cell, np.nan_to_num(subject.answers.variance)
    # Persons with the same other answers stay together: their order in the file may follow their score.
    ability = np.nan_to_num(subject.answers.ability).round(9)
    order = np.lexsort((ability, item))
    new = np.r_[True, (np.diff(item[order]) != 0) | (np.diff(ability[order]) != 0)]
    tie = np.empty(len(item), dtype=np.intp)
    tie[order] = np.cumsum(new) - 1
    tied, total = np.bincount(tie, variance), subject.by_item.sum(variance)
    below = (np.cumsum(tied) - tied / 2)[tie] - (np.cumsum(total) - total)[item]
    number = np.clip(total // GROUP_VARIANCE, 2, MOST_GROUPS)[item]
    group = np.clip(np.nan_to_num(ratio(below, total[item])) * number, 0, number - 1).astype(np.intp)
    return Groups(item * MOST_GROUPS + group, len(total) * MOST_GROUPS)


def _shape(degree: int, z: NDArray) -> NDArray:
    """A Legendre polynomial in Phi(z), freed of what a change of mean or spread would do, with variance 1."""

    def terms(score: NDArray) -> tuple[NDArray, NDArray]:
        nuisance = score if degree % 2 else score**2 - 1
        return special.eval_legendre(degree, 2 * special.ndtr(score) - 1), nuisance

    weights = special.softmax(-(SCORES**2) / 2)
    polynomial, nuisance = terms(SCORES)
    share = weights @ (polynomial * nuisance) / (weights @ nuisance**2)
    sd = np.sqrt(weights @ (polynomial - share * nuisance) ** 2)
    polynomial, nuisance = terms(z)
    return (polynomial - share * nuisance) / sd


def _quantiles(subject: Subject) -> pd.DataFrame:
    quantiles = pd.Series(subject.times.expectation()).groupby(subject.data.item).quantile(_SHARES).dropna()
    item, share = (quantiles.index.get_level_values(level) for level in (0, 1))
    index = pd.MultiIndex.from_arrays([subject.data.items[item], share], names=["item", "share"])
    return pd.DataFrame(
        {"observed": quantiles.to_numpy(), "expected": special.ndtri(share.to_numpy())}, index
    )

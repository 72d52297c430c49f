"""Do items go together beyond ability and speed: in pairs, or along a further dimension?"""

import math

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from irtempo.checks.groups import ratio, where_known
from irtempo.checks.matrices import as_matrix, products
from irtempo.checks.remedies import by_testlets, guesses_first
from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.review.residual_pairs import Residuals, correlations, of_either
from irtempo.checks.screening import FDR, Screening, chi_square_score, require_settings, t_score
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.errors import counted, listed

FEWEST_PERSONS, FEWEST_ITEMS = 20, 5
LEAST_STRENGTH = 0.1
"""A further dimension matters if it explains this share of what the modelled one does."""

_REPLICATIONS = 24
_EDGE_SKEWNESS = 0.293
"""That of the Tracy-Widom law, which the largest eigenvalue of noise follows."""


@check("Local dependence")
def local_dependence(
    source: Source, data: ResponseData | None = None, *, least: float = 0.1, fdr: float = FDR
) -> Check:
    """Find pairs of items whose answers, or whose times, go together more than the model has it.

    Q3 (Yen, 1984) is the correlation of two items' residuals. Estimating the person makes it negative under
    the model, by an amount that differs between pairs, so the test is of the excess over that.

    Parameters
    ----------
    least
        The smallest excess that is flagged.
    source, data, fdr
        As in `response_item_fit`.

    Returns
    -------
    Check
        By `side` ("answers" or "times"), `item` and `other` item, for pairs that 20 persons met: the
        `persons`, `q3`, and the `excess` correlation.
    """
    subject = Subject.of(source, data)
    parts = {side: _pairs(subject, one, side) for side, one in Residuals.by_side(subject).items()}
    too_few = f"No two items have {FEWEST_PERSONS} persons in common."
    if all(part is None for part in parts.values()):
        raise NotCheckable(too_few)
    table = pd.concat(parts, names=["side"])
    screening = Screening.of(table.pop("z").to_numpy(), fdr, too_few=too_few, large=table["excess"] >= least)
    table = table.assign(**screening.columns)
    said = [screening.finding(None, "comparison", "dependence between two items")]
    every = math.comb(len(subject.data.items), 2)
    if partly := [side for side, part in parts.items() if part is None or len(part) < every]:
        said.append(
            f"Pairs of items with fewer than {FEWEST_PERSONS} persons in common are left out for the "
            f"{' and the '.join(partly)}."
        )
    statistics: dict[str, float] = {}
    for side, own in table.groupby("side", sort=False):
        statistics |= {f"mean_q3_{side}": own["q3"].mean(), f"largest_q3_{side}": own["q3"].max()}
        if len(flags := own[own["flagged"]].nlargest(3, "excess")):
            pairs = "; ".join(f"'{a}' and '{b}' (excess {r:.2f})" for (_, a, b), r in flags["excess"].items())
            said.append(
                f"The {side} of {counted(own['flagged'].sum(), 'pair')} go together"
                f"{', above all' * (len(flags) > 1)}: {pairs}."
            )
    if sides := set(table.index.get_level_values("side")[screening.flagged]):
        said += guesses_first(subject) + by_testlets(
            subject, "If such items share a passage or a task", sides
        )
    return Check(screening.verdict, " ".join(said), table, statistics=screening.statistics | statistics)


def _pairs(subject: Subject, residuals: Residuals, side: str) -> pd.DataFrame | None:
    data, value = subject.data, residuals.value
    counts = products(as_matrix(data, where_known(residuals.plain, 1)))
    pairs = np.nonzero(np.triu(counts >= FEWEST_PERSONS, 1))
    if not pairs[0].size:
        return None
    q3 = correlations(data, residuals.plain, pairs, counts[pairs])
    variance, seen, third = (
        products(as_matrix(data, values))[pairs] for values in (residuals.variance, value**2, residuals.third)
    )
    squares = products(as_matrix(data, value**2), as_matrix(data, where_known(value, 1)))
    excess = residuals.excess(data)[pairs]
    if side == "times":  # real times have heavier tails than the model's
        variance = np.maximum(variance, seen)
    z = _unskewed(ratio(excess, np.sqrt(variance)), ratio(third, variance**1.5))
    columns = {
        "persons": counts[pairs].astype(int),
        "q3": q3,
        "excess": ratio(excess, np.sqrt(of_either(squares, pairs).prod(axis=0))),
        "z": where_known(q3, z),
    }
    return pd.DataFrame(columns, pd.MultiIndex([data.items] * 2, pairs, names=["item", "other"]))


def _unskewed(z: NDArray, skewness: NDArray | float) -> NDArray:
    """The normal score of a standardised sum, which is taken to follow a gamma distribution."""
    df = 8 / np.maximum(skewness, 0.01) ** 2
    return chi_square_score(np.maximum(df + z * np.sqrt(2 * df), 1e-9), df)


@check("Dimensionality")
def dimensionality(
    source: Source, data: ResponseData | None = None, *, fdr: float = FDR, seed: int = 0
) -> Check:
    """Test for a further ability in the answers, and for a further kind of speed in the times.

    The largest eigenvalue of the standardised residuals' correlations is held against that of the same
    residuals with random signs, as in parallel analysis. The parameters are those of `posterior_predictive`.

    Returns
    -------
    Check
        By side: the `eigenvalue`, the one `expected` of noise, and the `strength` of the further dimension as
        a share of the modelled one; 0.1 is the least that is flagged. ``details["loadings"]`` has each item's
        loading on it, by side.
    """
    require_settings(fdr)
    subject, rng, rows, loadings = Subject.of(source, data), np.random.default_rng(seed), {}, {}
    for side, residuals in Residuals.by_side(subject).items():
        counts = subject.by_item.count(residuals.value)
        if (
            kept := (counts >= FEWEST_PERSONS) & (subject.by_item.sum(residuals.value**2) > 1e-9)
        ).sum() >= FEWEST_ITEMS:
            rows[side], loadings[side] = _second_dimension(subject, residuals, kept, rng)
    if not rows:
        raise NotCheckable(f"This check needs {FEWEST_ITEMS} items that {FEWEST_PERSONS} persons met.")
    table = pd.DataFrame(rows.values(), pd.Index(list(rows), name="side"))
    screening = Screening.of(
        table.pop("z").to_numpy(), fdr, too_few="", large=table["strength"] >= LEAST_STRENGTH
    )
    table, by_item = table.assign(**screening.columns), subject.item_table(loadings)
    said = []
    for side, row in table.iterrows():
        sizes = f"eigenvalue {row['eigenvalue']:.2f} against {row['expected']:.2f} by chance"
        if not row["flagged"]:
            said.append(f"The {side} show no further dimension that matters ({sizes}).")
            continue
        ends = by_item[side].dropna().sort_values().index
        said.append(
            f"The {side} show a further dimension, {row['strength']:.0%} as strong as the modelled one "
            f"({sizes}). It sets {listed(ends[::-1][:3])} against {listed(ends[:3])}."
        )
    if table["flagged"].any():
        said.append("Content, passages, groups of persons or a change of pace can each cause that.")
        said += by_testlets(subject, "If passages do", table.index[table["flagged"]])
    verdict = Verdict.WIDESPREAD if table["flagged"].any() else Verdict.OK
    return Check(verdict, " ".join(said), table, {"loadings": by_item})


def _second_dimension(
    subject: Subject, residuals: Residuals, kept: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[dict[str, float], NDArray]:
    data, items = subject.data, subject.by_item
    scale = np.where(kept, ratio(1, np.sqrt(items.sum(residuals.value**2))), 0)[items.of_cell]
    standard = residuals.scaled(scale)
    eigenvalue, vector = _leading(standard.excess(data)[kept][:, kept])
    flips = (rng.integers(0, 2, len(scale), dtype=np.int8) * 2 - 1 for _ in range(_REPLICATIONS))
    noise = [_leading(products(as_matrix(data, standard.value * signs))[kept][:, kept])[0] for signs in flips]
    expected, modelled = float(np.mean(noise)), np.nansum((residuals.signal * scale) ** 2)
    student = t_score((eigenvalue - expected) / np.std(noise, ddof=1), _REPLICATIONS - 1)
    # Noise of edge (1 + r)^2 turns a true eigenvalue 1 + s into (1 + s)(1 + r^2 / s).
    crowding = (np.sqrt(expected) - 1) ** 2
    rest = eigenvalue - 1 - crowding
    size = (rest + np.sqrt(rest**2 - 4 * crowding)) / 2 if eigenvalue > expected else 0.0
    loadings = np.full(len(kept), np.nan)
    loadings[kept] = vector * np.sqrt(eigenvalue) * np.sign(vector[np.abs(vector).argmax()])
    z = float(_unskewed(student, _EDGE_SKEWNESS))
    return {"eigenvalue": eigenvalue, "expected": expected, "strength": size / modelled, "z": z}, loadings


def _leading(matrix: NDArray) -> tuple[float, NDArray]:
    """The largest eigenvalue and its vector, with 1 on the diagonal."""
    np.fill_diagonal(matrix, 1)
    start = np.random.default_rng(0).standard_normal(len(matrix))
    values, vectors = scipy.sparse.linalg.eigsh(matrix, 1, which="LA", v0=start, tol=1e-6)
    return float(values[0]), vectors[:, 0]

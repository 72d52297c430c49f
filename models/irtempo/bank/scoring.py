"""Scores as labelled tables."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from irtempo.advice import use
from irtempo.bank.alignment import Alignment
from irtempo.bank.effort import Engaged, thresholds
from irtempo.bank.results import Results, totals_of, with_omissions
from irtempo.bank.score_errors import ScoreErrors, widened_chances
from irtempo.data import Answers, ResponseData, Times
from irtempo.data.io.files import PathLike
from irtempo.errors import DataError, listed, warn
from irtempo.model.cells import Cells
from irtempo.persons.ability import Curves
from irtempo.persons.choice import posterior
from irtempo.persons.engine import DEFAULT_REACH, Posterior
from irtempo.persons.mixtures import person_means
from irtempo.persons.several import PERSONS_AT_ONCE
from irtempo.persons.tails import chances_above

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank

type Method = Literal["eap", "map", "ml", "wle"]
type Source = ResponseData | PathLike

_REACH = {"eap": np.inf, **DEFAULT_REACH}
"""The default bounds, in population SDs from the mean."""

_BLOCKS_IN_FLIGHT = 64


def score(
    bank: ItemBank,
    data: ResponseData,
    *,
    method: Method = "eap",
    use_times: bool = False,
    bounds: tuple[float, float] | None = None,
    skip_unknown: bool = False,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Estimate each person's ability and speed. Standard errors include the bank's calibration errors.

    Parameters
    ----------
    method
        "eap" (posterior mean), "map" (posterior mode), "ml" (maximum likelihood) or "wle" (Warm, 1989).
    use_times
        Let times inform ability through the population's correlation; for "eap" and "map". An able person
        then loses by working at an unusual pace, so it is off by default.
    bounds
        The least and greatest estimate. By default 4 population SDs from the mean for "ml" and "wle", 8 for
        "map", and none for "eap".
    skip_unknown
        Leave out items that the bank does not know, in place of refusing them.
    executor
        Spreads blocks of persons over workers, with identical results.

    Returns
    -------
    DataFrame
        By person: `score`, `ability` and `speed`, each with `_sd` and a 95% interval of 1.96 SDs; the numbers
        of `responses` and `times` used; `measured`; `at_bound`; and the `method` in words. As in a fit,
        `score` is from the responses alone, and `ability` from the times as well wherever they are used.
        So the two are equal by default, and `use_times` gives no `score`. Speed is its posterior mean.
        Without responses both are NaN, and without times speed is. Several abilities are `score_<name>` and
        `ability_<name>`, and are estimated by EAP. They count every answer. A bank with times adds
        `moderated_score` (with `use_times`, `moderated_ability`), which leaves out the person's rapid
        `guesses`, and `effort`, the share of their timed answers that were none. `number_right` sums the
        codes of the answers. A bank with standards adds `scale_score`, `level`, and `chance_<level>` of
        truly being at that level or above, unless times are used. These rest on the `reported_ability`, for
        which the `omitted` items count as wrong.

    Examples
    --------
    >>> import irtempo as irt
    >>> items = pd.DataFrame({"discrimination": 1.0, "difficulty": [-1.0, 0.0, 1.0]})
    >>> bank = irt.ItemBank.from_frame(items, response=irt.NormalOgive())
    >>> data = irt.ResponseData.from_cells(["Ann"], [1, 2, 3], [0, 0, 0], [0, 1, 2], [1, 1, 0], None)
    >>> bank.score(data)[["score", "score_sd", "method"]].round(2)  # doctest: +NORMALIZE_WHITESPACE
            score  score_sd                    method
    person
    Ann      0.36      0.66  EAP from responses alone
    """
    scorer = Scorer(bank, method, use_times, bounds)
    aligned = Alignment(bank, data, skip_unknown=skip_unknown, hide_times=not use_times)
    rapid = thresholds(aligned)
    counted = with_omissions(aligned) if scorer.reports else aligned
    blocks = (
        (
            cells,
            None if rapid is None else Engaged.of(aligned, rapid, rows, cells),
            cells if counted is aligned else counted.block(rows),
        )
        for rows, cells in aligned.blocks(PERSONS_AT_ONCE if bank.dimensions else None)
    )
    if data.persons.empty:
        raise DataError("The data hold nobody to score.")
    run = map if executor is None else executor.map
    batches = batched(blocks, _BLOCKS_IN_FLIGHT if executor else 1)
    parts = [part for some in batches for part in run(partial(_score_block, scorer), some)]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    table = pd.DataFrame(columns, index=data.persons, copy=False)
    table["method"] = pd.Categorical.from_codes(np.zeros(len(table), np.int8), [str(scorer)])
    if not use_times:
        for name in [name for name in table if name.startswith("ability")]:
            table[_as_score(name)] = table[name]
    elif not np.any(bank.cohort.correlation):
        warn("The bank's ability_speed_correlation is 0, so the times add nothing to ability.")
    return bank.standards.labelled(table)


def _score_block(scorer: Scorer, block: tuple[Cells, Engaged | None, Cells]) -> dict[str, NDArray]:
    """The columns of `score`. Only those who guessed are scored a second time."""
    cells, engaged, counted = block
    columns = scorer(cells)
    if scorer.bank.response is not None:
        columns["number_right"] = totals_of(cells) + scorer.bank.lowest_code * counted.answer_counts
    if scorer.reports:
        scores = columns if counted is cells else scorer(counted, speed=False)
        columns |= scorer.results(counted, scores, cells.answer_counts)
        del columns["chances"]
    if engaged is None:
        return columns
    rows = np.flatnonzero(engaged.guesses)
    again = scorer(engaged.cells, speed=False) if rows.size else {}
    for name in [name for name in columns if name.startswith("ability")]:
        moderated = f"moderated_{name if scorer.use_times else _as_score(name)}"
        columns[moderated] = columns[name].copy()
        columns[moderated][rows] = again.get(name, np.nan)
    return columns | {"effort": engaged.effort, "guesses": engaged.guesses}


def _as_score(column: str) -> str:
    return "score" + column.removeprefix("ability")


def score_many(
    bank: ItemBank,
    sources: Iterable[Source] | Mapping[Any, Source],
    *,
    executor: Executor | None = None,
    reading: Mapping[str, Any] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Score several files or partitions, each read and scored by one task of the `executor` if there is one.

    `reading` holds keywords for `irtempo.read`, and `settings` those of `score`. The table is indexed by
    source (a path, a mapping's key or a position) and person.
    """
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    if isinstance(sources, Mapping):
        names, parts = list(sources), list(sources.values())
    else:
        parts = list(sources)
        names = [k if isinstance(part, ResponseData) else str(part) for k, part in enumerate(parts)]
    if not parts:
        raise ValueError("There are no files or partitions to score.")
    run = map if executor is None else executor.map
    tables = run(
        partial(_score_source, bank, bank.reading_defaults | dict(reading or {}), settings), names, parts
    )
    return pd.concat(list(tables), keys=names, names=["source", "person"])


def _score_source(bank: ItemBank, reading: dict, settings: dict, name: Any, source: Source) -> pd.DataFrame:
    from irtempo.data import read

    try:
        return score(
            bank, source if isinstance(source, ResponseData) else read(source, **reading), **settings
        )
    except DataError as error:
        raise DataError(str(error) if f"{name}'" in str(error) else f"In '{name}': " + str(error)) from None


@dataclass(frozen=True)
class Scorer:
    """A way of scoring, checked against a bank. Call it on `Cells` for the columns of `score`, as arrays."""

    bank: ItemBank
    method: Method = "eap"
    use_times: bool = False
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.method not in (methods := get_args(Method.__value__)):
            raise ValueError(f"method must be one of {listed(methods)}, got {self.method!r}.")
        if self.method != "eap" or self.bounds is not None:
            self.bank.require_one_ability("Scoring within bounds, or by another method than EAP,")
        if self.use_times:
            self.bank.time_model(use(use_times=True))
            if self.method not in ("eap", "map"):
                raise ValueError("Times inform ability through its prior, so use_times needs 'eap' or 'map'.")
        if self.bounds is not None and not (
            np.shape(self.bounds) == (2,) and -np.inf < self.bounds[0] < self.bounds[1] < np.inf
        ):
            raise ValueError(f"bounds must be two finite numbers, the lower first, got {self.bounds}.")

    def __str__(self) -> str:
        if self.bank.response is None:
            return "EAP of speed from times"
        return f"{self.method.upper()} from responses {'and times' if self.use_times else 'alone'}"

    def __call__(self, cells: Cells, *, speed: bool = True) -> dict[str, NDArray]:
        bank, answered, timed = self.bank, cells.answer_counts > 0, cells.time_counts > 0
        joint = posterior(bank, bank.parameters, bank.cohort, cells, known_curves=self._curves)
        columns: dict[str, NDArray] = {}
        used, flags = joint if self.use_times else joint.without_times, {}
        if bank.dimensions:
            for name, *moments in zip(bank.dimensions, *used.ability, strict=True):
                columns |= with_interval(f"ability_{name}", moments, answered)
        elif bank.response is not None:
            *moments, at_bound = self._ability(used)
            widened = self._widened("response", moments, cells, cells.answers)
            columns = with_interval("ability", widened, answered, self._bounds)
            flags = {"at_bound": at_bound & answered}
            if self.reports:
                cuts = bank.standards.abilities
                chances = chances_above(used, cuts) if cuts.size else np.empty((cells.persons, 0))
                flags["chances"] = widened_chances(chances, moments[1], widened[1])
        if bank.time is not None and speed:
            known = joint.speed if self.use_times else joint.given_times.moments
            columns |= with_interval("speed", self._widened("time", known, cells, cells.times), timed)
        if speed and (engaged := joint.engagement) is not None:
            columns["engagement"] = person_means(engaged, cells.times.person, cells.persons)
        counts = {"responses": cells.answer_counts, "times": cells.time_counts}
        return columns | counts | {"measured": answered if bank.response else timed} | flags

    @property
    def reports(self) -> bool:
        """Whether standards apply. They never do to an ability that pace can move."""
        return bool(self.bank.standards) and not self.use_times

    @cached_property
    def results(self) -> Results:
        """Shared by all blocks of persons."""
        return Results(self.bank)

    def _ability(self, known: Posterior) -> tuple[NDArray, NDArray, NDArray]:
        """The estimate, its standard error, and whether it lies at a bound."""
        if self.method != "eap":
            mode = known.mode(self.method, self._bounds)
            return mode.ability, mode.sd, mode.at_bound
        mean, sd = known.ability
        bounded = np.clip(mean, *self._bounds)
        return bounded, sd, bounded != mean

    def _widened(
        self, side: str, moments: Sequence[NDArray], cells: Cells, used: Answers | Times
    ) -> list[NDArray]:
        """An estimate and its standard error, with the calibration errors if the bank has any."""
        estimate, sd = moments
        if side in self._errors:
            sd = self._errors[side].widened(estimate, sd, used.person, cells.item_of(used.item))
        return [estimate, sd]

    @cached_property
    def _errors(self) -> dict[str, ScoreErrors]:
        bank = self.bank
        models = {"response": None if bank.dimensions else bank.response, "time": bank.time}
        return {
            side: ScoreErrors.of(model, bank.parameters, bank.errors, bank.cohort)
            for side, model in models.items()
            if model is not None and bank.errors is not None
        }

    @cached_property
    def _curves(self) -> Curves | None:
        """Shared by all blocks of persons."""
        response = None if self.bank.terms else self.bank.response
        return None if response is None else Curves(response, self.bank.parameters)

    @property
    def _bounds(self) -> tuple[float, float]:
        mean, reach = self.bank.cohort.ability_mean, _REACH[self.method] * self.bank.cohort.ability_sd
        return (mean - reach, mean + reach) if self.bounds is None else self.bounds


def with_interval(
    name: str,
    moments: Sequence[NDArray],
    measured: NDArray,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> dict[str, NDArray]:
    """The columns of an estimate and its standard error, blank for those who were not `measured`."""
    estimate, sd = np.where(measured, moments, np.nan)
    low, high = (np.clip(estimate + special.ndtri(share) * sd, *bounds) for share in (0.025, 0.975))
    return {name: estimate, f"{name}_sd": sd, f"{name}_low": low, f"{name}_high": high}

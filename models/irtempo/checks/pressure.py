"""Did people work against a limit on the whole test?"""

import numpy as np
import pandas as pd
from scipy import special

from irtempo.checks.result import Check, NotCheckable, Verdict, check
from irtempo.checks.screening import FDR, require_settings
from irtempo.checks.subject import Source, Subject
from irtempo.data import ResponseData
from irtempo.data.totals import FEWEST_TOTALS, Pressure, Sign, require_limit
from irtempo.errors import counted


@check("Time pressure")
def time_pressure(
    source: Source, data: ResponseData | None = None, *, limit: float | None = None, fdr: float = FDR
) -> Check:
    """Look for total times that pile up under a ceiling, and for persons who ran out of time.

    People who hurry finish within a limit that is too short for them. Their times then understate what they
    need, and so does every limit or risk that is worked out from those times.

    Parameters
    ----------
    limit
        The seconds allowed for the whole test. Without it, a ceiling is sought in the totals.
    source, data, fdr
        As in `time_person_fit`.

    Returns
    -------
    Check
        By sign: the seconds at which its window of totals has its `start` and `end`, and the persons
        `observed` and `expected` there. The verdict is "widespread" under pressure. ``statistics["ceiling"]``
        is the time at which the recorded times seem to have been cut short, or NaN.
    """
    require_settings(fdr)
    if limit is not None:
        require_limit(limit)
    subject = Subject.of(source, data).with_guesses
    _ = subject.time
    pressure = Pressure.of(subject.data, limit, fdr)
    if not pressure.found and "pile-up" not in pressure.signs and limit is None:
        raise NotCheckable(f"A pile-up of total times can show only among {FEWEST_TOTALS} that differ.")
    table = pd.DataFrame(pressure.signs.values(), pd.Index(list(pressure.signs), name="sign"))
    table.insert(4, "z", np.maximum(-special.ndtri(table["p"].clip(lower=1e-300)), 0))
    said = [_in_words(name, pressure.signs[name]) for name in pressure.found]
    if pressure.ceiling is not None:
        said.append("People worked against the clock, so their times understate the time that they need.")
    calm = f"The total times of {counted(pressure.persons, 'person')} show no sign of pressure from a limit."
    return Check(
        Verdict.WIDESPREAD if said else Verdict.OK,
        " ".join(said) or calm,
        table.assign(flagged=table.index.isin(pressure.found)),
        statistics={"ceiling": pressure.ceiling or np.nan, "limit": limit or np.nan},
    )


def _in_words(name: str, sign: Sign) -> str:
    unit, size = ("minutes", 60) if sign.end >= 180 else ("seconds", 1)
    start, end = (f"{x / size:,.{0 if sign.end >= 100 * size else 1}f}" for x in (sign.start, sign.end))
    persons = counted(sign.observed, "person")
    return {
        "pile-up": f"Total times pile up between {start} and {end} {unit}: {persons}, against "
        f"{sign.expected:,.0f} expected.",
        "stopped": f"{persons} worked for {start} {unit} or more and did not get to the end.",
        "over the limit": f"{persons} used all the time allowed, or more.",
    }[name]

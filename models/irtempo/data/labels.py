"""The user's labels for persons and items: keeping them, ordering them and matching them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.errors import DataError, listed

_PLAIN_INTEGER = r"0|-?[1-9][0-9]{0,17}"
_INVISIBLE = "[\x00-\x08\x7f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]"
_SPACES = "[ \t\r\n\xa0\u2000-\u200a\u202f\u3000]+"


def as_index(labels: Iterable[Any] | int, name: str | None = None) -> pd.Index:
    """Labels as a flat index; a count stands for the labels 1, 2, ..."""
    if isinstance(labels, int | np.integer):
        return pd.Index(np.arange(1, labels + 1), name=name)
    sized = labels if isinstance(labels, pd.Index | pd.Series | np.ndarray) else list(labels)
    index = pd.Index(sized, tupleize_cols=False)
    if isinstance(index, pd.MultiIndex) or index.dtype in (object, "category"):
        index = pd.Index(index.tolist(), tupleize_cols=False)
    return index.rename(name)


def as_text(labels: Iterable[Any]) -> pd.Index:
    """Labels as text, with 7, 7.0 and "7" alike and "007" apart. Each accented letter has one spelling."""
    index = as_index(labels)
    if pd.api.types.is_integer_dtype(index):
        return index.astype("str")
    if not isinstance(index.dtype, pd.StringDtype):
        index = pd.Index([str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in index])
    text = index.astype("str")
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def from_text(labels: Iterable[str]) -> pd.Index:
    """Labels read from a file: integers if all are plain integers, otherwise the text itself.

    Examples
    --------
    >>> from_text(["7", "12"]).tolist(), from_text(["007", "12"]).tolist()
    ([7, 12], ['007', '12'])
    """
    text = as_text(labels)
    return text.astype(np.int64) if text.str.fullmatch(_PLAIN_INTEGER).all() else text


def spelling(labels: pd.Index) -> pd.Index:
    """Labels as they look: text loses its invisible characters, and has one kind of space."""
    if pd.api.types.is_numeric_dtype(labels):
        return labels
    text = as_text(labels)
    if text.str.fullmatch("[!-~]+( [!-~]+)*").all():
        return text
    return text.str.replace(_INVISIBLE, "", regex=True).str.replace(_SPACES, " ", regex=True).str.strip()


def join_spellings(
    positions: NDArray[np.intp], labels: pd.Index, other: NDArray[np.intp]
) -> tuple[NDArray[np.intp], pd.Index, list[list[str]]]:
    """Make one label of several spellings; returns new positions and labels, and the spellings joined.

    Labels that look the same are one. So are labels that differ in letter case, if their rows complete one
    another: no value of `other`, such as an item, comes twice, and together they are no larger than the rest.
    """
    if not isinstance(labels.dtype, pd.StringDtype):
        return positions, labels, []
    looks = spelling(labels)
    folded = looks.str.lower()
    if not folded.has_duplicates:
        return positions, labels, []
    by_look, by_fold = looks.factorize()[0], folded.factorize()[0]
    rows = pd.DataFrame(
        {"fold": by_fold[positions], "look": by_look[positions], "other": other}
    ).drop_duplicates()
    apart = np.bincount(rows["fold"][rows.duplicated(["fold", "other"])], minlength=len(labels)) > 0
    sizes = np.bincount(rows["fold"], minlength=len(labels))
    if (single := np.bincount(by_fold, minlength=len(labels)) == 1).any():
        apart |= sizes > sizes[single].max()
    group = pd.factorize(np.where(apart[by_fold], len(labels) + by_look, by_fold))[0]
    # Each keeps its plainest spelling, and among those its commonest.
    ranked = np.lexsort((-np.bincount(positions, minlength=len(labels)), looks != labels, group))
    kept = ranked[np.flatnonzero(np.diff(group[ranked], prepend=-1))]
    twice = np.bincount(group)[group] > 1
    joined = pd.Series(labels[twice]).groupby(group[twice]).agg(list).tolist()
    return group[positions], labels[kept], joined


def is_row_count(index: pd.Index) -> bool:
    """Whether an index is pandas's default, which counts rows and labels nothing."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def locate(labels: Iterable[Any], index: Iterable[Any]) -> NDArray[np.intp]:
    """Find each label's position in `index`, or -1, matching labels by their text.

    Examples
    --------
    >>> locate([7, "Q2", "007"], ["Q2", "7"]).tolist()
    [1, 0, -1]
    """
    wanted, known = as_index(labels), as_index(index)
    if not (pd.api.types.is_integer_dtype(wanted) and pd.api.types.is_integer_dtype(known)):
        wanted, known = as_text(wanted), as_text(known)
    require_unique(known, "labels")
    found = known.get_indexer(wanted)
    if (found < 0).any() and (looks := spelling(known)).is_unique:
        found[found < 0] = looks.get_indexer(spelling(wanted[found < 0]))
    return found


def require_unique(labels: pd.Index, what: str) -> None:
    """Refuse labels that occur twice."""
    if labels.has_duplicates:
        raise DataError(f"Some {what} occur more than once: {listed(labels[labels.duplicated()].unique())}.")


def require_distinct(labels: pd.Index, what: str) -> None:
    """Refuse missing labels, and labels that are the same as text, such as 7 and "7"."""
    if labels.hasnans:
        raise DataError(f"Some {what} have no label.")
    require_unique(as_text(labels) if labels.dtype == object else labels, what)


def select(choice: Any, index: pd.Index, what: str) -> NDArray[np.intp]:
    """The positions in `index` of some labels, or of the true entries of a mask."""
    if choice is None:
        return np.arange(len(index))
    if isinstance(choice, pd.Series) and pd.api.types.is_bool_dtype(choice):
        rows = locate(index, choice.index)
        if (rows < 0).any():
            raise DataError(
                f"The mask has no entry for the {what} {listed(index[rows < 0])}. "
                "Index it by label, or pass a plain array."
            )
        return np.flatnonzero(choice.to_numpy(dtype=bool, na_value=False)[rows])
    chosen = as_index([choice] if np.isscalar(choice) else choice)
    if pd.api.types.is_bool_dtype(chosen):
        if len(chosen) != len(index):
            raise DataError(f"The mask has {len(chosen):,} entries for {len(index):,} {what}.")
        return np.flatnonzero(chosen)
    require_unique(chosen, what)
    positions = locate(chosen, index)
    if (positions < 0).any():
        raise DataError(f"These {what} are not in the data: {listed(chosen[positions < 0])}.")
    return positions


def natural_order(labels: pd.Index) -> NDArray[np.intp]:
    """The order that puts Q2 before Q10; labels without numbers stay as they came."""
    if pd.api.types.is_numeric_dtype(labels):
        return labels.argsort()
    pieces = [re.split(r"([0-9]+)", label) for label in as_text(labels)]
    if any(len(parts) == 1 for parts in pieces):
        return np.arange(len(labels))
    keys = [[int(part) if k % 2 else part for k, part in enumerate(parts)] for parts in pieces]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.intp)

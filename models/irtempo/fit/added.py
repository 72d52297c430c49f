"""The columns that the variables of a user's edit add to the tables of items and persons."""

from collections import Counter

from irtempo.errors import DataError, listed
from irtempo.model import Problem

_PLAIN = ("answers", "times", "note")
_SUFFIXES = ("", "_sd", "_low", "_high")


def require_free_columns(problem: Problem) -> None:
    """Refuse an added variable whose summaries would not fit in a table, or take the place of others."""
    if problem.edit is None:
        return
    model = problem.edit.pymc_model
    added = [x.name for x in (*model.free_RVs, *model.deterministics) if x.name in problem.edit.added]
    tables = {
        "item": (problem.model.item_names, _PLAIN),
        "person": (("score", "moderated_score", "ability", "speed"), (*_PLAIN, "effort", "guesses")),
    }
    for dim, (summarised, plain) in tables.items():
        own = [name for name in added if [*model.named_vars_to_dims.get(name, ())][:1] == [dim]]
        if deep := [name for name in own if model[name].ndim > 2]:
            raise DataError(
                f"The table of {dim}s cannot hold {listed(deep)}, with more than one dimension after "
                f"{dim!r}. Put another dimension first, and the entries go to the hyperparameters."
            )
        columns = Counter([*plain, *(name + end for name in (*summarised, *own) for end in _SUFFIXES)])
        if taken := [name for name in own if columns[name] > 1]:
            raise DataError(
                f"The table of {dim}s already has a column named {listed(taken)}. "
                "Give the variable in pymc_model another name."
            )

"""The term that models what a check has found."""


def modelled_by(opening: str, term: str, column: str | None = None) -> str:
    """A sentence that names a term as both `Model(terms=)` and `--term` take it.

    Examples
    --------
    >>> print(modelled_by("In a new calibration", "DIF", "country"))
    In a new calibration, the term irt.DIF('country') models it.
    """
    return f"{opening}, the term irt.{term}({'' if column is None else repr(column)}) models it."

"""What the commands that use an item bank share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from irtempo.errors import DataError, listed

if TYPE_CHECKING:
    from irtempo.bank import ItemBank

BankPath = Annotated[Path, typer.Argument(metavar="BANK", help="A bank file, or a saved fit.")]
Items = Annotated[
    str | None,
    typer.Option(
        metavar="LABELS|FILE", help="The form: Q1,Q2,... or a table, as forms.csv#1. Default: the whole bank."
    ),
]
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".sav", ".dta", ".rds", ".rdata")
TIME_ALLOWED = typer.Option("--time-allowed", metavar="SECONDS", help="The time allowed for the whole test.")
TimeAllowed = Annotated[float | None, TIME_ALLOWED]


def open_bank(path: Path, population: Literal["reference", "cohort"] = "reference") -> "ItemBank":
    """The bank in a bank file, or that of a saved fit, with the `population` of `Fit.bank`."""
    from irtempo.bank import ItemBank

    if path.suffix != ".nc":
        return ItemBank.load(path)
    from irtempo.fit.storage import load

    opened = load(path)
    return opened if isinstance(opened, ItemBank) else opened.bank(population)


def item_labels(given: str | None) -> Any:
    """The labels in a table of items, or in a list with commas. `forms.csv#2` picks one of several."""
    if given is None:
        return None
    path, _, form = given.partition("#")
    if Path(path).suffix.lower() not in _TABLES:
        return [label.strip() for label in given.split(",")]
    from irtempo.bank.columns import read_item_table
    from irtempo.data.labels import as_text
    from irtempo.data.names import find_column

    table = read_item_table(path, labelled=True)
    column = find_column(table.columns, ["form"])
    forms = None if column is None else as_text(table[column])
    if column is not None and (blank := table[column].isna()).any():
        raise DataError(f"In '{path}', the items {listed(table.index[blank])} have no form.")
    if not form and (forms is None or forms.nunique() == 1):
        return table.index
    if forms is None or not (forms == form).any():
        held = "no column 'form'" if forms is None else f"the forms {listed(forms.unique())}"
        raise DataError(f"'{path}' has {held}. A form is chosen as in {path}#1.")
    return table.index[forms == form]

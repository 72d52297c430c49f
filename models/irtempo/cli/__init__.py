"""The `irtempo` command: arguments in, files and messages out."""

import io
import sys
import warnings
from typing import Annotated, Any

import typer

from irtempo import __version__
from irtempo.cli.audit import audit
from irtempo.cli.bank import bank
from irtempo.cli.cat import app as cat_app
from irtempo.cli.checks import check, check_data, compare
from irtempo.cli.compile import compile_ahead
from irtempo.cli.fit import fit
from irtempo.cli.forms import forms, panels
from irtempo.cli.garbage import modules_spared
from irtempo.cli.limits import limit, person_risk, speededness
from irtempo.cli.linking import equate, link
from irtempo.cli.new_items import predict_items
from irtempo.cli.plausible import plausible_values
from irtempo.cli.report import report
from irtempo.cli.reviews import dif, review, security
from irtempo.cli.score import score
from irtempo.cli.standards import results, standards
from irtempo.cli.wording import in_command_words, speaking_as
from irtempo.errors import plain_interrupts, said

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(audit)
app.command()(fit)
app.command()(bank)
app.command()(predict_items)
app.command()(score)
app.command()(plausible_values)
app.command()(standards)
app.command()(results)
app.command()(link)
app.command()(equate)
app.command()(report)
app.command()(check)
app.command()(check_data)
app.command()(review)
app.command()(dif)
app.command()(security)
app.command()(compare)
app.command()(limit)
app.command()(person_risk)
app.command()(speededness)
app.command()(forms)
app.command()(panels)
app.command("compile")(compile_ahead)
app.add_typer(cat_app, name="cat")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"irtempo {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Item response theory for tests that record both the answer and the time it took."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"Warning: {in_command_words(said(message))}", err=True)


def _explained(error: Exception) -> str | None:
    """What to tell the user, unless the error is a fault of the program."""
    if isinstance(error, ValueError | OSError):
        return in_command_words(str(error))
    if isinstance(error, MemoryError):
        return "There is not enough memory for this job."
    if isinstance(error, RuntimeError) and "no locator available" in str(error):  # numba's words
        return "There is no folder in which to keep compiled code. Set HOME to one that you can write to."
    return None


def command_for(words: list[str]) -> Any:
    """The command that the words of a command line name."""
    command = typer.main.get_command(app)
    for word in words:
        command = getattr(command, "commands", {}).get(word, command)
    return command


def main() -> None:
    """Run the command, printing errors in data, settings or the machine without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a label
    with modules_spared(), warnings.catch_warnings(), speaking_as(command_for(sys.argv[1:])):
        warnings.showwarning = _show_warning
        try:
            with plain_interrupts():
                app()
        except KeyboardInterrupt:
            sys.exit(130)
        except Exception as error:
            if (message := _explained(error)) is None:
                raise
            typer.echo(f"Error: {message}", err=True)
            sys.exit(1)

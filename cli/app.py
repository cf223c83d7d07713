"""The commands under one name, and how a failure ends."""

import sys
import warnings
from importlib.util import find_spec
from typing import Annotated

import typer

from shelfsight import __version__
from shelfsight.cli import data, history, kubeflow, labelling, recognition, serving, training
from shelfsight.cli.arguments import option
from shelfsight.support.environment import set_local_defaults
from shelfsight.support.errors import ShelfsightError

app = typer.Typer(
    help=f"Shelfsight {__version__}: from labelled photos to an object detector in production.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (training, recognition, data, labelling, history, serving):
    app.add_typer(group.app)
app.add_typer(recognition.catalog, name="catalog")
app.add_typer(kubeflow.app, name="kubeflow")


def _print_release(asked: bool) -> None:
    if asked:
        print(f"shelfsight {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, option("Print the release.", "--version", callback=_print_release, is_eager=True)
    ] = False,
) -> None:
    set_local_defaults()
    # Pillow warns of odd metadata and of sizes that we judge ourselves, Google of Python's age.
    warnings.filterwarnings("ignore", module=r"(PIL|google)\.")


def main(arguments: list[str] | None = None) -> None:
    try:
        sys.exit(app(arguments, prog_name="shelfsight", standalone_mode=False))
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except ShelfsightError as error:
        _fail(str(error), error.exit_status)
    except ModuleNotFoundError as error:
        if find_spec("tfx"):
            raise
        advice = "Install `shelfsight` in place of `shelfsight-light`"
        _fail(f"This needs the full install, which has {error.name}. {advice}.", 1)
    except OSError as error:
        _fail(str(error), ShelfsightError.exit_status)


def _fail(message: str, status: int) -> None:
    from shelfsight.support.terminal import err, printable_lines

    err.print(f"Error: {printable_lines(message)}")
    sys.exit(status)

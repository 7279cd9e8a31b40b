"""The `pellucid` command: its subcommands, and the one line that each mistake gets."""

import atexit
import gc
import io
import os
import sys
import warnings
from typing import Annotated, NoReturn

import typer

from pellucid.cli.combine import combine
from pellucid.cli.compare import compare
from pellucid.cli.counterfactuals import counterfactuals
from pellucid.cli.diff import diff
from pellucid.cli.distill import distill
from pellucid.cli.edit import edit
from pellucid.cli.evaluate import evaluate
from pellucid.cli.export import export
from pellucid.cli.fit import fit
from pellucid.cli.inspect import inspect
from pellucid.cli.predict import predict
from pellucid.cli.ratios import ratios
from pellucid.cli.refit import refit
from pellucid.cli.replay import replay
from pellucid.cli.report import report
from pellucid.cli.screen import screen
from pellucid.cli.show import show
from pellucid.cli.simplify import simplify
from pellucid.cli.terminal import note
from pellucid.cli.validate import validate
from pellucid.runtime.errors import PellucidError
from pellucid.runtime.version import __version__

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # the statuses that shells give to these signals

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    screen,
    fit,
    compare,
    validate,
    replay,
    distill,
    show,
    ratios,
    predict,
    counterfactuals,
    inspect,
    evaluate,
    report,
    edit,
    refit,
    simplify,
    combine,
    diff,
    export,
)
for _command in _COMMANDS:
    # Without `short_help`, the list of commands cuts each line short.
    app.command(short_help=(_command.__doc__ or "").partition("\n")[0])(_command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Turn a table into a model that you can read, and score with exactly that model.

    A mistake gets one line on standard error, and a non-zero exit status. Progress and warnings go
    there too. Files are written whole or not at all, and never over an input.
    """
    if version or context.invoked_subcommand is None:
        print(f"pellucid {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    atexit.register(gc.freeze)  # or Python ends by searching all that it imported for garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        status = app(prog_name="pellucid", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", 2)
    except PellucidError as error:
        _fail(str(error))
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_PIPE_CLOSED)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("There is not enough memory for this table.")
    if status == _INTERRUPTED:
        _fail("Interrupted.", _INTERRUPTED)
    sys.exit(status)


def _fail(message: str, status: int = 1) -> NoReturn:
    note(f"Error: {message}")
    sys.exit(status)

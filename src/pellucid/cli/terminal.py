"""What the commands say: lines of results, and on standard error notes and progress."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pellucid.render.text.layout import visible
from pellucid.runtime.progress import ProgressLines, listening, progress_text

if TYPE_CHECKING:
    from pellucid.model import Model


def say(*lines: str) -> None:
    print("\n".join(map(visible, lines)), flush=True)


def note(message: str) -> None:
    print(visible(message), file=sys.stderr)


def print_result(model: "Model", out: Path) -> None:
    from pellucid.render.text.summary import is_abridged

    path = shlex.quote(str(out))
    hint = f" To see all of it: pellucid show {path} --all" * is_abridged(model._fitted)
    say(f"Saved {path}.{hint}")
    print(f"\n{model}")


@contextmanager
def showing_progress(first: str) -> Iterator[None]:
    """A spinner on a terminal, and an occasional line in a log."""
    if not sys.stderr.isatty():
        with listening(ProgressLines(sys.stderr, every_stage=False)):
            yield
        return
    from rich.console import Console

    with (
        Console(stderr=True).status(first) as status,
        listening(lambda stage, detail: status.update(progress_text(stage, detail))),
    ):
        yield

"""Results go to standard output; notes and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

from cyclopts import Parameter

from deciban.views import Viewable, strict_json

UNTRUSTED = 3  # the exit status of an answer that failed its diagnostics

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]


def note(message: str) -> None:
    print(message, file=sys.stderr)


@cache
def note_compiling() -> None:
    note("Compiling for this machine. This takes some seconds, the first time only.")


def print_json(data: Any) -> None:
    print(json.dumps(strict_json(data), ensure_ascii=False))


def show(result: Viewable, as_json: bool = False) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        from deciban.views.terminal import print_blocks

        print_blocks(result.view())


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Callable[[str, float], None]]:
    """Yield a callback for (stage, share done) that draws a bar, if standard error is a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)

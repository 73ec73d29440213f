"""The spam filter's commands, which follow the mail tools' exit statuses."""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Parameter

from deciban.cli.app import build_app
from deciban.cli.output import JsonFlag, note, note_compiling, print_json, progress_bar, show
from deciban.compiled import compile_listeners
from deciban.errors import DecibanError

if TYPE_CHECKING:
    from deciban.mail import Changes, SpamFilter

STATUSES = {"spam": 0, "ham": 1, "unsure": 2}
FAILED = 3
TRY_AGAIN = 75  # EX_TEMPFAIL: the mail server queues the message again

app = App(
    name="mail",
    help="Filter spam, learning from your own folders.\n\nFor example: deciban mail check message.eml",
    version_flags=(),
)

_MAIL = "messages, mboxes (gzip too), Maildirs or folders; - is standard input."
Store = Annotated[
    str | None,
    Parameter(
        help="The store's folder; by default ~/.local/share/deciban/mail.", env_var="DECIBAN_MAIL_STORE"
    ),
]
Mail = Annotated[str, Parameter(help=f"Single {_MAIL}")]
Spam = Annotated[list[str] | None, Parameter(help=f"Spam: {_MAIL}", consume_multiple=True)]
Ham = Annotated[list[str] | None, Parameter(help=f"Good mail: {_MAIL}", consume_multiple=True)]
SpamAbove = Annotated[str | None, Parameter(help="The probability from which it is spam; by default 99%.")]
HamBelow = Annotated[str | None, Parameter(help="The probability below which it is ham; by default 20%.")]


def _open(store: str | None, spam_above: str | None = None, ham_below: str | None = None) -> "SpamFilter":
    from deciban.mail import SpamFilter, Thresholds

    if spam_above is None and ham_below is None:
        return SpamFilter(store)
    from deciban.belief import as_probability

    spam = Thresholds.spam if spam_above is None else float(as_probability(spam_above, "--spam-above"))
    ham = min(spam, Thresholds.ham) if ham_below is None else float(as_probability(ham_below, "--ham-below"))
    return SpamFilter(store, Thresholds(spam, ham))


def _note_if_absent(mail: "SpamFilter") -> None:
    """A mistyped folder would otherwise pass for a store that has yet to learn."""
    if not mail.store.exists():
        note(f"There is no store in {mail.store}. Make it with `deciban mail learn`, or check --store.")


def _or_piped(paths: Sequence[str] | None) -> Sequence[str]:
    if paths is None or paths:
        return paths or ()
    if sys.stdin.isatty():
        raise DecibanError("There is no mail to read. Name a file or a folder, or pipe a message in.")
    return ["-"]


def _report(changes: "Changes", as_json: bool) -> None:
    if as_json:
        print_json(changes.to_dict())
    else:
        print(*changes.lines(), sep="\n")


@app.command(sort_key=0)
def learn(*, spam: Spam = None, ham: Ham = None, store: Store = None, json: JsonFlag = False) -> None:
    """Learn messages, or correct their labels. A message counts once, however often it is learnt.

    For example: deciban mail learn --spam ~/Maildir/.Junk --ham inbox.mbox
    """
    if spam is None and ham is None:
        raise DecibanError("There is nothing to learn. Give --spam, --ham or both.")
    spams, hams = _or_piped(spam), _or_piped(ham)
    if "-" in spams and "-" in hams:
        raise DecibanError("Standard input cannot be both spam and ham. Name a file for one of them.")
    with progress_bar() as progress:
        changes = _open(store).learn(spam=spams, ham=hams, progress=progress)
    _report(changes, json)


@app.command(sort_key=1)
def check(
    *mail: Mail,
    explain: Annotated[bool, Parameter(help="Show the words behind each verdict.")] = False,
    spam_above: SpamAbove = None,
    ham_below: HamBelow = None,
    store: Store = None,
    json: JsonFlag = False,
) -> int:
    """Say whether each message is spam, ham or unsure, with the probability of spam.

    The exit status is 0 for spam, 1 for ham, 2 for unsure or for mixed verdicts, and 3 for any failure.

    For example: deciban mail check --explain message.eml
    """
    statuses: set[int] = set()
    spam_filter = _open(store, spam_above, ham_below)
    for verdict in spam_filter.check_all(_or_piped(mail), explain=explain):
        if json or explain:
            print(end="\n" if statuses and not json else "")
            show(verdict, json)
        else:
            print(verdict.line())
        statuses.add(STATUSES[verdict.verdict])
    _note_if_absent(spam_filter)
    if not statuses:
        note("There was no message to check.")
    return statuses.pop() if len(statuses) == 1 else STATUSES["unsure"]


@app.command(name="filter", sort_key=2)
def filter_(*, spam_above: SpamAbove = None, ham_below: HamBelow = None, store: Store = None) -> None:
    """Copy a message from standard input to standard output, with the verdict in an X-Deciban header.

    The exit status is 0, or 75 for any failure, so that the mail server tries again later.

    For example: deciban mail filter < message.eml
    """
    mail, output = _open(store, spam_above, ham_below), sys.stdout.buffer
    _note_if_absent(mail)
    if isinstance(output, io.RawIOBase):  # under PYTHONUNBUFFERED, where a write may stop short in silence
        output = open(output.fileno(), "wb", closefd=False)  # noqa: SIM115
    mail.filter(sys.stdin.buffer, output)


@app.command(sort_key=3)
def forget(*mail: Mail, store: Store = None, json: JsonFlag = False) -> None:
    """Undo the learning of messages.

    For example: deciban mail forget message.eml
    """
    _report(_open(store).forget(_or_piped(mail)), json)


@app.command(sort_key=4)
def sync(*, spam: Spam = None, ham: Ham = None, store: Store = None, json: JsonFlag = False) -> None:
    """Follow your folders: learn what came, correct what moved, and forget what left.

    Name all the folders every time.

    For example: deciban mail sync --spam ~/Maildir/.Junk --ham ~/Maildir ~/Maildir/.Archive
    """
    if not (spam and ham):
        raise DecibanError("Sync needs all your folders. Name them after both --spam and --ham.")
    with progress_bar() as progress:
        changes = _open(store).sync(spam=spam, ham=ham, progress=progress)
    _report(changes, json)


@app.command(sort_key=5)
def status(*, store: Store = None, json: JsonFlag = False) -> None:
    """Show what the store holds.

    For example: deciban mail status
    """
    show(_open(store).status(), json)


def _wait_for_pipes() -> None:
    """On a pipe that its maker left non-blocking, a pause would be taken for the end of the message."""
    for stream in filter(None, (sys.stdin, sys.stdout)):
        with suppress(io.UnsupportedOperation):
            os.set_blocking(stream.fileno(), True)


def _dispatch(arguments: Sequence[str]) -> int:
    if not arguments:  # help would exit with 0, which a script takes for spam
        raise DecibanError("Give a command: learn, check, filter, forget, sync or status. See --help.")
    _wait_for_pipes()
    outcome: int = build_app("mail")(["mail", *arguments], exit_on_error=False, print_error=False)
    sys.stdout.flush()
    return outcome


def _start_lightly() -> None:
    """A process for each message should not pay for idle BLAS threads, or for sweeping its imports."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def run(arguments: Sequence[str]) -> int:
    """Run what follows `deciban mail`. No failure may pass for a verdict, or make a server bounce mail."""
    if "numpy" not in sys.modules:
        _start_lightly()
    compile_listeners.append(note_compiling)
    try:
        return _dispatch(arguments)
    except BaseException as error:
        with suppress(OSError):
            _complain(error)
        _discard_unwritten_output()
        command = next((word for word in arguments if word in app), None)  # even after a misplaced option
        return TRY_AGAIN if command == "filter" else FAILED
    finally:
        compile_listeners.remove(note_compiling)


def _complain(error: BaseException) -> None:
    if isinstance(error, DecibanError | CycloptsError):
        note(f"Error: {error}")
    elif isinstance(error, OSError):
        if not isinstance(error, BrokenPipeError):
            note(f"Error: {error.strerror or error}.")
    elif not isinstance(error, KeyboardInterrupt | SystemExit):  # rich exits when its pipe is closed
        traceback.print_exception(error)


def _discard_unwritten_output() -> None:
    """Python flushes once more as it exits, and a second failure would replace our status with its own."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

"""The commands, and what a failure of any of them looks like."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group, Parameter, UnknownOptionError, UnusedCliTokensError

import deciban
from deciban.cli.output import note, note_compiling
from deciban.compiled import compile_listeners
from deciban.errors import INTERRUPTED, DecibanError

BAD_INPUT = 2
PIPE_CLOSED = 141

# Each group's commands: name → (where it lives under deciban.cli, its line in the help).
# A command's module is imported only when it is run.
_COMMANDS = {
    "Classify text and tables": {
        "train": ("learn:train", "Learn a classifier from labelled rows."),
        "predict": ("apply:predict", "Classify new rows."),
        "explain": ("apply:explain", "Show what each word or cell weighed in an answer."),
        "inspect": ("apply:inspect", "Show a model's classes and their strongest evidence."),
        "evaluate": ("evaluate:evaluate", "Measure how good a classifier is."),
        "update": ("learn:update", "Add labelled rows to a model."),
        "forget": ("learn:forget", "Take learnt rows out of a model."),
        "merge": ("learn:merge", "Sum several models into one."),
        "calibrate": ("learn:calibrate", "Refit a model's weights on labelled rows."),
    },
    "Calculate": {
        "rule": ("calculate:rule", "Apply Bayes' rule, and show the working."),
        "screen": ("calculate:screen", "Say what a test result means."),
        "rate": ("calculate:rate", "Learn a rate from counts, or compare two."),
    },
    "Put to work": {
        "mail": ("mail:app", "Filter spam, learning from your own folders."),
        "serve": ("serve:serve", "Serve a classifier or a network, with a page to explore it."),
    },
    "Model": {
        "network": ("network:app", "Query and work with Bayesian networks."),
        "infer": ("infer:infer", "Fit a probabilistic program, and check the answer."),
    },
    "Set up": {
        "completion": ("completion:completion", "Print a script for shell completion."),
    },
}


def build_app(running: str = "") -> App:
    """The command that is `running` shows its whole docstring as help; the others need only their line."""
    app = App(
        name="deciban",
        help="Turn evidence into probabilities that you can act on.\n\n"
        "For example: deciban train tickets.csv --label team -o tickets.deciban",
        help_format="plaintext",
        version=deciban.__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_int_as_exit_code_else_zero",
        suppress_keyboard_interrupt=False,
    )
    for title, commands in _COMMANDS.items():
        group = Group.create_ordered(title)
        for order, (name, (home, summary)) in enumerate(commands.items()):
            line = {} if name == running else {"help": summary}
            app.command(f"deciban.cli.{home}", name=name, group=group, sort_key=order, **line)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    if list(arguments[:1]) == ["mail"]:  # mail tools have exit statuses of their own
        from deciban.cli import mail

        return mail.run(arguments[1:])
    compile_listeners.append(note_compiling)
    try:
        app = build_app(arguments[0] if arguments else "")
        status: int = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status
    except UnusedCliTokensError as error:
        note(f"Error: {error} Put a value with spaces in quotes, like '1 in 500'.")
    except UnknownOptionError as error:
        has_rows = "--json" in arguments and {"predict", "sample"} & set(arguments[:2])
        note(
            "Error: This command writes rows. For JSON, give -o FILE.jsonl."
            if has_rows
            else f"Error: {error}"
        )
    except (DecibanError, CycloptsError) as error:
        note(f"Error: {error}")
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        note(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        compile_listeners.remove(note_compiling)
    return BAD_INPUT


def run_process() -> int:
    """`run`, with the settings of a process that does nothing else."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # whatever the locale, as in files
    # Importing Numba makes many objects and no garbage. Searching them, then and at exit, costs 0.3 s.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError:  # which was reported already, and which Python would meet once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status

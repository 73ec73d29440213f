"""The program's entry. It imports the commands late, so that even an early Ctrl-C leaves no traceback."""

import os
import sys
from typing import NoReturn

from deciban.errors import INTERRUPTED


def main() -> NoReturn:
    try:
        from deciban.cli.app import run_process

        status = run_process()
    except KeyboardInterrupt:
        status = INTERRUPTED
    if status == INTERRUPTED:
        os._exit(status)  # files are tidied by now, and an ordinary exit would wait for busy threads
    sys.exit(status)


if __name__ == "__main__":
    main()

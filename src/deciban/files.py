"""Writing a file whole or not at all, and one writer at a time."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deciban.errors import DecibanError

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(destination: StrPath) -> Iterator[Path]:
    """Yield a scratch path beside `destination`, which replaces it once the block succeeds."""
    if Path(destination).is_char_device() or Path(destination).is_fifo():
        yield Path(destination)  # /dev/stdout and its like must not be replaced
        return
    target = Path(destination).resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}.partial{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        if target.is_file():
            shutil.copymode(target, scratch)
        mode = scratch.stat().st_mode
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.chmod(mode)  # some writers replace the file that they are given
        scratch.replace(target)
    except OSError as error:
        raise DecibanError(f"Cannot write {destination}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for other processes that are reading this file in order to replace it."""
    while sys.platform != "win32" and path.is_file():
        import fcntl

        with path.open("rb") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            if os.path.samestat(os.fstat(held.fileno()), path.stat()):  # else it was replaced meanwhile
                yield
                return
    yield

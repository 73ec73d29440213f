"""Parquet, whose columns keep their types."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import polars as pl

from deciban.errors import DecibanError
from deciban.tables import streams
from deciban.tables.names import first_line
from deciban.tables.parquet_pages import has_impossible_page
from deciban.tables.source import SAMPLE_ROWS, Source
from deciban.tables.streams import Stream

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # counted from 1970
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_SMALL_FILE_BYTES = 16 << 20
_SMALL_FILE_CELLS = 2_000_000


@contextmanager
def _panics_unprinted() -> Iterator[None]:
    """Rust prints a panic besides raising it. Hold back standard error, and pass it on if none comes."""
    with ExitStack() as stack:
        real = None
        if sys.__stderr__ and threading.current_thread() is threading.main_thread():
            with suppress(OSError):  # reading must not depend on a writable disk
                held = stack.enter_context(tempfile.TemporaryFile())
                real = stack.enter_context(open(os.dup(2), "wb"))
                os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            if real:
                os.dup2(real.fileno(), 2)
                held.seek(0)
                if b" panicked at " not in (printed := held.read()):
                    real.write(printed)


class Parquet(Source):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.name)
        self._stream = stream  # keeps a spooled copy alive
        self._path = stream.unpacked_path().resolve()
        with self._reading():
            self._scan = pl.scan_parquet(self._path, glob=False, hive_partitioning=False)
            self.columns = self._scan.collect_schema().names()
            if has_impossible_page(self._path):
                raise self._damaged("a page's header makes no sense")
        if not self.columns:
            raise DecibanError(f"{self.name} is empty: it has no columns.")

    def _damaged(self, cause: str) -> DecibanError:
        return DecibanError(
            f"{self.name} is a damaged or cut-off Parquet file ({cause}). Copy or export it again."
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with _panics_unprinted():
                yield
        except pl.exceptions.PanicException as error:
            raise self._damaged("its contents make no sense") from error
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(first_line(error)) from error

    def sample(self) -> pl.DataFrame:
        with self._reading():
            return self._scan.head(SAMPLE_ROWS).collect()

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        batches = self._batches()
        while True:
            with self._reading():  # not while the caller works
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    def _batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        total = self._scan.select(pl.len()).collect().item()
        small = self._path.stat().st_size <= _SMALL_FILE_BYTES
        if total == 0 or (small and total * len(self.columns) <= _SMALL_FILE_CELLS):
            yield self._checked(self._scan.collect(), 0), 1.0
            return
        sample = self.sample()
        step = max(1, int(sample.height * streams.BLOCK_BYTES / max(sample.height, sample.estimated_size())))
        done = 0
        for frame in self._scan.collect_batches(chunk_size=step):
            yield self._checked(frame, done), (done + frame.height) / total
            done += frame.height

    def _checked(self, frame: pl.DataFrame, position: int) -> pl.DataFrame:
        """Databases export "infinity" as a date that no calendar has, and that Polars cannot print."""
        for name, dtype in frame.schema.items():
            if dtype in (pl.Date, pl.Datetime):
                per_day = _TICKS_A_DAY[dtype.time_unit] if isinstance(dtype, pl.Datetime) else 1
                days = frame[name].to_physical() // per_day
                if len(rows := ((days < _FIRST_DAY) | (days > _LAST_DAY)).arg_true()):
                    raise DecibanError(
                        f"The column {name!r} has a date outside the years 1 to 9999 in "
                        f"{self.place(position + rows[0])}. Correct the cell or leave it empty."
                    )
        return frame

"""Parquet, whose columns keep their types."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from deciban.errors import DecibanError
from deciban.tables import streams
from deciban.tables.names import first_line
from deciban.tables.source import SAMPLE_ROWS, Source
from deciban.tables.streams import Stream

_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # counted from 1970
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}
_SMALL_FILE_BYTES = 16 << 20
_SMALL_FILE_CELLS = 2_000_000


class Parquet(Source):
    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.name)
        self._stream = stream  # keeps a spooled copy alive
        self._path = stream.unpacked_path().resolve()
        with self._reading():
            self._scan = pl.scan_parquet(self._path, glob=False, hive_partitioning=False)
            self.columns = self._scan.collect_schema().names()
        if not self.columns:
            raise DecibanError(f"{self.name} is empty: it has no columns.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise DecibanError(
                f"{self.name} is a damaged or cut-off Parquet file ({first_line(error)}). "
                "Copy or export it again."
            ) from error

    def sample(self) -> pl.DataFrame:
        with self._reading():
            return self._scan.head(SAMPLE_ROWS).collect()

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        with self._reading():
            total = self._scan.select(pl.len()).collect().item()
            small = self._path.stat().st_size <= _SMALL_FILE_BYTES
            if total == 0 or (small and total * len(self.columns) <= _SMALL_FILE_CELLS):
                yield self._checked(self._scan.collect(), 0), 1.0
                return
            sample = self.sample()
            step = max(
                1, int(sample.height * streams.BLOCK_BYTES / max(sample.height, sample.estimated_size()))
            )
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

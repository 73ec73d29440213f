"""A folder of text files: one subfolder a class, or no classes at all."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from deciban.errors import DecibanError
from deciban.tables import streams
from deciban.tables.names import counted
from deciban.tables.options import ReadOptions
from deciban.tables.source import Source
from deciban.tables.streams import detect_encoding, is_plain, not_in_encoding

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx"}


class Folder(Source):
    def __init__(self, path: str, options: ReadOptions, labelled: bool) -> None:
        super().__init__(path)
        self._encoding = options.encoding
        self._files = list(_walk(path, "", {os.path.realpath(path)}))
        if not self._files:
            raise DecibanError(f"The folder {path} is empty. Put each class's files in a subfolder of it.")
        classed = [file for file in self._files if os.sep in file]
        self._labelled = labelled and bool(classed)
        self.columns = ["text", "label"] if self._labelled else ["file", "text"]
        if self._labelled and (loose := [file for file in self._files if os.sep not in file]):
            self.notes["loose"] = (
                f"Skipped {counted(len(loose), 'file')} outside the subfolders, such as {loose[0]!r}."
            )
            self._files = classed

    def row_name(self, index: int) -> str:
        return os.path.join(self.name, self._files[index])

    def sample(self) -> pl.DataFrame:
        return self._frame(0, [])

    def batches(self) -> Iterator[tuple[pl.DataFrame, float]]:
        texts: list[str] = []
        size = 0
        for done in range(1, len(self._files) + 1):
            texts.append(self._text(self.row_name(done - 1)))
            size += len(texts[-1])
            if size >= streams.BLOCK_BYTES or done == len(self._files):
                yield self._frame(done - len(texts), texts), done / len(self._files)
                texts, size = [], 0

    def _frame(self, start: int, texts: list[str]) -> pl.DataFrame:
        files = [
            os.fsencode(file).decode(errors="replace") for file in self._files[start : start + len(texts)]
        ]
        cells: dict[str, Sequence[str | None]] = {
            "file": files,
            "text": [text or None for text in texts],
            "label": [file.partition(os.sep)[0] for file in files],
        }
        return pl.DataFrame({name: pl.Series(cells[name], dtype=pl.String) for name in self.columns})

    def _text(self, path: str) -> str:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > streams.MAX_ROW_BYTES:
                raise DecibanError(
                    f"{path} is over {streams.MAX_ROW_BYTES >> 20} MB, too much for a row. Split it."
                )
            data = file.read()
        encoding = self._encoding or ("utf-8" if is_plain(data) else detect_encoding(data, path))
        try:
            return data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise not_in_encoding(path, encoding) from None


def _walk(folder: str, prefix: str, above: set[str]) -> Iterator[str]:
    """The relative paths of the files that people see, in sorted order. Links are followed, but no loop."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_FILES:
            continue
        if not entry.is_dir():
            if entry.is_file() or not Path(entry).exists():  # a broken link is reported when it is read
                yield prefix + entry.name
        elif (real := os.path.realpath(entry)) not in above:
            yield from _walk(entry.path, prefix + entry.name + os.sep, above | {real})

"""The cells of a text table, through Arrow's reader."""

import codecs
import contextlib
import csv
import functools
import itertools
import lzma
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from gpubn.arrays import Bools, Floats
from gpubn.errors import InputError
from gpubn.tables.layout import GROUPED_NUMBER, NUMBER, Layout, is_filler

MISSING_MARKERS = ("", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "?", ".")
WORD = 2.0**900  # the k-th distinct word is stored as k times this, so that one matrix holds numbers and words
_LINE_END = re.compile(rb"\r\n|\r|\n")
_HEAD_BYTES = 2**20


@contextlib.contextmanager
def arrow_threads(n_threads: int) -> Iterator[None]:
    before = pa.cpu_count()
    pa.set_cpu_count(n_threads)
    try:
        yield
    finally:
        pa.set_cpu_count(before)


def read_bytes(path: Path) -> bytes:
    """The file's content, decompressed as its suffix says, and without a byte-order mark."""
    try:
        with lzma.open(path) if path.suffix == ".xz" else pa.input_stream(path) as stream:
            return stream.read().removeprefix(codecs.BOM_UTF8)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except (OSError, EOFError, lzma.LZMAError) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Check that it is a whole file of the kind its name says."
        ) from None


def decode(data: bytes, source: object) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = len(_LINE_END.findall(data, 0, error.start)) + 1
        raise InputError(
            f"{source} is not UTF-8 text (line {line:,}). Save it as CSV or TSV, encoded in UTF-8."
        ) from None


def head_of(data: bytes) -> bytes:
    """The first megabyte or so in whole lines, and at least a few lines."""
    ninth = max((end.end() for end in itertools.islice(_LINE_END.finditer(data), 9)), default=0)
    last = _LINE_END.search(data, max(ninth, _HEAD_BYTES))
    return data[: last.end()] if last else data


def with_tabs(data: bytes) -> bytes:
    """Turn columns that are parted by any white space, as Lemon-Tree and R's print allow, into a plain TSV."""
    lines = [line for line in head_of(data).splitlines()[:50] if line.strip() and not line.startswith(b"#")][1:]
    by_space, by_tab = ({len(line.split(separator)) for line in lines} for separator in (None, b"\t"))
    if len(by_space) != 1 or by_space == by_tab or any(mark in line for line in lines for mark in b',;|"'):
        return data
    if len(by_tab) == 1 and by_tab != {1}:  # tabs part the cells, and the spaces are inside them
        return data
    return b"\n".join(b"\t".join(line.split()) for line in data.splitlines())


def read_columns(data: bytes, layout: Layout, first_line: int, missing: Sequence[str], source: str) -> pa.Table:
    """Everything from a line on. The first column stays text, since labels such as 007 and NA must survive."""
    start, ragged = 0, []
    for _, end in zip(range(first_line), _LINE_END.finditer(data), strict=False):
        start = end.end()
    if len(_LINE_END.findall(data, 0, start)) < first_line or not data[start : start + _HEAD_BYTES].strip():
        raise InputError(f"{source} has a header but no rows of values.")

    def on_wrong_width(row: Any) -> str:
        if is_filler(row.text.split(layout.separator), layout.width):
            return "skip"
        ragged.append((row.text, row.actual_columns))
        return "error"

    names = [str(column) for column in range(layout.width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(start)),
            arrow_csv.ReadOptions(column_names=names, block_size=min(max(2**22, 8192 * layout.width), 2**30)),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=b'"' in data, invalid_row_handler=on_wrong_width
            ),
            arrow_csv.ConvertOptions(
                column_types={names[0]: pa.string()},
                null_values=list(missing),
                true_values=[],
                false_values=[],
                decimal_point=layout.decimal_mark,
            ),
        )
    except pa.ArrowInvalid as error:
        decode(data, source)
        if not ragged:
            raise InputError(f"Cannot read {source} as a table: {error}. Check its quotes and separators.") from None
    text, width = ragged[0]
    found = re.search(
        rb"(?<![^\r\n])" + re.escape(text.encode()[:1000]) + rb"(?![^\r\n])" * (len(text.encode()) <= 1000), data
    )
    line = len(_LINE_END.findall(data, 0, found.start() if found else 0)) + 1
    raise InputError(
        f"{source}: line {line:,} has {width:,} cells, but the header has {layout.width:,}. "
        "Give every line the same number of cells, and quote those that hold the separator."
    )


def clean(text: str) -> str:
    """A cell without padding. Arrow leaves the quotes on a cell that has padding before them."""
    text = text.strip()
    return (
        next(csv.reader([text]))[0] if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2 else text
    )


class Vocabulary:
    """Turns cells into floats: NaN if missing, the number they spell, or a multiple of `WORD`."""

    def __init__(self, missing: Sequence[str], decimal_mark: str) -> None:
        self._missing = frozenset(missing)
        self._to_point = str.maketrans({",": ".", ".": ",", "−": "-"} if decimal_mark == "," else {"−": "-"})
        self._numbers: dict[str, int] = {}

    def value(self, cell: object) -> float:
        text = unicodedata.normalize("NFKC", clean(str(cell)))
        if cell is None or text in self._missing:
            return np.nan
        if NUMBER.fullmatch(number := text.translate(self._to_point)):
            return float(number)
        if GROUPED_NUMBER.fullmatch(number):
            return float(re.sub("[, ]", "", number))
        return WORD * self._numbers.setdefault(text, len(self._numbers) + 1)

    @functools.cached_property
    def _words(self) -> list[str]:
        return list(self._numbers)

    def word(self, value: float) -> str:
        """Only once all cells have been read."""
        return self._words[int(value / WORD) - 1]

    def matrix(self, table: pa.Table, source: str) -> Floats:
        """Shape (columns, rows)."""
        values = np.empty(table.shape[::-1])
        is_number = [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in table.schema.types]
        numeric, row = np.flatnonzero(is_number).tolist(), 0
        # A tensor, unlike `to_numpy`, does not import pandas, which would double a small job's time.
        for batch in table.select(numeric).to_batches() if numeric else ():
            if len(batch):
                values[numeric, row : row + len(batch)] = np.asarray(
                    batch.to_tensor(null_to_nan=True, row_major=False)
                ).T
            row += len(batch)
        for column in np.flatnonzero(np.logical_not(is_number)).tolist():
            cells = table.column(column)
            if pa.types.is_binary(cells.type):
                raise InputError(f"{source} is not UTF-8 text (column {column + 1:,}). Save it encoded in UTF-8.")
            encoded = (
                cells.cast(getattr(cells.type, "value_type", cells.type))
                .combine_chunks()
                .dictionary_encode(null_encoding="encode")
            )
            meanings = np.array([*map(self.value, encoded.dictionary.to_pylist())])
            values[column] = meanings[np.asarray(np.from_dlpack(encoded.indices), np.int32)]
        return values


def is_word(values: Floats) -> Bools:
    return (values >= WORD) & (values < np.inf)

"""The columns of a CSV, TSV, JSON Lines or Parquet file, as numbers."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import numpy as np

from playmill._episode.controls import names_control
from playmill._errors import PlaymillError
from playmill._formats.meta import Mapped, plain_name
from playmill._formats.numbers import decimal_mark, to_numbers

MAX_COLUMNS = 1024
MAX_LINE = 1 << 20
MAX_VALUES = 200_000_000  # a day of 60 rows a second, in 38 columns
_MAX_UNPACKED = 1 << 30
HEADER_WITHIN = 100  # lines
_CHUNK = 20_000  # rows held as text at once
_LETTER = re.compile(r"[^\W\d_]")
SHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")  # such as #REF!, which is no comment

_Chunk = tuple[Sequence[int], dict[str, Sequence[Any]]]  # line numbers, and cells by the file's own names


@dataclass
class Cells:
    """Columns under our names and in our units. An empty cell is NaN."""

    lines: np.ndarray  # each row's line in the file
    columns: dict[str, np.ndarray]
    labels: list[str] = field(default_factory=list)  # an event log's `control` column holds indexes into this
    text: dict[str, tuple[int, str]] = field(default_factory=dict)  # by column, the first line that is no number


def read_cells(path: Path, mapping: dict[str, Mapped]) -> Cells:
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with path.open("rb") as binary:
            return _collect(_parquet(binary), mapping, mark=".")
    with open_text(path) as file:
        if suffix == ".jsonl":
            return _collect(_foreseen(_json_lines(file), path), mapping, mark=".")
        separator, chunks = _delimited(file, mapping)
        return _collect(_foreseen(chunks, path), mapping, mark="." if separator == "," else None)


def _foreseen(chunks: Iterator[_Chunk], path: Path) -> Iterator[_Chunk]:
    """Short lines below many names make a huge table of a small file. Counting them refuses it before it is built."""
    most_lines, counted, names = path.stat().st_size // 2, False, set[str]()
    for numbers, columns in chunks:
        names.update(columns)
        if most_lines * len(names) > MAX_VALUES and not counted:
            with path.open("rb") as file:
                most_lines, counted = sum(part.count(b"\n") for part in iter(partial(file.read, MAX_LINE), b"")), True
        check_size(most_lines * len(names), len(names))
        yield numbers, columns


def cells_of(columns: dict[str, Sequence[Any]], mapping: dict[str, Mapped]) -> Cells:
    """Columns that are in memory already."""
    rows = len(next(iter(columns.values())))
    return _collect(iter([(range(1, rows + 1), columns)]), mapping, mark=".")


def check_size(values: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise PlaymillError(f"has more than the limit of {MAX_COLUMNS} columns. Remove some.")
    if values > MAX_VALUES:
        raise PlaymillError(f"has more than the limit of {MAX_VALUES:,} values. Split it, or remove columns.")


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


@contextmanager
def open_parquet(file: BinaryIO) -> Iterator[Any]:
    """A `ParquetFile` that is within the limits, though a few kilobytes of the format can unpack to terabytes."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        about = pq.read_metadata(file)
        check_size(about.num_rows * about.num_columns, about.num_columns)
        parts = [about.row_group(g).column(c) for g in range(about.num_row_groups) for c in range(about.num_columns)]
        check_size(sum(part.num_values for part in parts), 0)
        leaves = [about.schema.column(column) for column in range(about.num_columns)]
        widest = max((leaf.length for leaf in leaves if leaf.physical_type == "FIXED_LEN_BYTE_ARRAY"), default=0)
        if max(sum(part.total_uncompressed_size for part in parts), widest * _CHUNK) > _MAX_UNPACKED:
            raise PlaymillError("unpacks to more than the limit of 1 GB. Split it, or remove columns.")
        # As a dictionary, text that repeats is held once.
        texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        yield pq.ParquetFile(file, metadata=about, read_dictionary=texts)
    except (pa.ArrowException, UnicodeDecodeError, OSError) as error:
        cause = str(error).strip()[:200]
        raise PlaymillError(f"is not a complete Parquet file ({cause}). Copy or export it again.") from None


def _ours(name: str, mapping: dict[str, Mapped]) -> Mapped:
    return mapping.get(plain_name(name), Mapped(plain_name(name)))


def text_lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise PlaymillError(f"line {number} is longer than the limit of 1 MB. Write one row to a line.")
        yield line


def _delimited(file: TextIO, mapping: dict[str, Mapped]) -> tuple[str, Iterator[_Chunk]]:
    """The header is the row that names a clock and the most controls, which also settles the separator."""
    lines = text_lines(file)
    head = list(islice(lines, HEADER_WITHIN))
    best, found = 0, None
    for number, line in enumerate(head):
        for separator in ",;\t| " if _LETTER.search(line) else "":
            names = [_ours(cell.strip("\"' \r\n#"), mapping).name for cell in line.split(separator, MAX_COLUMNS)]
            if "frame" in names or "time" in names:
                score = 1 + 2 * sum(name in ("control", "value") or names_control(name) for name in set(names))
                score = score + (len(names) > 1) if separator != " " else score - 2
                best, found = max((best, found), (score, (number, separator)), key=lambda pair: pair[0])
    if found is None:
        raise PlaymillError(
            f"has no header with a `frame` or `time` column in its first {HEADER_WITHIN} lines. Save it as UTF-8 "
            'text with such a header, or map its own names under "columns" in playmill.json.'
        )
    number, separator = found
    rest = chain([head[number].lstrip("# ")], head[number + 1 :], lines)
    return separator, _rows(csv.reader(rest, delimiter=separator, skipinitialspace=True), number)


def _rows(reader: Any, above: int) -> Iterator[_Chunk]:
    try:
        header = next(reader)
        names = [name.strip("' ") for name in header]
        width = max(place for place, name in enumerate(names) if name) + 1
        check_size(0, width)
        names = names[:width]
        if twice := [name for name in set(names) if name and names.count(name) > 1]:
            raise PlaymillError(f"has two columns named {twice[0]!r}. Rename or remove one.")
        names = [name or f"column_{place + 1}" for place, name in enumerate(names)]
        yield [], dict.fromkeys(names, ())
        while rows := list(islice(reader, _CHUNK)):
            last = above + reader.line_num
            numbers: Sequence[int] = range(last - len(rows) + 1, last + 1)
            if any(len(row) != width or not row[0][:1].isdigit() for row in rows):
                numbered = zip(numbers, rows, strict=True)
                kept = [(n, _fitted(n, row, width)) for n, row in numbered if _is_data(row, header, n == above + 2)]
                numbers, rows = [number for number, _ in kept], [row for _, row in kept]
            yield numbers, {name: [row[place] for row in rows] for place, name in enumerate(names)}
    except csv.Error as error:
        raise PlaymillError(f"line {above + reader.line_num} is not valid CSV ({error}). Mend the line.") from None


def _is_data(row: list[str], header: list[str], first: bool) -> bool:
    """Not an empty row, a comment, the header again, or a row of units below it."""
    text = "".join(row).strip()
    if not text or row == header or (row[0].startswith("#") and not SHEET_ERROR.fullmatch(row[0])):
        return False
    return not first or bool(re.search(r"[\d#]", text))


def _fitted(number: int, row: list[str], width: int) -> list[str]:
    if "".join(row[width:]).strip():
        raise PlaymillError(
            f"line {number} has {len(row)} cells, and the header has {width}. "
            "Mend the line; decimal commas need a semicolon as the separator."
        )
    return row + [""] * (width - len(row))


def _json_lines(file: TextIO) -> Iterator[_Chunk]:
    numbered = ((number, line) for number, line in enumerate(text_lines(file), 1) if line.strip())
    while chunk := list(islice(numbered, _CHUNK)):
        rows = []
        for number, line in chunk:
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise PlaymillError(f"line {number} is not a JSON object. Mend it: one object to a line, in UTF-8.")
            rows.append(row)
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        check_size(0, len(names))
        yield [number for number, _ in chunk], {name: [row.get(name) for row in rows] for name in names}


def _parquet(binary: BinaryIO) -> Iterator[_Chunk]:
    done = 0
    with open_parquet(binary) as file:
        for batch in file.iter_batches(_CHUNK):
            columns = dict(zip(batch.schema.names, map(_array, batch.columns), strict=True))
            yield range(done + 1, done + len(batch) + 1), columns
            done += len(batch)


def _array(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_temporal(column.type):
        # As plain integers these would silently be read as seconds.
        unit = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}.get(getattr(column.type, "unit", ""), np.nan)
        return column.cast(pa.int64()).to_numpy(zero_copy_only=False) / unit
    if pa.types.is_dictionary(column.type):
        return np.array([*column.dictionary.to_pylist(), None], object)[column.indices.fill_null(-1).to_numpy()]
    if pa.types.is_nested(column.type):
        return [str(column.type)] * len(column)  # no number, whatever it holds
    return column.to_numpy(zero_copy_only=False)


def _collect(chunks: Iterator[_Chunk], mapping: dict[str, Mapped], mark: str | None) -> Cells:
    """`mark` is the decimal mark, or None if the numbers must show it."""
    lines: list[np.ndarray] = []
    parts: dict[str, dict[int, np.ndarray]] = {}
    labels: dict[Any, int] = {}
    text: dict[str, tuple[int, str]] = {}
    rows = 0
    for numbers, columns in chunks:
        mark = mark or decimal_mark(columns.values())
        for theirs, cells in columns.items():
            name, scale, offset = _ours(theirs, mapping)
            if len(lines) in parts.setdefault(name, {}):
                raise PlaymillError(f"has two columns that both mean {name!r}. Rename or remove one.")
            check_size((rows + len(numbers)) * len(parts), len(parts))
            if name == "control":
                values = np.array([labels.setdefault(str(cell or ""), len(labels)) for cell in cells], np.float32)
            else:
                values, wrong = to_numbers(cells, mark)
                if wrong is not None:
                    text.setdefault(name, (numbers[wrong], str(cells[wrong])[:40]))
            parts[name][len(lines)] = values * scale + offset
        lines.append(np.array(numbers, np.uint32))
        rows += len(numbers)
    joined = {}
    for name in list(parts):
        have = parts.pop(name)
        joined[name] = np.concatenate(
            [have.pop(i) if i in have else np.full(len(part), np.nan) for i, part in enumerate(lines)]
        )
    return Cells(np.concatenate(lines or [np.zeros(0, np.int64)]), joined, list(labels), text)

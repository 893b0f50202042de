"""Many lines of an OWL Control log at once. With a fast mouse, nearly all of them are its moves."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from playmill._formats.owl.events import LATEST_SECONDS, Moves

# The recorder writes `TIME,MOUSE_MOVE,"[DX,DY]"`. Split at every comma, these are the cells after the time.
_CELLS = ("kind", "dx", "dy")
_DX = re.compile(r'"\[(-?\d{1,5})')
_DY = re.compile(r'(-?\d{1,5})\]"')


class SplitBlock(NamedTuple):
    moves: Moves
    other_lines: dict[int, str]  # by their place in the block, from 1. They are still to be read
    lines: int


def split_block(block: str) -> SplitBlock | None:
    """None unless the block is whole lines, and plainly has a time in each that could be a move."""
    import pyarrow as pa
    import pyarrow.csv

    content = block.encode()
    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1
    skipped = []

    def skip(row: Any) -> str:
        skipped.append(row.number - 1)
        return "skip"

    text_type = pa.dictionary(pa.int32(), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=["time", *_CELLS], use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(quote_char=False, ignore_empty_lines=False, invalid_row_handler=skip),
            pyarrow.csv.ConvertOptions(
                column_types={"time": pa.float64()} | dict.fromkeys(_CELLS, text_type), null_values=[]
            ),
        )
    except pa.ArrowInvalid:
        return None
    if not block.endswith("\n") or not table.num_rows or table.num_rows + len(skipped) != len(ends):
        return None
    times = np.from_dlpack(table["time"].chunks[0])
    dx = _by_row(table["dx"], partial(_number, _DX))
    dy = _by_row(table["dy"], partial(_number, _DY))
    is_move = _by_row(table["kind"], lambda kind: kind == "MOUSE_MOVE")
    is_move &= ~np.isnan(dx + dy) & (np.abs(times) < LATEST_SECONDS)
    is_other = np.ones(len(ends), bool)
    is_other[np.delete(np.arange(len(ends)), skipped)] = ~is_move
    starts = np.append(0, ends)
    others = {line + 1: content[starts[line] : ends[line]].decode() for line in np.flatnonzero(is_other).tolist()}
    return SplitBlock(Moves(times[is_move], dx[is_move], dy[is_move]), others, len(ends))


def _by_row(column: Any, read: Callable[[str], float]) -> np.ndarray:
    """Of a dictionary-encoded column, each of whose different cells is read once."""
    (cells,) = column.chunks
    values = np.array(list(map(read, cells.dictionary.to_pylist())))
    return values[np.from_dlpack(cells.indices).astype(np.intp)]


def _number(pattern: re.Pattern[str], cell: str) -> float:
    match = pattern.fullmatch(cell)
    return float(int(match[1])) if match else np.nan

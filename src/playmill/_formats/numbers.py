"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

_WORDS = {"true": 1, "yes": 1, "down": 1, "pressed": 1, "on": 1, "false": 0, "no": 0, "up": 0, "released": 0, "off": 0}
_EMPTY = {"", "na", "n/a", "#n/a", "null", "none"}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)")
# A mark that cannot be a thousands separator: after a lone 0, four digits or another mark, or not before three digits.
_SURE_MARK = re.compile(
    r"^[-+]?(?:0|\d{4,}|[\d.,]+[.,]\d{3}(?=,\d{1,2}$|\.\d{1,2}$))([.,])\d+$|^[-+]?\d+([.,])(?:\d\d?|\d{4,})$",
    re.MULTILINE,
)


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """A point or a comma, if any cell shows which of them this file uses for decimals."""
    sure = _SURE_MARK.search("\n".join(map("\n".join, columns)))
    return sure and (sure[1] or sure[2])


def to_numbers(cells: Sequence[Any], mark: str | None) -> tuple[np.ndarray, int | None]:
    """The cells as numbers, NaN where empty or wrong, and the place of the first wrong one."""
    try:
        values = np.array(cells, float)
        if mark != "," and values.ndim == 1 and not np.isinf(values).any():
            return values, None
    except (TypeError, ValueError, OverflowError):
        pass
    texts = [str(cell) for cell in cells]
    meanings = {text: _number(text, mark) for text in set(texts)}
    wrong = next((place for place, text in enumerate(texts) if meanings[text] is None), None)
    return np.array([meanings[text] for text in texts], float), wrong


def _number(text: str, mark: str | None) -> float | None:
    """With no mark to go by, 1,200 could be either of two numbers, and so is none."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in _EMPTY:
        return np.nan
    if text in _WORDS:
        return _WORDS[text]
    if clock := _CLOCK.fullmatch(text):
        return float(clock[1] or 0) * 3600 + float(clock[2]) * 60 + float(clock[3].replace(",", "."))
    groups = {".": ", '", ",": ". '", None: " '"}[mark]
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{groups}]\d{{3}})+([.,]\d*)?", text):
        text = re.sub(f"[{groups}]", "", text)
    try:
        number = float(text.replace(",", ".") if mark == "," else text)
    except ValueError:
        return None
    return None if np.isinf(number) else number

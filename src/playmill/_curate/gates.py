"""Gates: thresholds that a selection must meet, or `curate` writes nothing."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playmill._curate import sql
from playmill._curate.columns import Columns

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le, ">=": operator.ge, "!=": operator.ne, "<>": operator.ne, "==": operator.eq, "=": operator.eq,
    "<": operator.lt, ">": operator.gt,
}  # fmt: skip
_GATE = re.compile(rf"(.+?)({'|'.join(_COMPARISONS)})\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)", re.DOTALL)
_FORM = 'needs one value, a comparison and a number, such as "avg(idle_share) < 0.2" or "hours >= 10"'


class Totals(NamedTuple):
    """What a gate can name besides aggregates of the kept windows."""

    hours: float = 0
    test_hours: float = 0
    faults: int = 0
    faulty_share: float = 0
    unmet: int = 0


@dataclass(frozen=True)
class Gate:
    require: str
    value: float | None  # None if it could not be measured, which fails
    passed: bool

    def __str__(self) -> str:
        reached = "it could not be measured" if self.value is None else f"it is {self.value:,.6g}"
        return f"The gate `{self.require}` {'passed' if self.passed else 'failed'}: {reached}."


def check_gate(text: str) -> str:
    _parse(text)
    return text


def judge(text: str, columns: Columns, kept: np.ndarray, totals: Totals) -> Gate:
    """Raises ValueError for a wrong gate."""
    expression, compare, threshold = _parse(text)
    result = columns.aggregate(expression, kept, totals._asdict())
    if not sql.is_number(result.type):  # as the first half of `a > 1 and b > 2` is not
        raise ValueError(f"{_FORM}, not {text!r}")
    if not result.is_valid or not np.isfinite(value := float(result.as_py())):
        return Gate(text, None, False)
    # Features are float32, in which 0.1 is a little more than 0.1.
    value = value if value.is_integer() else float(f"{value:.7g}")
    return Gate(text, value, compare(value, threshold))


def _parse(text: str) -> tuple[str, Callable[[float, float], bool], float]:
    if not (match := _GATE.fullmatch(text)):
        raise ValueError(f"{_FORM}, not {text!r}")
    return match[1].strip(), _COMPARISONS[match[2]], float(match[3]) / (100 if match[4] else 1)

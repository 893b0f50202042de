"""Line charts and rows of intervals, in the units of their SVG pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playmill._report import words

_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 292, 10, 170
Point = tuple[float, float | None] | tuple[float, float | None, Sequence[float] | None]  # x, y, and y's interval


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[list[tuple[float, float, float, str]]]  # x, y, the value, and the path of its interval
    ticks: list[tuple[float, str]]
    levels: list[tuple[float, str]]
    dots: bool


def chart(
    title: str, lines: Sequence[Sequence[Point]], ticks: dict[float, str], shares: bool = True, dots: bool = True
) -> Chart:
    """Shares run from 0 to 1, and anything else over its own range."""
    values = [point[1] for line in lines for point in line if point[1] is not None]
    levels = [0, 0.25, 0.5, 0.75, 1] if shares else _levels(min(values, default=0), max(values, default=1))

    def across(x: float) -> float:
        return round(float(np.interp(x, (min(ticks), max(ticks)), (_LEFT, _RIGHT))), 1)

    def up(y: float) -> float:
        return round(float(np.interp(y, (levels[0], levels[-1]), (_BOTTOM, _TOP))), 1)

    def spot(x: float, y: float, ends: Sequence[float] | None = None) -> tuple[float, float, float, str]:
        return across(x), up(y), y, f"M{across(x)},{up(ends[0])}V{up(ends[1])}" if ends else ""

    drawn = [[spot(own[0], own[1], *own[2:]) for own in line if own[1] is not None] for line in lines]
    return Chart(
        title, drawn, [(across(x), own) for x, own in ticks.items()], [(up(y), words.figure(y)) for y in levels], dots
    )


def _levels(low: float, high: float) -> list[float]:
    span = (high - low) or abs(high) or 1
    unit = 10 ** math.floor(math.log10(span / 4))
    step = next(unit * own for own in (1, 2, 5, 10) if unit * own >= span / 4)
    return [step * own for own in range(math.floor(low / step), math.floor(high / step) + 2)]


def forest(
    rows: Sequence[tuple[str, float | None, Sequence[float] | None]],
) -> list[tuple]:
    """Each row's name, its figure in words, and the places from 0 to 100 of its interval's ends and of its value."""
    known = [(name, value, ends or (value, value), bool(ends)) for name, value, ends in rows if value is not None]
    low, high = min((own[2][0] for own in known), default=0), max((own[2][1] for own in known), default=1)
    return [
        (
            name,
            words.estimate(value, ends if wide else None),
            *np.interp([*ends, value], (low, high + 1e-9), (2, 98)).round(1).tolist(),
        )
        for name, value, ends, wide in known
    ]

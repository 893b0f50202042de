"""What the page draws of an adaptation curve."""

from typing import Any

import numpy as np

from playmill._audit.findings import duration
from playmill._idm.results import Adaptation
from playmill._idm.tables import curve_figures, curve_rows, score_rows

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 292, 10, 170  # of a plot, in the units of its picture


def adaptation_content(result: Adaptation) -> dict[str, Any]:
    """The amounts are evenly spaced, and each figure runs from 0 to 1."""
    amounts = sorted({point["seconds"] for point in result.points})
    across = dict(zip(amounts, np.linspace(_LEFT, _RIGHT, len(amounts)).round(1).tolist(), strict=True))
    plots: dict[str, list[list[tuple[float, float, float]]]] = {}
    for point in result.points:
        for name, value in curve_figures(point).items():
            if value is not None:
                spot = across[point["seconds"]], round(_BOTTOM + (_TOP - _BOTTOM) * max(value, 0), 1), value
                plots.setdefault(name, [[], []])[point["start"] == "scratch"].append(spot)
    rows = curve_rows(result.points)
    return {
        "result": result,
        "plots": plots,
        "ticks": [(x, duration(seconds).replace(".0", "") if seconds else "none") for seconds, x in across.items()],
        "levels": [(_BOTTOM + (_TOP - _BOTTOM) * value, f"{value:g}") for value in (0, 0.25, 0.5, 0.75, 1)],
        "rows": rows,
        "details": [(row[0], score_rows(point["scores"])) for row, point in zip(rows[1:], result.points, strict=True)],
    }

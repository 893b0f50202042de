"""Inferred inputs against captured ones. docs/idm.md defines each figure. All are made of sums, which add up."""

from collections import Counter
from typing import Any

import numpy as np

from playmill._episode.controls import MOUSE
from playmill._series import runs

MOVEMENT = ("moves left", "moves right", "moves back", "moves forward")
RARE = 0.01  # a key that is down in a smaller share of the frames is left out of the mean F1
_BIN = 0.05  # seconds, as in D2E's evaluate.py
_BUTTONS = ("mouse_left", "mouse_right", "mouse_middle")

Sums = Counter[tuple[str, str]]  # by control or kind of control, and what is summed
_Columns = dict[str, np.ndarray]


def sums_of(truth: _Columns, guess: _Columns, keys: set[str], times: np.ndarray, counted: np.ndarray) -> Sums:
    """`guess` has all of `truth`'s controls. Those that are not `keys` are axes."""
    sums: dict[tuple[str, str], Any] = {("", "frames"): counted.sum()}
    for name, values in truth.items():
        real, said = values[counted].astype(float), guess[name][counted].astype(float)
        if name in keys:
            own = {"frames": len(real), "down": real.sum(), "said": said.sum(), "both": real @ said}
            own |= _events(values, guess[name], counted)
        else:
            own = _moments(real, said)
        sums |= {(name, what): value for what, value in own.items()}
    total = Counter({name: float(value) for name, value in sums.items()})
    for start, end in runs(counted):
        own_truth, own_guess = ({name: side[name][start:end] for name in truth} for side in (truth, guess))
        total.update(_d2e(own_truth, own_guess, keys, times[start:end]))
    return total


def _moments(real: np.ndarray, said: np.ndarray) -> dict[str, Any]:
    return {"n": len(real), "x": real.sum(), "y": said.sum(), "xx": real @ real, "yy": said @ said, "xy": real @ said}


def _events(real: np.ndarray, said: np.ndarray, counted: np.ndarray) -> dict[str, int]:
    """A press or release is found if one of its kind is inferred within a frame of it. Each serves only once."""
    steps = [np.diff(own, prepend=own[:1]) * (counted & np.roll(counted, 1)) for own in (real, said)]
    found = 0
    for way in (1, -1):
        free = set(np.flatnonzero(steps[1] == way).tolist())
        for frame in np.flatnonzero(steps[0] == way).tolist():
            if near := free & {frame - 1, frame, frame + 1}:
                free.remove(min(near))
                found += 1
    return {"events": int(np.count_nonzero(steps[0])), "events_said": int(np.count_nonzero(steps[1])), "found": found}


def _d2e(truth: _Columns, guess: _Columns, keys: set[str], times: np.ndarray) -> Sums:
    """Each row's motion, presses and releases are events at its frame's time, in half-open bins from frame 0."""
    bins = (times / _BIN + 1e-6).astype(int)
    bins, sums = bins - bins[0], Counter[tuple[str, str]]()

    def binned(values: np.ndarray) -> np.ndarray:
        return np.bincount(bins, values.astype(float))

    axes = [name for name in MOUSE if name in truth]
    moved = binned(sum((side[name] != 0 for side in (truth, guess) for name in axes), np.zeros(len(bins)))) > 0
    for name in axes:
        real, said = binned(truth[name]), binned(guess[name])
        own = _moments(real[moved], said[moved]) | {"size": np.abs(real).sum(), "size_said": np.abs(said).sum()}
        sums.update({(f"d2e {name}", what): value for what, value in own.items()})
    typed = [name for name in keys & truth.keys() if not name.startswith(("mouse_", "pad_", "action_"))]
    for kind, names in (("keyboard", typed), ("button", [name for name in _BUTTONS if name in truth])):
        busy = np.zeros(bins[-1] + 1, bool)
        for name in names:
            for way in (1, -1):
                real, said = (binned(np.diff(side[name], prepend=side[name][:1]) == way) for side in (truth, guess))
                busy |= (present := real + said > 0)
                sums.update(
                    {(f"d2e {kind}", "pairs"): present.sum(), (f"d2e {kind}", "right"): sum(present & (real == said))}
                )
        sums[f"d2e {kind}", "empty"] += np.sum(~busy) * bool(names)
    return sums


def figures_of(sums: Sums, movers: list[str]) -> dict[str, Any]:
    """`movers` are the keys that move the player. What is undefined is None."""
    keys, axes = ([name for name, what in sums if what == sign and name and " " not in name] for sign in ("down", "n"))
    per_key = {
        name: {
            "share": _ratio(sums[name, "down"], sums[name, "frames"]),
            "f1": _ratio(2 * sums[name, "both"], sums[name, "down"] + sums[name, "said"]),
            "event_f1": _ratio(2 * sums[name, "found"], sums[name, "events"] + sums[name, "events_said"]),
        }
        for name in keys
    }
    common = [name for name in keys if sums[name, "down"] >= RARE * sums[name, "frames"] > 0]

    def total(what: str, names: list[str] = keys) -> float:
        return sum(sums[name, what] for name in names)

    def mean_f1(names: list[str]) -> float | None:
        return _ratio(sum(per_key[name]["f1"] or 0 for name in names), len(names))

    wrong = total("down") + total("said") - 2 * total("both")
    return {
        "key_accuracy": _ratio(total("frames") - wrong, total("frames")),
        "idle_accuracy": _ratio(total("frames") - total("down"), total("frames")),
        "mean_f1": mean_f1(common),
        "movement_f1": mean_f1([name for name in common if name in movers]),
        "event_f1": _ratio(2 * total("found"), total("events") + total("events_said")),
        "mouse_r2": _r2(sums, [name for name in axes if name in MOUSE]),
        "axes_r2": _r2(sums, [name for name in axes if not name.startswith("mouse_")]),
        "keys": per_key,
        "axes": {name: {"r2": _r2(sums, [name]), "pearson": _pearson(sums, name)} for name in axes},
        "d2e": _d2e_figures(sums),
    }


def _d2e_figures(sums: Sums) -> dict[str, float | None]:
    figures: dict[str, float | None] = {}
    for axis, name in zip("xy", MOUSE, strict=True):
        sizes = sorted(sums[f"d2e {name}", what] for what in ("size", "size_said"))
        figures |= {f"pearson_{axis}": _pearson(sums, f"d2e {name}"), f"scale_{axis}": _ratio(sizes[1], sizes[0])}
    for kind in ("keyboard", "button"):
        right, pairs, empty = (sums[f"d2e {kind}", what] for what in ("right", "pairs", "empty"))
        figures[f"{kind}_accuracy"] = _ratio(right, pairs)
        figures[f"{kind}_accuracy_with_empty_bins"] = _ratio(right + empty, pairs + empty)
    return figures


def _spread(sums: Sums, name: str, one: str, other: str) -> float:
    return sums[name, one + other] - sums[name, one] * sums[name, other] / max(sums[name, "n"], 1)


def _r2(sums: Sums, names: list[str]) -> float | None:
    spread = sum(_spread(sums, name, "x", "x") for name in names)
    return _ratio(spread - sum(sums[n, "xx"] + sums[n, "yy"] - 2 * sums[n, "xy"] for n in names), spread)


def _pearson(sums: Sums, name: str) -> float | None:
    return _ratio(
        _spread(sums, name, "x", "y"), max(_spread(sums, name, "x", "x") * _spread(sums, name, "y", "y"), 0) ** 0.5
    )


def _ratio(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole > 1e-9 else None

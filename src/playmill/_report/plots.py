"""What the pages draw of a diagnosis and of a comparison."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from playmill._curate.features import FEATURES
from playmill._diagnose.compare import Comparison
from playmill._diagnose.curves import LENGTHS, RATE, USUAL, Way
from playmill._diagnose.profile import Profile
from playmill._diagnose.result import Diagnosis, response_curves
from playmill._diagnose.routes import Route
from playmill._report import tables

_SECONDS = 1.5  # of each curve
_MAPS, _SIDE = 24, 256
_COLOURS = np.array([(230, 130, 60), (20, 120, 235)])  # blue and orange, as OpenCV orders them
_SHOWN = ("aim_speed", "movement_speed", "input_entropy", "idle_share", "blocked_share", "path_turning", "brightness")


@dataclass(frozen=True)
class Plot:
    """SVG paths on a square of side 100."""

    title: str
    left: str
    right: str
    lines: list[tuple[str, str]]  # a line, and the band around it


def diagnosis_content(diagnosis: Diagnosis) -> dict[str, Any]:
    own = diagnosis._profile
    curves = response_curves(own, own.ways)
    return {
        "result": diagnosis,
        "tables": tables,
        "lengths": LENGTHS,
        "curves": _curve_plots(own.ways, {name: list(by_length.values()) for name, by_length in curves.items()}),
        "histograms": _histograms([own]),
        "maps": _maps([diagnosis._routes]),
    }


def comparison_content(comparison: Comparison) -> dict[str, Any]:
    sides = [response_curves(own, comparison._ways) for own in comparison._profiles]
    return {
        "result": comparison,
        "tables": tables,
        "length": USUAL,
        "curves": _curve_plots(comparison._ways, {name: [side[name][USUAL] for side in sides] for name in sides[0]}),
        "histograms": _histograms(comparison._profiles),
        "maps": _maps(comparison._routes),
    }


def _curve_plots(ways: Mapping[str, Way], curves: Mapping[str, list[dict[str, Any]]]) -> list[Plot]:
    """Controls that move share one scale, so that a weak one looks weak."""
    plots, count = [], round(_SECONDS * RATE)
    strongest = max((max(c["value"]) for name, own in curves.items() if ways[name].moves for c in own), default=0)
    across = np.append(0, np.arange(count) + 0.5) / count
    for name, own in curves.items():
        top = 1.25 * (strongest if ways[name].moves and strongest > 0 else 1)
        lines = []
        for curve in own:
            value, low, high = (np.append(0, curve[key][:count]) / top for key in ("value", "low", "high"))
            lines.append((_line(across, value), _line(np.r_[across, across[::-1]], np.r_[low, high[::-1]])))
        unit = f"{top:.2g} widths a second" if ways[name].moves else "125% of its gain"
        plots.append(Plot(f"`{name}` {ways[name].name}; the top is {unit}", "0", f"{_SECONDS} s", lines))
    return plots


def _histograms(profiles: Sequence[Profile]) -> list[Plot]:
    plots, bins = [], 20
    for name in _SHOWN:
        sides = [values[~np.isnan(values)] for own in profiles for values in [own.features.get(name, np.zeros(0))]]
        if all(map(len, sides)):
            top = float(np.quantile(np.concatenate(sides), 0.99)) or 1
            shares = np.array([np.histogram(x.clip(0, top), bins, (0, top))[0] / len(x) for x in sides])
            across = np.repeat(np.arange(bins + 1), 2) / bins
            steps = [_line(across, np.r_[0, np.repeat(own, 2), 0] / shares.max() / 1.05) for own in shares]
            plots.append(Plot(f"`{name}` {FEATURES[name]}", "0", f"{top:.3g}", [(own, own) for own in steps]))
    return plots


def _line(across: np.ndarray, up: np.ndarray) -> str:
    return "M" + " ".join(f"{100 * x:.1f},{92 - 92 * y:.1f}" for x, y in zip(across, up.clip(-1, 2), strict=True))


def _maps(sides: Sequence[list[Route]]) -> list[tuple[str, str]]:
    """A caption and a PNG for each of the most visited places. Darker lines were walked more often."""
    places: dict[tuple[str, int], list[list[Route]]] = {}
    for side, routes in enumerate(sides):
        for route in routes:
            # Without a named map, two recordings of one name share no axes.
            key = route.place, side if route.place == route.scores["episode"] else -1
            places.setdefault(key, [[] for _ in sides])[side].append(route)
    # Each side's first recordings in turn, after the places that several have visited.
    ranked = sorted(places.items(), key=lambda item: (-sum(map(len, item[1])), item[0]))
    return [_map(place, routes) for (place, _), routes in ranked[:_MAPS]]


def _map(place: str, sides: list[list[Route]]) -> tuple[str, str]:
    everything = np.concatenate([route.points for routes in sides for route in routes])
    low, high = np.nanmin(everything, 0), np.nanmax(everything, 0)
    span, walked = 1.06 * float((high - low).max()) or 1, np.zeros((len(sides), _SIDE, _SIDE))
    for layer, routes in zip(walked, sides, strict=True):
        for route in routes:
            pixels = (route.points - (low + high) / 2) / span * (_SIDE, -_SIDE) + _SIDE / 2
            shots = np.split(pixels, np.flatnonzero(np.isnan(pixels[:, 0])))
            lines = [np.rint(16 * shot[~np.isnan(shot[:, 0])]).astype(np.int32) for shot in shots]
            layer += cv2.polylines(np.zeros(layer.shape, np.uint8), lines, False, 255, 1, cv2.LINE_AA, 4) / 255
    total = walked.sum(0)
    colour = np.einsum("syx,sc->yxc", walked, _COLOURS[: len(sides)]) / np.maximum(total, 1e-6)[..., None]
    alpha = 255 * np.log1p(2 * total) / max(np.log1p(2 * total.max()), 1e-6)
    png = cv2.imencode(".png", np.dstack([colour, alpha]).astype(np.uint8))[1]
    source = next(route.scores["source"] for routes in sides for route in routes)
    caption = f"{place}: {span:,.0f} {'units' if source == 'pose' else 'scene distances'} across, from {source}"
    squares = walked.reshape(len(sides), 32, 8, 32, 8).max((2, 4)) > 0
    if len(sides) == 2 and all(sides):
        caption += f"; B covers {np.sum(squares[0] & squares[1]) / max(squares[0].sum(), 1):.0%} of A's ground"
    return caption, base64.b64encode(png.tobytes()).decode()

"""What a mouse count means in each recording, and the one scale that a title's recordings are written on."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from playmill._audit.audited import Audited
from playmill._audit.findings import frames_of
from playmill._core.job import Job
from playmill._core.memo import remembered
from playmill._core.words import count
from playmill._episode.controls import MOUSE, is_key
from playmill._episode.episode import Episode, caseless
from playmill._play.mouse_scale.estimate import MeasuredScale, measure_mouse_scale
from playmill._play.paths import field_of_view

SCALE = "mouse_degrees_per_count"
ESTIMATED = "mouse_scale_estimated"  # in what we write, so that a measured scale never passes for a declared one
FACTOR = "mouse_rescaled_by"  # in what we write, where the counts are not the log's own
_WRITTEN_ERROR = 0.02  # the standard error, as a share, of an estimate that a description passes on
_SIGNIFICANT = 4  # standard errors by which two scales must differ before a log is changed


class MouseScale(NamedTuple):
    degrees: float  # of turning, for one count
    origin: Literal["declared", "measured"]
    error: float = 0.0  # the standard error, as a share

    def agrees_with(self, other: "MouseScale") -> bool:
        return abs(math.log(self.degrees / other.degrees)) <= _SIGNIFICANT * math.hypot(self.error, other.error)


@dataclass(frozen=True)
class Scaling:
    """What a dataset does with one recording's mouse counts."""

    logged: MouseScale  # of the log
    degrees: float  # for a count as it is written
    factor: float = 1.0  # written counts for each of the log's
    is_estimated: bool = False  # whether `degrees` rests on a measurement


def has_mouse(episode: Audited) -> bool:
    return any(name in episode.result.controls for name in MOUSE)


def mouse_scale(episode: Audited) -> MouseScale | None:
    """As declared, or else as measured, which decodes a little of the video once."""
    meta = episode.meta
    if has_mouse(episode) and SCALE in meta:
        degrees = float(meta[SCALE])
        if meta.get(ESTIMATED):
            return MouseScale(degrees, "measured", _WRITTEN_ERROR)
        return MouseScale(degrees, "declared")
    return measured_scale(episode)


def measured_scale(episode: Audited) -> MouseScale | None:
    """What the picture shows, whatever is declared."""
    if not (has_mouse(episode) and episode.pan_per_count):
        return None
    found = remembered("mouse-scales", episode.without_files(), partial(_measured, episode))
    return MouseScale(_rounded(found.degrees), "measured", round(found.error, 3)) if found else None


def _measured(episode: Audited) -> MeasuredScale | None:
    assert episode.digest and episode.video
    # A copy of another recording shows its scale as well as the first does.
    faults = [fault for fault in episode.result.faults if not fault.repairable and fault.kind != "duplicate"]
    sound = ~frames_of(faults, episode.result.frames)
    with episode.unchanged():
        return measure_mouse_scale(episode.load().play, episode.video, sound, field_of_view(episode))


def _rounded(degrees: float) -> float:
    return float(f"{degrees:.4g}")


def mouse_scales(episodes: list[Audited], job: Job) -> list[MouseScale | None]:
    """`mouse_scale` of each. Only those that must be measured go to the workers."""
    places = [place for place, episode in enumerate(episodes) if episode.pan_per_count and SCALE not in episode.meta]
    scales = job.run("Measuring the mouse", mouse_scale, [episodes[place] for place in places])
    measured = dict(zip(places, scales, strict=True))
    return [measured[place] if place in measured else mouse_scale(episode) for place, episode in enumerate(episodes)]


def choose_scalings(
    episodes: list[Audited],
    scales: list[MouseScale | None],
    wanted: float | None,
    by_title: bool,
    settled: Mapping[str, MouseScale] | None = None,
) -> list[Scaling | None]:
    """For each recording, or None if its scale is not known.

    The counts are put on the `wanted` scale. Without one they are put on their title's, if `by_title`. `settled`
    has, by `title_key`, the scales of titles that shipped before.
    """
    titles = defaultdict(list)
    for episode, scale in zip(episodes, scales, strict=True):
        if scale:
            titles[title_key(episode)].append(scale)
    usual = {title: _usual_scale(title_scales) for title, title_scales in titles.items()}
    for title, scale in (settled or {}).items():
        if title in usual and usual[title].degrees != scale.degrees:
            usual[title] = scale
    return [
        _scaling(scale, usual[title_key(episode)], wanted, by_title) if scale else None
        for episode, scale in zip(episodes, scales, strict=True)
    ]


def title_key(episode: Episode) -> str:
    return caseless(episode.title or "")


def _usual_scale(scales: list[MouseScale]) -> MouseScale:
    """The scale that the most recordings agree with, so that the fewest are changed."""
    logs = np.log([scale.degrees for scale in scales])
    errors = np.array([scale.error for scale in scales])
    # Each recording votes for every scale within its error. A tie goes to a declared scale, and then to the coarser.
    lows = logs - _SIGNIFICANT * errors
    highs = logs + _SIGNIFICANT * errors
    votes = np.searchsorted(np.sort(lows), logs, "right") - np.searchsorted(np.sort(highs), logs, "left")
    winner = np.lexsort((logs, errors == 0, votes))[-1]
    if scales[winner].origin == "declared":
        return scales[winner]
    voters = (lows <= logs[winner]) & (logs[winner] <= highs) & (errors > 0)
    mean = math.exp(np.average(logs[voters], weights=errors[voters] ** -2))
    # More recordings do not shrink the error, as they share some of it.
    measured = MouseScale(_rounded(mean), "measured", float(errors[voters].min()))
    declared = Counter(scale for scale in scales if scale.origin == "declared" and scale.agrees_with(measured))
    return declared.most_common(1)[0][0] if declared else measured


def _scaling(logged: MouseScale, usual: MouseScale, wanted: float | None, by_title: bool) -> Scaling:
    # What many recordings share is known better than what one shows, and they must all get the same factor.
    best = usual if logged.origin == "measured" and logged.agrees_with(usual) else logged
    target = usual if by_title else best
    if wanted:
        target = MouseScale(wanted, "declared")
    is_estimated = logged.origin == "measured"
    is_on_target = best.agrees_with(target) if is_estimated else logged.degrees == target.degrees
    if is_on_target:
        return Scaling(logged, target.degrees, is_estimated=is_estimated)
    # Rounded as in the manifest, from which a later release takes it.
    return Scaling(logged, target.degrees, round(best.degrees / target.degrees, 6), is_estimated)


def units(controls: list[str], scalings: list[Scaling | None]) -> dict[str, str]:
    """In words, for the manifest. `scalings` are those of the written recordings that have a mouse."""
    return units_on_scales(controls, {scaling.degrees if scaling else None for scaling in scalings})


def units_on_scales(controls: list[str], degrees: set[float | None]) -> dict[str, str]:
    """`degrees` are those of a written count, with None if any recording's are not known."""
    is_one_scale = len(degrees) == 1 and None not in degrees
    mouse = (
        f"counts of {next(iter(degrees)):g} degrees" if is_one_scale else f"counts, each recording's of its `{SCALE}`"
    )
    return {name: f"{mouse}; right and down positive" if name in MOUSE else _unit(name) for name in controls}


def _unit(name: str) -> str:
    if name == "mouse_wheel":
        return "notches"
    if name.startswith("pad_"):
        return "-1 to 1 for a stick, right and down positive; otherwise 0 to 1"
    return "0 or 1" if is_key(name) else "the source's own"


class MixedScalesWarning(str):
    """That the written mice are on different scales. A caller that converts them itself can tell it by its type."""


def scale_warnings(written: list[tuple[Audited, Scaling | None]], was_asked: bool) -> Iterator[str]:
    """For the written recordings that have a mouse. A conversion that the recipe `was_asked` for is no news."""
    known = [scaling for _, scaling in written if scaling]
    changed = [(episode, scaling.factor) for episode, scaling in written if scaling and scaling.factor != 1]
    if changed and not was_asked:
        episode, factor = changed[0]
        yield (
            f"The mouse counts of {count(len(changed), 'recording')} are converted to the title's usual scale, such as "
            f"those of {episode.id} by {factor:.3g}. To keep each log's own, set `one_mouse_scale: false`."
        )
    if len(degrees := sorted({scaling.degrees for scaling in known})) > 1:
        yield MixedScalesWarning(
            f"A mouse count is {degrees[0]:g} to {degrees[-1]:g} degrees, depending on the recording. "
            f"Set `{SCALE}` in the recipe to put them on one scale."
        )
    # One person's recordings of a title, made with one program, most likely share a scale.
    origins = {tuple(map(episode.text, ("format", "title", "contributor"))) for episode, _ in written}
    may_differ = len(origins) > 1 or len(degrees) > 1 or any(scaling.factor != 1 for scaling in known)
    if may_differ and (unknown := [episode for episode, scaling in written if scaling is None]):
        yield (
            f"The mouse's scale is not known for {count(len(unknown), 'recording')}, such as {unknown[0].result.id}. "
            f"Those counts are left as they are, and may differ from the others'. Declare `{SCALE}` for them."
        )

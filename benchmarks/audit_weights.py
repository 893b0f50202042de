"""Fit the weights by which `audit` tells lost input from rest, and a freeze from a game's own stills.

    python benchmarks/audit_weights.py WORK TITLES [TITLES ...]

Each TITLES is as for `genres.py`. Give only the titles that are for tuning. It plants both faults in their recordings,
writes the package's `weights.json`, and prints how each title fares by weights that were fitted without it.
"""

import argparse
import json
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from genres import busy_span, is_control
from scipy.optimize import minimize
from scipy.special import expit

from playmill._audit.alignment.fit import NATS_TO_CONFIRM
from playmill._audit.alignment.title_model import TitleModel, learn_title
from playmill._audit.checks import freezes, lost_input
from playmill._audit.checks.inspection import Inspection
from playmill._audit.checks.odds import LIKELY, WEIGHTS_FILE, Weights, log_odds
from playmill._audit.response.device_motion import device_that_moves, shared_channels
from playmill._cli.demo.damage import Edit
from playmill._core.job import Job
from playmill._episode.controls import device_of
from playmill._episode.reading import read_log
from playmill._episode.timeline import Timeline
from playmill._formats.source import find_episodes
from playmill._vision.measure import measure_videos
from playmill._vision.picture import Picture, read_picture
from playmill._vision.stills import is_unchanged, still_spans

STILL_SECONDS, STILL_EVERY = (0.3, 0.5, 0.7, 1, 1, 1, 1, 1.5, 2, 4), 9
SILENCE_SECONDS, SILENCES = (3, 4, 5, 5, 5), 3
MOUSE_SILENCE_EVERY = 8  # seconds. Few titles have mouse look, so each must give more examples
LEAST_LIVE = 0.25  # of a span's steps: freezing a picture at rest damages nothing
BRIEFEST_AMONG_SPRITES = 0.6  # seconds. Games' own stills are often shorter, and would drown a freeze
# Misses that are as bad as one sound span that is faulted. It is more where sound ones are scarce among the examples.
FALSE_ALARM = {
    ("frozen_video", "sprites"): 4,
    ("frozen_video", "view"): 4,
    ("missing_input", "title"): 8,
    ("missing_input", "sprites"): 8,
    ("missing_input", "view"): 12,
    ("missing_input", "mouse look"): 60,
}
FAULTED_PAUSE = 0.5  # people pause seldom, and then seldom play on at the keys, as the planted pauses do
RIDGE, FOLDS = 0.2, 5
# The signs that may only speak against a fault. The others may only speak for one.
AGAINST = (
    *("flash", "new_screen", "change_within", "common_leap", "brief", "lasting", "other_stills"),
    *("ends_at_a_press", "other_rests", "motion_in_other_rests"),
)


class Example(NamedTuple):
    kind: str
    scene: str
    signs: dict[str, float]
    truth: str  # "sound", "fault" or "pause"
    title: str
    where: str

    @property
    def is_fault(self) -> bool:
        return self.truth == "fault"

    @property
    def cost(self) -> float:
        return {"fault": 1, "sound": FALSE_ALARM[self.kind, self.scene], "pause": FAULTED_PAUSE}[self.truth]


def compared(video: Path, job: Job, title_model: TitleModel | None = None) -> Inspection:
    (recording,) = find_episodes(video.absolute())
    assert recording.video
    (measured,) = measure_videos([recording.video], job)
    motion = measured.motion
    timeline = Timeline.of(read_log(recording, motion.index).log, motion.index)
    if title_model:
        return Inspection.of(recording, timeline, read_picture(motion), None, title_model)
    inspection = Inspection.of(recording, timeline, read_picture(motion), 0, None)
    is_confirmed = inspection.pairing and inspection.pairing.fit.nats > NATS_TO_CONFIRM
    return inspection if is_confirmed else replace(inspection, pairing=None)


def shared(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    return min(one[1], other[1]) - max(one[0], other[0])


def silences(inspection: Inspection, company: list[Inspection]) -> list[lost_input.Silence]:
    """Each as it looks alone, and again beside the `company` of the title's other recordings, if there is any."""
    if inspection.pairing is None:
        return []
    aligned = inspection.aligned()
    others = [other.aligned() for other in company if other.pairing]
    others = [replace(other, signals=other.signals.with_names(aligned.signals.names)) for other in others]
    found = partial(lost_input.silences, aligned, inspection.pairing.fit.evidence, inspection.panning)
    beside_others = found(shared_channels([aligned, *others])) if others else []
    return found({}) + [silence for silence in beside_others if silence.scene == "title"]


def places_for_stills(video: Path, picture: Picture) -> list[tuple[int, int]]:
    rng, fps, spans = np.random.default_rng(zlib.crc32(video.name.encode())), picture.fps, []
    every = round(STILL_EVERY * fps)
    for first in range(round(fps), picture.frames - every + round(2 * fps), every):
        length, start = round(rng.choice(STILL_SECONDS) * fps), first + int(rng.integers(round(2.5 * fps)))
        spans += [(start, start + length)] if start + length + fps < picture.frames else []
    return spans


def planted_stills(take: Edit, copy: Path, planted: list[tuple[int, int]], job: Job) -> Iterator[freezes.Still]:
    """Several go into one copy, and each is judged as if it were the only one."""
    if not copy.with_suffix(".csv").exists():
        take.write(copy)
    damaged = compared(copy, job)
    spans = still_spans(damaged.picture)
    for span in planted:
        alone = [kept for kept in spans if all(shared(kept, other) <= 0 for other in planted if other != span)]
        for still in freezes.stills(damaged.picture, damaged.activity, alone):
            if shared(still[:2], span) > (span[1] - span[0]) / 2:
                yield still


def planted_freezes(video: Path, picture: Picture, work: Path, job: Job) -> Iterator[freezes.Still]:
    take, planted, is_live = Edit.of(video), places_for_stills(video, picture), ~is_unchanged(picture)
    for span in planted:
        take = take.freeze(*span)
    for still in planted_stills(take, work / "frozen" / video.parent.name / video.name, planted, job):
        is_too_brief = still.scene == "sprites" and still.end - still.start < BRIEFEST_AMONG_SPRITES * picture.fps
        if is_live[still.start : still.end].mean() > LEAST_LIVE and not is_too_brief:
            yield still


def planted_pauses(video: Path, picture: Picture, work: Path, job: Job) -> Iterator[freezes.Still]:
    """Scripts never pause a game, and people do. Every other pause shows another picture, as a menu would."""
    take, planted = Edit.of(video), []
    for number, (start, end) in enumerate(places_for_stills(video, picture)):
        at = start + len(take.frames) - picture.frames
        shown = (start + number % 2 * picture.frames // 2) % picture.frames
        frames, rows = np.insert(take.frames, [at] * (end - start), shown), np.insert(take.rows, at, range(start, end))
        take, planted = replace(take, frames=frames, rows=rows), [*planted, (at, at + end - start)]
    return planted_stills(take, work / "paused" / video.parent.name / video.name, planted, job)


def planted_silences(
    video: Path, picture: Picture, work: Path, job: Job, title_model: TitleModel | None, company: list[Inspection]
) -> Iterator[lost_input.Silence]:
    rng, take = np.random.default_rng(zlib.crc32(video.name.encode())), Edit.of(video)
    controls = [name for name in take.columns if is_control(name)]
    devices = sorted(set(map(device_of, controls)))
    has_mouse_look = "mouse" in devices and picture.whole_view_moves
    for number in range(round(picture.frames / picture.fps / MOUSE_SILENCE_EVERY) if has_mouse_look else SILENCES):
        device = [*devices, None][number % (len(devices) + 1)]
        lost = {name: take.columns[name] for name in controls if device in (device_of(name), None)}
        span = busy_span(replace(take, columns=lost), round(rng.choice(SILENCE_SECONDS) * picture.fps), rng)
        copy = work / "silent" / video.parent.name / video.name
        take.blank(list(lost), *span).write(copy)
        for silence in silences(compared(copy, job, title_model), company):
            was_used = any(values[slice(*span)].any() for name, values in lost.items() if is_of(silence.device, name))
            if shared(silence[:2], span) > (span[1] - span[0]) / 2 and was_used:
                yield silence


def is_of(device: str, control: str) -> bool:
    return device_that_moves(control) == device


def title_models(inspections: list[Inspection]) -> Sequence[TitleModel | None]:
    """As in `audit`, mouse look needs none."""
    is_exact = all(
        each.pairing and each.pairing.fit.onset.turns_camera and each.pairing.fit.onset.is_exact for each in inspections
    )
    return (None if is_exact else learn_title([each.signals for each in inspections], None)) or [None] * len(
        inspections
    )


def examples(work: Path, title: Path) -> list[Example]:
    found, videos = [], sorted(title.glob("*.mp4"))
    with Job(1) as job:
        models = title_models([compared(video, job) for video in videos])
        inspections = [compared(video, job, model) for video, model in zip(videos, models, strict=False)]
        for place, (video, sound) in enumerate(zip(videos, inspections, strict=True)):
            company = [other for other in inspections if other is not sound and models[place]]
            picture, plant = sound.picture, (video, sound.picture, work, job)
            is_paused = place % 3 == 0
            stills = planted_pauses(*plant) if is_paused else planted_freezes(*plant)
            spans = [
                ("frozen_video", "sound", freezes.stills(picture, sound.activity, still_spans(picture))),
                ("frozen_video", "pause" if is_paused else "fault", stills),
                ("missing_input", "sound", silences(sound, company)),
                ("missing_input", "fault", planted_silences(*plant, models[place], company) if sound.pairing else ()),
            ]
            for kind, truth, of_kind in spans:
                for span in of_kind:
                    where = f"{video.stem} {span.start}"
                    found.append(Example(kind, span.scene, span.signs._asdict(), truth, title.name, where))
    return found


def fitted(found: list[Example]) -> Weights:
    """Logistic regression, in which each sign may only count the way that it should."""
    names = list(found[0].signs)
    x = np.array([[*example.signs.values(), 1] for example in found])
    centre = np.append(x[:, :-1].mean(0), 0)
    x -= centre
    side = np.array([1 if example.is_fault else -1 for example in found])
    cost = np.array([example.cost for example in found])

    def loss(weights: np.ndarray) -> float:
        return cost @ np.logaddexp(0, -side * (x @ weights)) + RIDGE * weights[:-1] @ weights[:-1]

    bounds = [(None, 0) if name in AGAINST else (0, None) for name in names]
    weights = minimize(loss, np.zeros(x.shape[1]), bounds=[*bounds, (None, None)]).x.round(2)
    weights[-1] -= weights @ centre
    return {name: round(weight, 2) for name, weight in zip([*names, "bias"], weights.tolist(), strict=True) if weight}


def against_each(found: list[Example]) -> dict[str, Weights]:
    explanations = sorted({example.truth for example in found} - {"fault"})
    return {truth: fitted([each for each in found if each.truth in (truth, "fault")]) for truth in explanations}


def report(found: list[Example]) -> None:
    """By folds of titles or, if there are too few, of recordings."""
    is_by_title = len({example.title for example in found}) >= FOLDS
    folds = [zlib.crc32((each.title if is_by_title else each.where[:12]).encode()) % FOLDS for each in found]
    models = [against_each([one for one, at in zip(found, folds, strict=True) if at != fold]) for fold in range(FOLDS)]
    faulted: dict[str, list[str]] = defaultdict(list)
    for example, fold in zip(found, folds, strict=True):
        if min(expit(log_odds(weights, example.signs)) for weights in models[fold].values()) > LIKELY:
            faulted[example.truth].append(example.where)
    for truth, count in sorted(Counter(example.truth for example in found).items()):
        print(f"  {truth}: {len(faulted[truth])} of {count} are faulted.", *faulted[truth] * (truth == "sound"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("titles", type=Path, nargs="+")
    args = parser.parse_args()
    os.environ.setdefault("PLAYMILL_CACHE", str(args.work / "cache"))
    titles = [title for folder in args.titles for title in sorted(folder.iterdir())]
    found = [example for title in titles for example in examples(args.work, title)]
    counts = Counter((example.kind, example.scene) for example in found if example.truth == "sound")
    if scarce := [" in ".join(key) for key in FALSE_ALARM if counts[key] < 2 * FOLDS]:
        parser.error(f"the titles have too few sound examples for {', '.join(scarce)}")
    weights: dict[str, dict[str, dict[str, Weights]]] = {}
    for kind, scene in sorted({example[:2] for example in found}):
        chosen = [example for example in found if example[:2] == (kind, scene)]
        weights.setdefault(kind, {})[scene] = against_each(chosen)
        print(f"{kind}, {scene}:")
        report(chosen)
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()

"""The manifest: what a dataset holds, and what became of every source frame."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np

from playmill._audit.findings import REPAIRED_ON_READING, Finding, count
from playmill._audit.lacking import logged_controls
from playmill._audit.result import Case
from playmill._curate.metadata import published
from playmill._curate.plan import FATES, Plan
from playmill._curate.split import group_of
from playmill._curate.units import Scaling, units
from playmill._curate.windows import Span
from playmill._dataset.format import FORMAT, REVISION, SPLITS, TIMING, VERSION
from playmill._motion.record import content_of


def describe(plan: Plan) -> dict[str, Any]:
    """All of the manifest but its checksums. It holds no path or date, so that it is the same from any folder."""
    table = plan.table
    bounds = np.searchsorted(table.episode, np.arange(len(table.cases) + 1))
    # From every recording that was read, so that recipes which select differently still share their columns.
    results = [case.result for case in table.cases]
    controls = list(dict.fromkeys(name for result in results for name in result.controls))
    episodes = [_episode(plan, place, slice(*bounds[place : place + 2]), controls) for place in range(len(results))]
    frames: Counter[str] = Counter()
    seconds = dict.fromkeys(SPLITS, 0.0)
    for episode in episodes:
        for start, end, fate in episode["spans"]:
            frames[fate] += end - start
            if fate in seconds:
                seconds[fate] += (end - start) / episode["fps"]
    return {
        "format": FORMAT,
        "version": VERSION,
        "revision": REVISION,
        "timing": TIMING,
        "controls": controls,
        "units": units(controls, [scaling for _, scaling in plan.written_mice()]),
        "state": list(dict.fromkeys(name for result in results for name in result.state)),
        # Of the values and not the code, which would miss a change in whatever the function imports or reads.
        "feature_sha256": {
            name: hashlib.sha256(table.features[name].data).hexdigest() for name in plan.recipe.features
        },
        "splits": {
            split: {
                "samples": int(np.sum(plan.fates == FATES.index(split))),
                "frames": frames[split],
                "seconds": round(seconds[split], 3),
            }
            for split in SPLITS
        },
        "source_frames": frames.total(),
        "fates": dict(frames.most_common()),
        "unchecked_frames": sum(_written(episode) for episode in episodes if not episode["inputs_checked"]),
        "withheld_recordings": len(table.withheld),
        "episodes": episodes,
    }


def _written(episode: dict[str, Any]) -> int:
    return sum(end - start for start, end, fate in episode["spans"] if fate in SPLITS)


def unchecked_warnings(cases: list[Case], manifest: dict[str, Any]) -> Iterator[str]:
    """How much of what is written could not be checked, for each reason. Video that never had inputs is no news."""
    written = sum(split["frames"] for split in manifest["splits"].values())
    by_reason: dict[str, dict[str, int]] = defaultdict(dict)
    for case, episode in zip(cases, manifest["episodes"], strict=True):
        if case.doubt and case.recording.has_inputs and (frames := _written(episode)):
            by_reason[case.doubt.message][episode["id"]] = frames
    for reason, frames_of in by_reason.items():
        total, more = sum(frames_of.values()), len(frames_of) - 1
        names = next(iter(frames_of)) + f" and {count(more, 'other recording')}" * bool(more)
        yield (
            f"The inputs of {count(total, 'frame')}, {total / written:.0%} of the dataset, were not checked ({names}). "
            f'{reason} Their samples have "inputs_checked": false, and `--where inputs_checked` leaves them out.'
        )


def _episode(plan: Plan, place: int, windows: slice, controls: list[str]) -> dict[str, Any]:
    case = plan.table.cases[place]
    recording, result = case.recording, case.result
    return {
        "id": result.id,
        "frames": result.frames,
        "fps": result.fps,
        "video_sha256": case.digest and content_of(case.digest),
        "log_sha256": case.sources and case.sources.log,
        "provenance": recording.provenance,
        "meta": published(recording.meta, plan.recipe.metadata),
        "controls": result.controls,
        "logged_controls": logged_controls(case, controls),
        "mouse_scale": _mouse_scale(plan.scalings[place]),
        "cameras": list(case.sources.cameras) if case.sources else [],
        "group": group_of(case),
        "split": plan.splits[place],
        "copy_of": sorted(set(case.copy_of)),
        "inputs_checked": case.is_checked,
        "offset_frames": result.offset_frames,
        "game_delay_frames": case.lag,
        "faults": [{k: v for k, v in asdict(fault).items() if k != "repairable"} for fault in result.faults],
        "repairs": _repairs(plan, place),
        "spans": [list(span) for span in frame_fates(plan, place, windows)],
    }


def _mouse_scale(scaling: Scaling | None) -> dict[str, Any] | None:
    if scaling is None:
        return None
    own = scaling.own
    entry = {"degrees_per_count": own.degrees, "origin": own.origin, "written_degrees_per_count": scaling.degrees}
    return entry | ({"relative_error": own.error} if own.origin == "measured" else {})


def _repairs(plan: Plan, place: int) -> list[dict[str, Any]]:
    case, repair = plan.table.cases[place], plan.repair(place)
    alignment = repair.alignment
    repairs: list[dict[str, Any]] = [
        {"kind": "realign", "start_frame": start, "offset_frames": round(offset, 4), "drift": round(alignment.drift, 9)}
        for start, offset in zip(alignment.starts, alignment.offsets, strict=True)
        if offset or alignment.drift or len(alignment.starts) > 1
    ]
    if repair.mouse_factor != 1:
        repairs.append({"kind": "rescale_mouse", "factor": round(repair.mouse_factor, 6)})
    repairs += [{"kind": f.kind, "start_frame": f.start_frame} for f in case.result.faults if _is_reread(f, plan)]
    return repairs + [{"kind": "invert", "control": name} for name in repair.inverted]


def _is_reread(fault: Finding, plan: Plan) -> bool:
    return fault.kind in REPAIRED_ON_READING and fault.repairable and plan.recipe.repair


def frame_fates(plan: Plan, place: int, windows: slice) -> list[Span]:
    """Spans that cover the recording once. A sound frame that fills no whole window is `remainder`."""
    table = plan.table
    frames = table.cases[place].result.frames
    names = [*FATES, *(why for _, _, why in table.unsound[place]), "remainder"]
    codes = np.full(frames, len(names) - 1)
    for start, end, why in reversed(table.unsound[place]):
        codes[start:end] = names.index(why)
    for fate in np.unique(plan.fates[windows])[::-1]:
        own = plan.fates[windows] == fate
        opened, closed = (np.bincount(edge[windows][own], minlength=frames + 1) for edge in (table.starts, table.ends))
        codes[np.cumsum(opened - closed)[:-1] > 0] = fate
    edges = np.flatnonzero(np.diff(codes, prepend=-1, append=-1)).tolist()
    return [(start, end, names[codes[start]]) for start, end in pairwise(edges)]

"""`idm infer`: write a plain folder of inferred inputs."""

import json
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from playmill._audit.corpus import open_source
from playmill._audit.findings import count
from playmill._curate.consent import by_consent
from playmill._dataset.format import TIMING
from playmill._episode.controls import CONFIDENCE, MOUSE
from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._formats.folder import VIDEOS
from playmill._idm.about import About
from playmill._idm.evaluate import tried, unknown_title
from playmill._idm.predict import Rows, lag_of, rows_of
from playmill._idm.results import Inference
from playmill._idm.scoring import fitted_gain
from playmill._idm.store import load_model
from playmill._idm.units import Unit, mouse_unit
from playmill._idm.watch import Watcher, title_for, watch
from playmill._run.files import atomic, blaming, remove, write_text
from playmill._run.memo import fingerprint
from playmill._run.places import is_local, place, refuse_inside
from playmill._run.pool import Pool, Progress, Workers, no_progress
from playmill._video.index import VideoIndex
from playmill._video.source import Video
from playmill._video.write import VideoWriter
from playmill._write.plain import csv_head, csv_rows
from playmill._write.stretches import pictures

_MARK = "inferred_by"
# These describe a log that is not the one written here.
_OF_THE_LOG = (
    "columns",
    "video_start",
    "format",
    "inputs",
    "inverted",
    "inferred_controls",
    "logged_controls",
    "inputs_checked",
    _MARK,
)
_Gains = dict[tuple[str | None, str | None], float]  # by title and contributor


def infer(
    model: str | Path,
    source: str | Path,
    out: str | Path,
    *,
    gain_from: str | Path | None = None,
    device: str = "cpu",
    workers: Workers = None,
    progress: Progress | None = None,
) -> Inference:
    """Infer the inputs of every video in `source`, and write them to the plain folder `out`, marked as inferred.

    `gain_from` is a little captured play, which gives the mouse its counts. Logs in `source` are not read. Videos that
    are done are kept, and one that cannot be read is listed under `failed`.
    """
    folder, target = place(model).absolute(), place(out)
    about, consent = load_model(folder).about, by_consent(open_source(source))
    if not (recordings := consent.usable):
        raise PlaymillError(f"Nothing of {source} may be written. {' '.join(consent.warnings)}")
    refuse_inside(place(source), target, "The output")
    watcher, failed, episodes = Watcher(folder, about.weights_sha256, device), {}, {}
    with Pool(workers) as pool:
        gains, warnings = _gains(watcher, about, gain_from, pool, progress) if gain_from else ({}, [])
        waiting = []
        for recording in recordings:
            if recording.problem or recording.video is None:
                failed[recording.id] = recording.problem or "It has no video."
                continue
            title = title_for(about, recording)
            meta = _description(about, recording, title, unit := _unit(about, title, recording, gains))
            if done := _done(target, recording, meta):
                episodes[recording.id] = done
            else:
                waiting.append((recording, recording.video, title, unit, meta))
        seen = watch(watcher, [(video, title) for _, video, title, *_ in waiting], pool, progress or no_progress)
        for (recording, video, title, unit, meta), result in zip(waiting, seen, strict=True):
            if isinstance(result, PlaymillError):
                failed[recording.id] = str(result)
                continue
            index, chances = result
            rows = rows_of(chances, about, title, index, lag_of(about, title, index, recording))
            episodes[recording.id] = _write(target, recording.id, video, index, rows, about, unit, meta)
    if not episodes:
        raise PlaymillError(f"No video of {source} can be read. {' '.join(list(failed.values())[:5])}")
    titles = {title_for(about, recording) for recording in recordings if recording.id in episodes}
    warnings += [unknown_title(title) for title in sorted(titles - about.titles.keys(), key=str)]
    warnings += consent.warnings
    if gains and (unfitted := titles - {title for title, _ in gains}):
        warnings.append(f"{gain_from} gives no gain for {', '.join(sorted(map(str, unfitted)))}.")
    if damaged := [name for name, own in episodes.items() if own["undecoded"]]:
        warnings.append(
            f"Some frames do not decode in {count(len(damaged), 'video')}, such as {damaged[0]}. Their rows have no "
            "input and a confidence of 0."
        )
    return Inference(target, [{"id": name} | episodes[name] for name in sorted(episodes)], failed, warnings)


def _gains(
    watcher: Watcher, about: About, source: str | Path, pool: Pool, progress: Progress | None
) -> tuple[_Gains, list[str]]:
    """For each contributor, and for the title's others the middle one of those."""
    trials, warnings = tried(watcher, about, open_source(source), pool, progress)
    players = defaultdict(list)
    for trial in trials:
        truth = trial.truth
        key = title_for(about, truth.case.recording), (truth.case.recording.text("contributor") or "").casefold()
        players[key].append((truth, trial.rows(about), truth.sound))
    gains: _Gains = {key: gain for key, pairs in players.items() if (gain := fitted_gain(pairs))}
    if not gains:
        raise PlaymillError(
            f"The mouse in {source} does not follow the model's. Give a minute of play with much aiming."
        )
    for title in {title for title, _ in gains}:
        gains[title, None] = float(np.median([gain for key, gain in gains.items() if key[0] == title]))
    return gains, warnings


def _unit(about: About, title: str | None, recording: Recording, gains: _Gains) -> Unit:
    unit, contributor = mouse_unit(about, title, recording), (recording.text("contributor") or "").casefold()
    if gain := gains.get((title, contributor)) or gains.get((title, None)):
        return Unit(float(f"{1 / gain:.4g}"), "counts, with a gain fitted to captured play", unit.turns)
    return unit


def _description(about: About, recording: Recording, title: str | None, unit: Unit) -> dict[str, Any]:
    meta = {name: value for name, value in recording.meta.items() if name not in _OF_THE_LOG}
    known = about.titles.get(title or "")
    controls = known.controls if known else about.generic_controls
    meta |= {"provenance": "inferred", "timing": TIMING} | csv_head(controls)[1]
    if has_mouse := set(MOUSE) & set(controls):
        declared = meta.pop("mouse_degrees_per_count", None)
        meta |= {"mouse_degrees_per_count": unit.degrees} if unit.turns else {}
        meta |= {"mouse_scale_estimated": True} if unit.turns and declared != unit.degrees else {}
    if known and known.lag_seconds and "input_lag_frames" not in meta:
        meta.setdefault("input_lag_seconds", known.lag_seconds)
    assert recording.video is not None
    with suppress(OSError):  # reading it will say why
        video = fingerprint(
            (repr(recording.video), recording.video.stamp(), about.calibration.model_dump(), unit.degrees)
        )
        meta[_MARK] = {"run": video[:16]}
    head = {"head": title if known else "generic", "mouse_unit": unit.words if has_mouse else None}
    return meta | {_MARK: meta.get(_MARK, {}) | head | {"model_sha256": about.weights_sha256}}


def _done(out: Path, recording: Recording, meta: dict[str, Any]) -> dict[str, Any] | None:
    """The summary of this very inference, if it is there. Files that we did not write are never replaced."""
    assert recording.video is not None
    described, log, video = (out / f"{recording.id}{end}" for end in (".json", ".csv", _suffix(recording.video)))
    earlier = None
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        content = json.loads(described.read_bytes())
        earlier = content[_MARK].pop("result")
    if earlier is None and (taken := [path for path in (described, log, video) if path.exists()]):
        raise PlaymillError(f"{taken[0]} exists and was not written by `idm infer`. Name a new or empty folder.")
    return earlier if earlier and content == meta and log.exists() and video.exists() else None


def _write(
    out: Path, name: str, video: Video, index: VideoIndex, rows: Rows, about: About, unit: Unit, meta: dict[str, Any]
) -> dict[str, Any]:
    confidence, mark = rows.confidence(about), meta[_MARK]
    summary = {"frames": index.frames, "head": mark["head"], "mouse_unit": mark["mouse_unit"]}
    summary |= {"confidence": round(float(confidence.mean()), 3), "undecoded": rows.undecoded}
    columns = {"frame": np.arange(index.frames)}
    columns |= {
        n: (own / (unit.degrees if n in MOUSE else 1)).astype(float).round(3) + 0 for n, own in rows.inputs.items()
    }
    columns[CONFIDENCE] = confidence.astype(float).round(3)
    remove(out / f"{name}.csv")
    # First, so that the inputs are never there without their provenance.
    write_text(out / f"{name}.json", json.dumps(meta | {_MARK: mark | {"result": summary}}, indent=1) + "\n")
    _place_video(video, index, out / f"{name}{_suffix(video)}")
    with atomic(out / f"{name}.csv") as partial, partial.open("wb") as file:
        file.write(csv_head(list(columns))[0])
        for first in range(0, index.frames, 1 << 16):
            file.write(csv_rows([own[first : first + (1 << 16)] for own in columns.values()]))
    return summary


def _is_file(video: Video) -> bool:
    return type(video) is Video and video.path.suffix.lower() in VIDEOS


def _suffix(video: Video) -> str:
    return video.path.suffix if _is_file(video) else ".mp4"


def _place_video(video: Video, index: VideoIndex, path: Path) -> None:
    """A link where that can be. Else a copy, or the frames encoded, if they are only part of a file or no video."""
    if _is_file(video) and is_local(video.path) and is_local(path):
        with blaming(path):
            remove(path)
            path.symlink_to(video.path)
        return
    with atomic(path) as partial:
        if _is_file(video):
            with video.path.open("rb") as source, partial.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        else:
            with VideoWriter(partial, index.fps, index.width, index.height, crf=18) as writer:
                for frame in pictures(video, index, np.arange(index.frames)):
                    writer.write(frame)

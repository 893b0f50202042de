"""The input sequences of a source's recordings, as far as they may be used and can be trusted."""

import hashlib
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from playmill._audit.corpus import audit_episodes, open_source
from playmill._core.errors import PlaymillError
from playmill._core.job import Job
from playmill._core.words import count
from playmill._corpus.consent import by_consent
from playmill._corpus.split import draw
from playmill._episode.controls import MOUSE
from playmill._models.idm.labels import LabelledEpisode, read_labels
from playmill._record.folder import Description
from playmill._record.step import KEYS
from playmill._vision.record import content_of

PLAYER = "replay"  # in a description

_MIN_SPAN_SECONDS = 2  # of sound frames in a row, worth replaying
_MIN_SECONDS = 5  # of a recording, in such spans
_ROUNDING_SECONDS = 0.001  # of a video's timestamps


class LeftOutWarning(UserWarning):
    """Some of a source's recordings are not replayed."""


@dataclass(frozen=True, eq=False)
class InputSequence:
    """What one person did in one recording. Its sound spans are joined, at the rate of the game to be played."""

    keys: dict[str, np.ndarray]  # (frames,) bool, for each of `KEYS` that the recording logs
    turns: np.ndarray  # (frames, 2), in degrees to the right and down
    frames_left: np.ndarray  # (frames,): from each to the end of its span
    fps: int
    degrees_per_count: float
    origin: Description  # whose inputs they are, and on what terms
    is_improvised: bool = False

    @property
    def controls(self) -> list[str]:
        return [*self.keys, *(MOUSE if self.turns[:, 1].any() else MOUSE[:1])]

    def only(self, controls: Collection[str]) -> Self:
        return replace(self, keys={name: held for name, held in self.keys.items() if name in controls})

    def describe(self, of_bot_play: Description) -> Description:
        """The person stands in the bot's place. The terms of the inputs are added to the game's."""
        description = {name: value for name, value in of_bot_play.items() if name not in ("contributor", "consent")}
        description |= self.origin
        for name, joint in (("licence", " AND "), ("credit", "; ")):
            terms = [str(each[name]) for each in (of_bot_play, self.origin) if name in each]
            if terms:
                description[name] = joint.join(dict.fromkeys(terms))
        if self.is_improvised:
            description["improvised"] = True
        content = b"".join(values.tobytes() for values in (*self.keys.values(), self.turns, self.frames_left))
        return description | {"player": PLAYER, "replayed_sha256": hashlib.sha256(content).hexdigest()}


def read_sequences(source: str | Path, fps: int, seed: int, job: Job) -> list[InputSequence]:
    """One for each recording that can be replayed, in a seeded order. Warns of the others."""
    consent = by_consent(open_source(source))
    people = [episode for episode in consent.usable if (episode.text("player") or "").casefold() not in ("bot", PLAYER)]
    with job:
        labelled, left_out = read_labels(audit_episodes(people, job), job) if people else ([], [])
    first_person = [episode for episode in labelled if _is_first_person(episode)]
    usable = [episode for episode in first_person if _sound_seconds(episode) >= _MIN_SECONDS]
    reasons = {
        "no person played": len(consent.usable) - len(people),
        "there is no w, or no mouse that turns the view by a known amount": len(labelled) - len(first_person),
        f"under {_MIN_SECONDS} seconds pass the audit": len(first_person) - len(usable),
    }
    remarks = [*consent.warnings, *(warning.text for warning in left_out)]
    remarks += [f"Left out, as {why}: {count(number, 'recording')}." for why, number in reasons.items() if number]
    if not usable:
        raise PlaymillError(
            f"{source} has no inputs to replay. {' '.join(remarks)} Name people's recordings of a first-person game."
        )
    for remark in remarks:
        warnings.warn(remark, LeftOutWarning, stacklevel=2)
    return [_sequence(episode, fps) for episode in sorted(usable, key=lambda episode: draw(episode.id, seed))]


def _is_first_person(episode: LabelledEpisode) -> bool:
    return "w" in episode.inputs and "mouse_dx" in episode.inputs and bool(episode.degrees_per_count)


def _sound_spans(episode: LabelledEpisode) -> Iterator[slice]:
    """`usable` has no faults and no menus, and so nothing that was typed or that a reviewer dropped."""
    edges = np.flatnonzero(np.diff(episode.usable, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        if episode.times[end - 1] - episode.times[start] >= _MIN_SPAN_SECONDS:
            yield slice(start, end)


def _sound_seconds(episode: LabelledEpisode) -> float:
    return sum(span.stop - span.start for span in _sound_spans(episode)) / episode.fps


def _sequence(episode: LabelledEpisode, fps: int) -> InputSequence:
    assert episode.degrees_per_count is not None
    counts = np.column_stack([episode.inputs.get(axis, np.zeros(len(episode.times))) for axis in MOUSE])
    edges = np.append(episode.times, episode.times[-1] + 1 / episode.fps)
    travelled = np.vstack([np.zeros(2), counts.cumsum(axis=0, dtype=float)])  # at each edge
    rows, moves, frames_left = [], [], []
    for span in _sound_spans(episode):
        frames = int((edges[span.stop] - edges[span.start] + _ROUNDING_SECONDS) * fps)
        ticks = edges[span.start] + np.arange(frames + 1) / fps
        rows.append(np.searchsorted(edges, ticks[:-1] + 0.5 / fps) - 1)
        moves.append(np.column_stack([np.diff(np.interp(ticks, edges, axis)) for axis in travelled.T]))
        frames_left.append(np.arange(frames, 0, -1))
    row = np.concatenate(rows)
    return InputSequence(
        keys={name: episode.inputs[name][row] > 0.5 for name in KEYS if name in episode.inputs},
        turns=np.concatenate(moves).round(3) * episode.degrees_per_count,
        frames_left=np.concatenate(frames_left),
        fps=fps,
        degrees_per_count=episode.degrees_per_count,
        origin=_origin(episode),
    )


def _origin(episode: LabelledEpisode) -> Description:
    """A split goes by the contributor, or else by the two `origin_` fields."""
    declared = {name: episode.text(name) for name in ("contributor", "consent", "licence", "credit")}
    return {name: text for name, text in declared.items() if text} | {
        "origin_episode": episode.text("origin_episode") or episode.id,
        "origin_sha256": episode.text("origin_sha256") or content_of(episode.digest or ""),
    }

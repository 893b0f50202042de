"""One visit to the page: each model is played in turn from the same start, and in a blind round one is chosen."""

import copy
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from playmill._errors import PlaymillError
from playmill._run.files import write_text
from playmill._run.memo import fingerprint
from playmill._score.drive import Probe, WorldModel, checked_frame, write_rollout_log, write_video
from playmill._score.measures import LEAST_SECONDS
from playmill._world.model import Model
from playmill._world.votes import ROLLOUTS, VOTES, Vote, read_votes

TURN_SECONDS = 3 * LEAST_SECONDS  # with each model, in a blind round
_OPEN = 16  # rounds; an older one is forgotten


@dataclass(frozen=True)
class Entrant:
    name: str
    model: WorldModel
    starts: list[Probe]


@dataclass
class Turn:
    name: str
    model: WorldModel
    probe: Probe
    frames: list[np.ndarray] = field(default_factory=list)
    actions: list[dict[str, float]] = field(default_factory=list)

    @property
    def steps(self) -> int:
        return round(TURN_SECONDS * self.probe.fps)


@dataclass
class Round:
    rater: str
    scripted: bool
    start: str
    turns: list[Turn]


class Rounds:
    """Not for several threads at once."""

    def __init__(self, entrants: list[Entrant], votes: Path | None) -> None:
        self._entrants, self._folder, self._count = entrants, votes, 0
        self._open: dict[str, Round] = {}
        self._playing: dict[int, Turn] = {}  # by model: a stranger's has one state, which one turn at a time can use
        self._names = [fingerprint((own.script.take.digest, own.script.start))[:16] for own in entrants[0].starts]
        models = {own.name for own in entrants}
        earlier = read_votes(votes).values() if votes else ()
        self._rated = {(vote.rater, vote.start) for vote in earlier if set(vote.models) == models}

    def begin(self, rater: str, scripted: bool) -> dict[str, Any]:
        """Every rater meets the same starts in the same order, so that their choices can be compared."""
        rater, self._count = " ".join(rater.casefold().split()), self._count + 1
        left = [place for place, name in enumerate(self._names) if (rater, name) not in self._rated]
        if self._folder and not (rater and left):
            raise PlaymillError("You have rated every start. Thank you." if rater else "Give your name or a nickname.")
        at = left[0] if self._folder else (self._count - 1) % len(left)
        order = secrets.SystemRandom().sample(self._entrants, len(self._entrants))
        turns = [
            Turn(e.name, copy.copy(e.model) if isinstance(e.model, Model) else e.model, e.starts[at]) for e in order
        ]
        self._open[name := secrets.token_hex(8)] = Round(rater, scripted, self._names[at], turns)
        while len(self._open) > _OPEN:
            self._forget(next(iter(self._open)))
        return {
            "id": name,
            "rated": len(self._names) - len(left),
            "turns": [
                {
                    "fps": float(own.probe.fps),
                    "controls": own.probe.controls,
                    "degrees": own.probe.about.get("mouse_degrees_per_count"),
                    "steps": own.steps if self._folder else None,
                }
                for own in turns
            ],
        }

    def step(self, name: str, number: int, given: Mapping[str, float] | None) -> np.ndarray:
        """With no action, the turn starts anew."""
        turns = self._round(name).turns
        if not 0 <= number < len(turns):
            raise PlaymillError("The round has no such turn.")
        turn = turns[number]
        if given is None:
            turn.model.reset(frames := turn.probe.frames(), turn.probe.before())
            self._playing[id(turn.model)], turn.frames, turn.actions = turn, [frames[-1]], []
            return frames[-1]
        if self._playing.get(id(turn.model)) is not turn:
            raise PlaymillError("Someone else has started this model. Reload the page when they are done.")
        if self._folder and len(turn.actions) >= turn.steps:
            raise PlaymillError("This turn is over.")
        action = {control: given.get(control, 0) for control in turn.probe.controls}
        frame = checked_frame(turn.model.step(action))
        if self._folder:
            turn.frames.append(frame)
            turn.actions.append(action)
        return frame

    def vote(self, name: str, choice: Literal[0, 1] | None) -> None:
        own, folder = self._round(name), self._folder
        if folder is None or any(len(turn.actions) < turn.steps for turn in own.turns):
            raise PlaymillError("Play both models to the end before you choose.")
        if (own.rater, own.start) in self._rated:
            raise PlaymillError("You have rated this start already. Reload the page.")
        for number, turn in enumerate(own.turns):
            about = {key: value for key, value in turn.probe.about.items() if not key.startswith("probe")}
            stem = folder / ROLLOUTS / f"{name}-{number}"
            write_video(stem.with_suffix(".mp4"), turn.frames[1:], turn.probe.fps)
            write_rollout_log(
                stem, [*turn.actions[1:], turn.actions[-1]], about | {"player": "script" if own.scripted else "person"}
            )
        first, second = (turn.name for turn in own.turns)
        vote = Vote(rater=own.rater, scripted=own.scripted, start=own.start, models=(first, second), choice=choice)
        write_text(folder / VOTES / f"{name}.json", vote.model_dump_json(indent=1) + "\n", folder / VOTES)
        self._rated.add((own.rater, own.start))
        self._forget(name)

    def _round(self, name: str) -> Round:
        if name not in self._open:
            raise PlaymillError("This round has ended. Reload the page.")
        return self._open[name]

    def _forget(self, name: str) -> None:
        for turn in self._open.pop(name).turns:
            if self._playing.get(id(turn.model)) is turn:
                del self._playing[id(turn.model)]

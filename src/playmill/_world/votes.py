"""Blind ratings: how they are kept, and how far raters agree with each other and with the automatic score."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from playmill._errors import PlaymillError
from playmill._run.places import place
from playmill._run.pool import Progress, Workers
from playmill._score.score import score
from playmill._score.verdicts import mean_of

VOTES, ROLLOUTS = "votes", "rollouts"
_MOST_BYTES = 1 << 16
_TIE = 0.05  # automatic scores closer than this prefer neither


class Vote(BaseModel):
    """VOTES/ID.json. What the rater played is ROLLOUTS/ID-0 and ROLLOUTS/ID-1."""

    format: Literal["playmill-vote"] = "playmill-vote"
    version: int = 1
    rater: str
    scripted: bool  # the browser said that a program drove it
    start: str  # the same for all who played from the same place
    models: tuple[str, str]  # in the order played
    choice: Literal[0, 1] | None  # None for "no difference"

    @property
    def chosen(self) -> str | None:
        return None if self.choice is None else self.models[self.choice]


@dataclass(frozen=True)
class Agreement:
    """docs/world.md defines the fields of `people` and of `scripted`, which are None where there is no vote."""

    people: dict[str, Any] | None
    scripted: dict[str, Any] | None
    playability: dict[str, float | None]  # by model: of what the raters played
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        """What `playmill world agreement --json` prints."""
        return {"version": 1} | asdict(self)


def read_votes(folder: Path) -> dict[str, Vote]:
    votes = {}
    for path in sorted((folder / VOTES).glob("*.json")):
        try:
            with path.open("rb") as file:
                votes[path.stem] = vote = Vote.model_validate_json(file.read(_MOST_BYTES))
        except ValidationError as error:
            raise PlaymillError(f"{path} is damaged ({error.errors()[0]['msg']}). Mend it or remove it.") from None
        if vote.version > 1:
            raise PlaymillError(f"{path} has version {vote.version}, from a newer playmill. Upgrade to read it.")
    return votes


def agreement(
    votes: str | Path, real: str | Path, *, workers: Workers = None, progress: Progress | None = None
) -> Agreement:
    """Sum up a folder of blind ratings that `play` wrote. What each rater played is scored against `real` play."""
    if not (cast := read_votes(folder := place(votes))):
        raise PlaymillError(f"{folder} holds no votes. Gather some with `playmill world play A B --votes {folder}`.")
    judged = score(folder / ROLLOUTS, real, workers=workers, progress=progress)
    scores = {own["id"]: own["playability"] for own in judged.rollouts}
    pairs = {name: (scores.get(f"{name}-0"), scores.get(f"{name}-1")) for name in cast}
    by_model = defaultdict(list)
    for name, vote in cast.items():
        for model, own in zip(vote.models, pairs[name], strict=True):
            by_model[model].append([] if own is None else [own])
    groups = [{name: vote for name, vote in cast.items() if vote.scripted == kind} for kind in (False, True)]
    people, scripted = (_summary(own, pairs) if own else None for own in groups)
    warnings = judged.warnings + ["No person has rated: every vote is from a scripted browser."] * (people is None)
    return Agreement(people, scripted, {model: mean_of(own)[0] for model, own in sorted(by_model.items())}, warnings)


def _summary(votes: dict[str, Vote], scores: dict[str, tuple[float | None, float | None]]) -> dict[str, Any]:
    starts, alike = defaultdict(list), []
    for name, vote in votes.items():
        starts[vote.start, frozenset(vote.models)].append(vote.chosen)
        first, second = scores[name]
        if vote.choice is not None and first is not None and second is not None and abs(first - second) > _TIE:
            alike.append([vote.choice == (second > first)])
    shared = [own for own in starts.values() if len(own) > 1]
    between, between_interval = mean_of([[a == b for a, b in combinations(own, 2)] for own in shared])
    with_score, interval = mean_of(alike)
    chosen = Counter(vote.chosen for vote in votes.values())
    return {
        "raters": len({vote.rater for vote in votes.values()}),
        "votes": len(votes),
        "wins": {model: chosen[model] for model in sorted({own for vote in votes.values() for own in vote.models})},
        "ties": chosen[None],
        "between_raters": {
            "share": between,
            "interval": between_interval,
            "alpha": alpha(shared),
            "starts": len(shared),
        },
        "with_score": {"share": with_score, "interval": interval, "votes": len(alike)},
    }


def alpha(units: list[list[Any]]) -> float | None:
    """Krippendorff's, for categories. None if all choices are the same, as chance then explains them."""
    totals = Counter(own for unit in units for own in unit)
    expected = totals.total() ** 2 - sum(count**2 for count in totals.values())
    seen = sum((len(unit) ** 2 - sum(n**2 for n in Counter(unit).values())) / (len(unit) - 1) for unit in units)
    return round(1 - (totals.total() - 1) * seen / expected, 4) if expected else None

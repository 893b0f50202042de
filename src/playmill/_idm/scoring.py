"""A model's rows beside the truth: its scores, the mouse's gain, and the calibration of its confidence."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from playmill._episode.controls import MOUSE, is_switch
from playmill._idm.about import About, Calibration
from playmill._idm.batches import Take, stored_sight
from playmill._idm.coding import MOUSE_LIMIT
from playmill._idm.metrics import MOVEMENT, Sums, figures_of, sums_of
from playmill._idm.predict import Chances, Rows, chances_of, joined, lag_of, rows_of, tolerance
from playmill._idm.sight import stride_of
from playmill._idm.store import Model
from playmill._idm.truth import Truth
from playmill._idm.units import mouse_unit
from playmill._motion.record import Motion

_BANDS = 10  # of confidence, in which it is compared with how often rows are right


@dataclass(frozen=True)
class Trial:
    truth: Truth
    chances: Chances

    def rows(self, about: About) -> Rows:
        title, index = self.truth.title, Motion(self.truth.case.digest or "").index
        return rows_of(self.chances, about, title, index, lag_of(about, title, index, self.truth.case.recording))


def trials_of(model: Model, takes: list[Take]) -> list[Trial]:
    pieces: dict[int, list[Take]] = {}
    for take in takes:
        pieces.setdefault(id(take.truth), []).append(take)
    return [Trial(own[0].truth, joined([_chances(model, take) for take in own])) for own in pieces.values()]


def _chances(model: Model, take: Take) -> Chances:
    steps = stored_sight(take.path)
    blocks = (steps[first : first + 256] for first in range(0, len(steps), 256))
    return chances_of(model, blocks, take.truth.title, take.truth.fps / take.stride)


def fitted_gain(pairs: list[tuple[Truth, Rows, np.ndarray]]) -> float | None:
    """Counts for one of the network's degrees, on these frames of each recording. None if the two hardly agree."""
    real, said = (
        np.concatenate([np.zeros(0), *(own[n][frames] for own, frames in side for n in MOUSE if n in shared)])
        for shared in [set.intersection(*(truth.inputs.keys() & rows.inputs.keys() for truth, rows, _ in pairs))]
        for side in ([(t.inputs, f) for t, _, f in pairs], [(r.inputs, f) for _, r, f in pairs])
    )
    if np.count_nonzero(said) < 20 or real @ said <= 0.3 * np.linalg.norm(real) * np.linalg.norm(said):
        return None
    # In a minute of play, one flick that was missed would decide a plain least-squares fit.
    weights = 1 / np.maximum(np.abs(said), 2 * said.std())
    return float((weights * real) @ said / ((weights * said) @ said))


def scores_of(trials: list[Trial], about: About, gain_seconds: float = 0) -> list[dict[str, Any]]:
    """One entry for each title, input regime and kind of player.

    With `gain_seconds`, that much of each contributor's play fits the mouse's gain, and is not scored.
    """
    players: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        players[trial.truth.title, trial.truth.group].append(trial)
    tallies: dict[tuple[str, str, str], _Tally] = defaultdict(_Tally)
    for own in players.values():
        left, pairs = gain_seconds, []
        for trial in own:
            truth = trial.truth
            pairs.append((truth, trial.rows(about), truth.sound & (np.cumsum(truth.sound) <= left * truth.fps)))
            left -= truth.seconds
        gain = fitted_gain(pairs)
        # Where nobody fired, the mouse was still there.
        regime = max((trial.truth.regime for trial in own), key=len)
        for truth, rows, spent in pairs:
            if (counted := truth.sound & ~spent).any():
                unit = 1 / gain if gain else mouse_unit(about, truth.title, truth.case.recording).degrees
                tallies[truth.title, regime, truth.player].add(truth, rows, counted, unit, about)
    return [
        {"title": title, "regime": regime, "player": player, "known_title": title in about.titles} | tally.figures()
        for (title, regime, player), tally in sorted(tallies.items())
    ]


class _Tally:
    def __init__(self) -> None:
        self.sums: Sums = Counter()
        self.groups: set[str] = set()
        self.movers: Counter[str] = Counter()
        self.seconds, self.recordings, self.bands = 0.0, 0, np.zeros((3, _BANDS))

    def add(self, truth: Truth, rows: Rows, counted: np.ndarray, unit: float, about: About) -> None:
        """A control that the model has no output for counts as never used."""
        used = {name: values for name, values in truth.inputs.items() if values.any() or name in rows.inputs}
        guess = {n: rows.inputs.get(n, 0 * used[n]) / (unit if n in MOUSE else 1) for n in used}
        keys = {name for name in used if name not in about.axes and is_switch(name, used[name])}
        self.sums.update(sums_of(used, guess, keys, truth.times, counted))
        self.movers.update(name for name, effect in truth.case.result.effects.items() if effect in MOVEMENT)
        self.groups.add(truth.group)
        self.seconds, self.recordings = self.seconds + counted.sum() / truth.fps, self.recordings + 1
        confidence, right = rows.confidence(about)[counted], are_right(truth, rows, about, unit)[counted]
        band = np.minimum(confidence * _BANDS, _BANDS - 1).astype(int)
        self.bands += [np.bincount(band, weights, _BANDS) for weights in (None, confidence, right)]

    def figures(self) -> dict[str, Any]:
        frames, confidence, right = self.bands
        movers = [name for name, seen in self.movers.items() if 3 * seen > self.recordings]
        return {
            "contributors": len(self.groups),
            "seconds": round(float(self.seconds), 1),
            **figures_of(self.sums, movers),
            "rows_right": round(float(right.sum() / frames.sum()), 4),
            "calibration_error": round(float(np.abs(confidence - right).sum() / frames.sum()), 4),
        }


def are_right(truth: Truth, rows: Rows, about: About, unit: float) -> np.ndarray:
    """Whether each row has every inferred key right, and every axis within its tolerance."""
    right = np.ones(len(truth.sound), bool)
    for name in rows.inputs.keys() & truth.inputs.keys():
        real, said = truth.inputs[name], rows.inputs[name]
        if name in about.axes:
            limit = MOUSE_LIMIT if name in MOUSE else about.axes[name]
            real = real * (unit if name in MOUSE else 1) / limit
            right &= np.abs(real - said / limit) <= tolerance(name, real)
        else:
            right &= real == said
    return right


def calibrated(trials: list[Trial], about: About) -> About:
    """With the keys' temperature and thresholds, and the confidence, fitted to these."""
    logits, truths = [], []
    for trial in trials:
        truth, stride = trial.truth, stride_of(Motion(trial.truth.case.digest or "").index)
        shown = np.flatnonzero(truth.sound)
        steps = ((shown + truth.case.lag) // stride).clip(0, len(trial.chances.keys) - 1)
        for name in set(about.keys) & set(about.titles[truth.title].controls) & truth.inputs.keys():
            logits.append(trial.chances.keys[steps, about.keys.index(name)])
            truths.append(truth.inputs[name][shown])
    x, y = (np.concatenate([np.zeros(0), *own]) for own in (logits, truths))
    temperature = minimize_scalar(lambda own: _surprise(x / own, y), bounds=(0.5, 4)).x if len(x) else 1
    about = about.model_copy(update={"calibration": Calibration(temperature=round(float(temperature), 3))})
    # With calibrated chances, F1 is highest at a threshold of half its own value.
    scores: dict[str, list[float]] = defaultdict(list)
    for entry in scores_of(trials, about):
        for name, own in entry["keys"].items():
            scores[name] += [own["f1"]] * (own["f1"] is not None)
    thresholds = {name: round(max(float(np.mean(own)) / 2, 0.3), 3) for name, own in scores.items() if own}
    about = about.model_copy(update={"calibration": about.calibration.model_copy(update={"thresholds": thresholds})})
    odds, right = [], []
    for trial in trials:
        truth, rows = trial.truth, trial.rows(about)
        counted = truth.sound & ~np.isnan(rows.odds)
        odds.append(rows.odds[counted])
        right.append(are_right(truth, rows, about, truth.scale or about.titles[truth.title].mouse_scale)[counted])
    x, y = np.concatenate(odds), np.concatenate(right)
    fit = minimize(lambda own: _surprise(own[0] * x + own[1], y), [1, 0], bounds=[(0.1, 4), (-6, 6)]).x
    confidence = tuple(fit.round(4).tolist())
    return about.model_copy(update={"calibration": about.calibration.model_copy(update={"confidence": confidence})})


def _surprise(logits: np.ndarray, truths: np.ndarray) -> float:
    return float(np.sum(np.logaddexp(0, logits) - logits * truths) / max(len(logits), 1))

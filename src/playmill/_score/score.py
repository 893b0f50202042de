"""`world score`: how playable a model's rollouts are, beside real play of the same game."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from playmill._audit.corpus import open_source
from playmill._audit.findings import count
from playmill._curate.units import SCALE
from playmill._errors import PlaymillError
from playmill._run.pool import Pool, Progress, Workers, no_progress
from playmill._score.game import Game, learn_game
from playmill._score.measures import (
    KINDS,
    LEAST_SECONDS,
    SECONDS,
    Stretch,
    Usual,
    limits_of,
    measure,
    spans_of,
    usual_of,
)  # fmt: skip
from playmill._score.result import Moment, Score
from playmill._score.takes import Real, Take, read_real, read_rollouts, real_takes, unscaled, usual_format
from playmill._score.verdicts import Verdict, judge, summary_of, survival

_WORST = 3  # moments of each kind, for the report
_SHOWN = 1.5  # seconds on each side of one


@dataclass(frozen=True)
class Yardstick:
    """All that real play says about rollouts of one rate, size and length."""

    game: Game
    usual: Usual
    limits: dict[str, float]
    figures: dict[str, Any]

    @property
    def works(self) -> bool:
        return self.figures["playability"] is None or self.figures["playability"] > 0.4


def score(
    rollouts: str | Path, real: str | Path, *, workers: Workers = None, progress: Progress | None = None
) -> Score:
    """Judge a model's `rollouts`, video with the inputs that it was given, by `real` play of the same game.

    The real play is audited and repaired. The rollouts never are.
    """
    recordings, originals, progress = open_source(rollouts), open_source(real), progress or no_progress
    with Pool(workers) as pool:
        play = read_real(originals, pool, progress)
        takes, failed = read_rollouts(recordings, play, pool, progress)
        if not takes:
            name, why = next(iter(failed.items()))
            raise PlaymillError(f"No rollout in {rollouts} can be read. {name}: {why}")
        fps, size, warnings = usual_format(takes)
        seconds = float(np.median([len(take.sound) for take in takes])) / fps
        seconds = max(seconds / max(round(seconds / SECONDS), 1), LEAST_SECONDS)
        yardstick = _yardstick(play, real_takes(play, fps, size, pool, progress), seconds, pool)
        judged = []
        for own in pool.map(partial(_stretches, yardstick.game, yardstick.usual, SECONDS), takes):
            judged.append((own[0], [judge(stretch, yardstick.limits, own[0]) for stretch in own[1]]))
            progress("Judging", len(judged), len(takes))
    figures: dict[str, Any] = summary_of(judged) | survival(judged) | {"controls": _followed(yardstick.game, judged)}
    if not yardstick.works:
        figures |= {"playability": None, "interval": None}
    warnings = [*play.warnings, *warnings, *_doubts(takes, judged, yardstick, play)]
    warnings += [f"{name} is left out. {why}" for name, why in failed.items()]
    return Score(
        **figures,
        real=yardstick.figures,
        limits={name: round(own, 3) for name, own in yardstick.limits.items()},
        rollouts=[_described(take, *own) for take, own in zip(takes, judged, strict=True)],
        failed=failed,
        warnings=warnings,
        _moments=_worst(takes, judged, yardstick.game),
    )


def _yardstick(play: Real, takes: list[Take], seconds: float, pool: Pool) -> Yardstick:
    game = learn_game(takes, play)
    usual = usual_of(takes, game)
    measured = list(pool.map(partial(_stretches, game, usual, seconds), map(replace, takes)))
    limits = limits_of([stretch for _, own in measured for stretch in own])
    judged = [(fps, [judge(stretch, limits, fps) for stretch in own]) for fps, own in measured]
    afresh = survival([(fps, [verdict]) for fps, own in judged for verdict in own])
    return Yardstick(game, usual, limits, summary_of(judged) | afresh | {"controls": _followed(game, judged)})


def _stretches(game: Game, usual: Usual, seconds: float, take: Take) -> tuple[float, list[Stretch]]:
    take = replace(take)  # so that its picture is let go of afterwards
    return take.picture.fps, [measure(take, game, usual, *span) for span in spans_of(take, seconds)]


def _followed(game: Game, judged: list[tuple[float, list[Verdict]]]) -> dict[str, float | None]:
    total = sum((v.stretch.following for _, own in judged for v in own), np.zeros((len(game.controls), 2)))
    return {
        name: round(float(done / asked), 3) if asked >= 0.5 else None
        for name, (asked, done) in zip(game.controls, total, strict=True)
        if name in game.movers
    }


def _described(take: Take, fps: float, verdicts: list[Verdict]) -> dict[str, Any]:
    scores = [own.score for own in verdicts if own.score is not None]
    severities = {kind: [own.severities[kind] for own in verdicts if kind in own.severities] for kind in KINDS}
    return {
        "id": take.recording.id,
        "probe": take.recording.text("probe"),
        "seconds": round(len(take.sound) / fps, 2),
        "playability": round(float(np.mean(scores)), 4) if scores else None,
        "severities": {kind: round(max(own), 3) if own else None for kind, own in severities.items()},
        "failures": [{"kind": k, "frame": at} for own in verdicts for k, (at, _) in own.failures.items()],
    }


def _doubts(
    takes: list[Take], judged: list[tuple[float, list[Verdict]]], yardstick: Yardstick, play: Real
) -> list[str]:
    game, real, doubts = yardstick.game, yardstick.figures, []
    used = {name: None for take in takes for name, values in take.inputs.items() if values.any()}
    if unknown := [name for name in used if name not in game.used]:
        doubts.append(
            f"The real play never uses {', '.join(unknown)}, so what that should do is not known. Add play that does."
        )
    if absent := [name for name in game.movers if not any(name in take.inputs for take in takes)]:
        doubts.append(f"The rollouts' logs lack {', '.join(absent)}, which is taken to be at rest.")
    if unscaled(takes, play):
        doubts.append(
            f"The real players' mice differ, and the rollouts are taken to have the middle one. Declare `{SCALE}`."
        )
    if not game.movers:
        return [
            *doubts,
            "Cannot tell: in the real play no control is seen to move the camera. Add more, or livelier, play.",
        ]
    short = [take.recording.id for take, (_, own) in zip(takes, judged, strict=True) if not own]
    still = [
        t.recording.id for t, (_, own) in zip(takes, judged, strict=True) if own and all(v.score is None for v in own)
    ]
    for ids, why in (
        (short, f"video and log last under {LEAST_SECONDS:g} s"),
        (still, "the inputs ask for too little motion"),
    ):
        if ids:
            doubts.append(f"Cannot tell for {count(len(ids), 'rollout')}, such as {ids[0]}: {why}.")
    if real["stretches"] < 10:
        doubts.append(
            f"The real play has only {real['stretches']} stretches to judge, so the limits are rough. Add some minutes."
        )
    elif real["playability"] < 0.7:
        doubts.append("The real play itself scores low, so this game suits the measures badly.")
    if not yardstick.works:
        doubts.append("Cannot tell, as the real play fails too. The measures need a camera that obeys at once.")
    if game.delays[1] - game.delays[0] > 0.045:
        doubts.append(
            f"Most of the real play is out of step, so any delay from {game.delays[0]:.2f} to {game.delays[1]:.2f} s "
            "passes. If that is the game's own lag, declare `input_lag_seconds`."
        )
    return doubts


def _worst(takes: list[Take], judged: list[tuple[float, list[Verdict]]], game: Game) -> list[Moment]:
    moments = []
    for kind in KINDS:
        found = [
            max((v.severities[kind], -place, v.failures[kind][1]) for v in own if kind in v.failures)
            for place, (_, own) in enumerate(judged)
            if any(kind in v.failures for v in own)
        ]
        for severity, place, frame in sorted(found, reverse=True)[:_WORST]:
            take, reach = takes[-place], round(_SHOWN * judged[-place][0])
            first, end = max(frame - reach, 0), min(frame + reach, len(take.sound))
            asked = {n: v[first:end].tolist() for n, v in take.inputs.items() if n in game.movers}
            moments.append(Moment(take.recording.id, kind, severity, take.video, frame, asked, first, end))
    return moments

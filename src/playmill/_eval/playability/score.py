"""`world score`: how playable a model's rollouts are, beside real play of the same game."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playmill._audit.corpus import open_source, open_unreviewed, source_folder
from playmill._core.errors import PlaymillError
from playmill._core.job import Job, Progress, Workers
from playmill._episode.episode import Episode
from playmill._eval.playability.calibration import ScoreCalibration, calibrate
from playmill._eval.playability.caveats import caveats
from playmill._eval.playability.episodes import (
    MeasuredEpisode,
    RealPlay,
    mended,
    read_real,
    read_rollouts,
    real_episodes,
    usual_format,
)
from playmill._eval.playability.figures import figures_of, rounded
from playmill._eval.playability.kinds import KINDS
from playmill._eval.playability.measures import LEAST_SECONDS, SECONDS, LearnedGame, MeasuredStretch, measure, spans_of
from playmill._eval.playability.parts import Tally
from playmill._eval.playability.result import (
    SOUND_PART,
    FailureMoment,
    PlayabilityFigures,
    RolloutFailure,
    RolloutScore,
    Score,
)
from playmill._eval.playability.scripts import read_scripts
from playmill._eval.playability.verdicts import JudgedEpisode, survival

_MOMENTS_PER_KIND = 3  # for the report
_MOMENT_SECONDS = 1.5  # on each side of one
_NEAR_MISS = 0.6  # of a limit
_SPARE_SECONDS = 0.3  # that a rollout may lack, such as a model's last frames
_SPARE_FRAMES = 2


def score(
    rollouts: str | Path, real: str | Path, *, workers: Workers = None, progress: Progress | None = None
) -> Score:
    """Judge how playable a world model's rollouts are: whether they show this game's world, and obey the inputs.

    What the game is like is learned from the real play, which is audited and repaired. The rollouts never are.

    Args:
        rollouts: The model's videos, each beside a log of the inputs that it was given, as `drive` writes them.
        real: Real play of the same game. Up to about an hour of it is used.
        workers: The number of processes, or a Ray address. By default one process for each core.
        progress: Called with a stage's name, the work done and the total.

    Returns:
        The playability, its parts, and the rate of each kind of failure, beside the same for the real play.

    Raises:
        PlaymillError: If no rollout can be read, or the real play is of several games or has no log that fits.
    """
    return score_rollouts(rollouts, real, Job(workers, progress))


def score_rollouts(rollouts: str | Path, real: str | Path, job: Job) -> Score:
    generated = open_unreviewed(rollouts)
    recorded = open_source(real)
    with job:
        return Scorer(read_real(recorded, job), job).judge(rollouts, generated).score


class JudgedRollouts(NamedTuple):
    score: Score
    calibration: ScoreCalibration
    ids: list[str]  # of the rows of the tally
    tally: Tally


@dataclass
class Scorer:
    """Scores sets of rollouts by one game's real play, which it measures once for each rate, size and length."""

    play: RealPlay
    job: Job
    _calibrations: dict[tuple[float, tuple[int, int], float], ScoreCalibration] = field(default_factory=dict)

    def judge(self, source: str | Path, generated: list[Episode]) -> JudgedRollouts:
        episodes, failed = self._read(source, generated)
        episodes, mendings = mended(episodes, self.play, self.job)
        fps, size, format_warnings = usual_format(episodes)
        calibration = self._calibration(fps, size, _stretch_seconds(episodes, fps))
        measured = self.job.run("Judging", partial(_measure, calibration.game), episodes)
        judged = [calibration.judged(*each) for each in measured]
        everything = judged + [JudgedEpisode(fps, [], delivered=0)] * len(failed)
        figures = figures_of(everything, calibration)
        tally = Tally.of(everything, calibration.norms)
        if not calibration.knows_a_control:
            figures["playability"] = figures["interval"] = None
        warnings = [*self.play.warnings, *mendings, *format_warnings]
        warnings += caveats(episodes, judged, figures, calibration, self.play)
        whole = tally.pooled()
        warnings += calibration.norms.regions.remarks(whole.regions, whole.stretches)
        warnings += [f"{name} counts as 0. {why}" for name, why in failed.items()]
        result = Score(
            **figures,
            real=_real_figures(calibration),
            limits={name: round(limit, 3) for name, limit in calibration.limits.items()},
            rollouts=list(_rollout_scores(episodes, judged, calibration)),
            failed=failed,
            warnings=warnings,
            _moments=[
                moment
                for kind, (part, _) in KINDS.items()
                for moment in _worst_moments(kind, episodes, judged, figures["parts"][part], calibration.norms.controls)
            ],
        )
        return JudgedRollouts(result, calibration, [*(episode.id for episode in episodes), *failed], tally)

    def _read(self, source: str | Path, generated: list[Episode]) -> tuple[list[MeasuredEpisode], dict[str, str]]:
        scripts = read_scripts(source_folder(source))
        episodes, failed = read_rollouts(generated, self.play, self.job)
        if not episodes:
            name, why = next(iter(failed.items()))
            raise PlaymillError(f"No rollout in {source} can be read. {name}: {why}")
        found = {episode.id for episode in generated}
        failed |= {name: "It is among the folder's probes, but is missing." for name in scripts if name not in found}
        return [scripts[each.id].imposed_on(each) if each.id in scripts else each for each in episodes], failed

    def _calibration(self, fps: float, size: tuple[int, int], seconds: float) -> ScoreCalibration:
        key = fps, size, round(seconds, 1)
        if key not in self._calibrations:
            references = real_episodes(self.play, fps, size, self.job)
            self._calibrations[key] = calibrate(self.play, references, key[2], self.job)
        return self._calibrations[key]


def _stretch_seconds(rollouts: list[MeasuredEpisode], fps: float) -> float:
    """The length of a usual rollout's stretches. Real play is cut to the same."""
    lengths = [len(rollout.usable) / fps for rollout in rollouts]
    seconds = float(np.median([length for length in lengths if round(length) >= LEAST_SECONDS] or [SECONDS]))
    stretches = max(round(seconds / SECONDS), 1)
    return max(seconds / stretches, LEAST_SECONDS)


def _measure(game: LearnedGame, rollout: MeasuredEpisode) -> tuple[float, list[MeasuredStretch], float]:
    """Its frame rate, its stretches, and the share of it that they cover."""
    rollout = replace(rollout)  # a copy, so that its cached pictures are freed afterwards
    fps = rollout.picture.fps
    spans = spans_of(rollout, SECONDS)
    judged = sum(int(rollout.usable[start:end].sum()) for start, end in spans)
    owed = max(len(rollout.usable), rollout.logged_seconds * fps)
    is_whole = spans and owed - judged <= max(_SPARE_SECONDS * fps, _SPARE_FRAMES)
    return fps, [measure(rollout, game, *span) for span in spans], 1 if is_whole else judged / owed


def _real_figures(calibration: ScoreCalibration) -> PlayabilityFigures:
    figures = figures_of(calibration.real, calibration)
    # Each stretch counts as a new start, as each rollout does.
    restarts = survival([JudgedEpisode(each.fps, [verdict]) for each in calibration.real for verdict in each.verdicts])
    figures["survival"] = restarts["survival"]
    figures["seconds_to_first_failure"] = restarts["seconds_to_first_failure"]
    return figures


def _rollout_scores(
    rollouts: list[MeasuredEpisode], judged: list[JudgedEpisode], calibration: ScoreCalibration
) -> Iterator[RolloutScore]:
    """Each is scored as if it were the only one."""
    scores = calibration.scores(Tally.of(judged, calibration.norms))
    for number, (rollout, result) in enumerate(zip(rollouts, judged, strict=True)):
        worst: dict[str, float | None] = {}
        for kind in KINDS:
            severities = [verdict.severities[kind] for verdict in result.verdicts if kind in verdict.severities]
            worst[kind] = round(max(severities), 3) if severities else None
        yield RolloutScore(
            id=rollout.id,
            probe=rollout.text("probe"),
            seconds=round(len(rollout.usable) / result.fps, 2),
            playability=rounded(scores.playability[number]) if calibration.knows_a_control else None,
            parts={part: rounded(values[number]) for part, values in scores.parts.items()},
            severities=worst,
            failures=[
                RolloutFailure(kind=kind, frame=moments.onset)
                for verdict in result.verdicts
                for kind, moments in verdict.failures.items()
            ],
        )


def _worst_moments(
    kind: str, rollouts: list[MeasuredEpisode], judged: list[JudgedEpisode], part: float | None, controls: list[str]
) -> Iterator[FailureMoment]:
    """At most one from each rollout, the worst first. Where the kind's `part` is weak, near misses count too."""
    least_severity = _NEAR_MISS if part is not None and part < SOUND_PART else 1
    candidates = []
    for rollout, result in zip(rollouts, judged, strict=True):
        peaks = [
            (verdict.severities[kind], verdict.moments[kind].peak, verdict.moments[kind].detail)
            for verdict in result.verdicts
            if verdict.severities.get(kind, 0) > least_severity
        ]
        if peaks:
            candidates.append((*max(peaks), rollout, result.fps))
    candidates.sort(key=lambda candidate: -candidate[0])
    for severity, frame, detail, rollout, fps in candidates[:_MOMENTS_PER_KIND]:
        margin = round(_MOMENT_SECONDS * fps)
        first = max(frame - margin, 0)
        end = min(frame + margin, len(rollout.usable))
        asked = {name: values[first:end].tolist() for name, values in rollout.inputs.items() if name in controls}
        yield FailureMoment(rollout.id, kind, severity, detail, rollout.video, frame, asked, first, end)

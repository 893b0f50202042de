"""Learn a game from its real play: once from all of it, and once without each fold."""

import operator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from playmill._core.job import Job
from playmill._eval.playability import controls, places
from playmill._eval.playability.currents import current_sums, learn_currents
from playmill._eval.playability.effects import ControlSeries, Effects, moments_of
from playmill._eval.playability.episodes import MeasuredEpisode, RealPlay
from playmill._eval.playability.game import GameResponse, learn_game
from playmill._eval.playability.leaps import Landings
from playmill._eval.playability.look import GameLook, LookSums
from playmill._eval.playability.measures import LearnedGame
from playmill._eval.playability.repeats import LEAST_RATE
from playmill._eval.playability.walls import walls_in

_FOLDS = 6
_MIN_FOLDS = 3  # of whole recordings; fewer recordings are cut
_MAX_IGNORED_NORM = 0.6  # the most ignored input that real play can excuse
_STRUCTURE_STRIDE = 8  # frames
_LONGEST_DELAY_SECONDS = 0.7  # beyond the game's own


class RealStretch(NamedTuple):
    start: int
    end: int
    fold: int


class _FoldSums(NamedTuple):
    look: LookSums
    moments: np.ndarray
    currents: np.ndarray
    landings: Landings

    def plus(self, other: "_FoldSums | None") -> "_FoldSums":
        return _FoldSums(*map(operator.add, self, other)) if other else self


def learn_camera(episodes: list[MeasuredEpisode], play: RealPlay) -> tuple[GameResponse, np.ndarray]:
    """What the controls do to the camera, and the shares of turning and of travel that real play itself misses.

    Where the camera is fixed, or seldom obeys, no control is taken to move it.
    """
    camera = learn_game(episodes, play)
    total = np.zeros((2, 2))
    for episode in episodes:
        total += np.sum(controls.ignored_steps(camera.observe_all(episode), episode.usable), 2)
    asked, missed = total
    if not camera.view_moves or missed.sum() > _MAX_IGNORED_NORM * asked.sum():
        camera = replace(camera, look=0 * camera.look, push=0 * camera.push)
    return camera, np.minimum(missed / (asked + 1e-9), _MAX_IGNORED_NORM)


def in_folds(spans: list[list[tuple[int, int]]]) -> list[list[RealStretch]]:
    """For each recording. A fold is whole recordings if there are enough, as those differ more than their parts."""
    recordings = np.cumsum([bool(each) for each in spans]) - 1
    stretches = sum(map(len, spans))
    folds = iter(np.arange(stretches) * _FOLDS // stretches)
    if recordings[-1] + 1 >= _MIN_FOLDS:
        folds = iter(np.repeat(recordings % _FOLDS, list(map(len, spans))))
    return [[RealStretch(*span, int(next(folds))) for span in each] for each in spans]


def learn(
    episodes: list[MeasuredEpisode], stretches: list[list[RealStretch]], play: RealPlay, job: Job
) -> tuple[LearnedGame, dict[int, LearnedGame]]:
    """The game as all of the play shows it, and by fold as the other folds show it."""
    camera, ignored = learn_camera(episodes, play)
    series = ControlSeries.of(episodes)
    sums: dict[int, _FoldSums] = {}
    # As copies, so that their cached pictures are not sent to the workers.
    tasks = list(zip(map(replace, episodes), stretches, strict=True))
    for by_fold in job.run("Learning the game", partial(_sums, series, play.lag), tasks):
        sums |= {fold: each.plus(sums.get(fold)) for fold, each in by_fold.items()}
    structure = [places.structure(episode.signature[episode.usable][::_STRUCTURE_STRIDE]) for episode in episodes]
    fps = float(np.median([episode.picture.fps for episode in episodes]))
    earliest, latest = play.delays
    walls = [wall for episode in episodes for wall in walls_in(camera.observe_all(episode))]

    def learned_from(folds: list[int]) -> LearnedGame:
        total = sums[folds[0]]
        for fold in folds[1:]:
            total = total.plus(sums[fold])
        return LearnedGame(
            camera=camera,
            ignored=ignored,
            structure=float(np.median(np.concatenate(structure))),
            walls=walls,
            look=GameLook.learn(total.look),
            currents=learn_currents(total.currents),
            landings=total.landings,
            effects=Effects.learn(series, total.moments),
            least_rate=min(LEAST_RATE, *(each.result.fps or LEAST_RATE for each in play.episodes)),
            # From a frame too early, which shows where a video does not start with the last real frame.
            delays=np.arange(round(min(earliest, 0) * fps) - 1, round((latest + _LONGEST_DELAY_SECONDS) * fps) + 1)
            / fps,
        )

    without = {fold: learned_from([other for other in sums if other != fold] or [fold]) for fold in sums}
    return learned_from(list(sums)), without


def _sums(series: ControlSeries, lag: float, task: tuple[MeasuredEpisode, list[RealStretch]]) -> dict[int, _FoldSums]:
    episode, stretches = task
    episode = replace(episode)  # a copy, so that its cached pictures are freed afterwards
    sums: dict[int, _FoldSums] = {}
    for start, end, fold in stretches:
        frames, views = episode.views.within(start, end)
        moments = moments_of(series, episode, start, end, round(lag * episode.picture.fps))
        look = LookSums.of(views[episode.usable[frames]])
        span = slice(start, end)
        own = _FoldSums(look, moments, current_sums(episode, span), Landings.of(episode, span))
        sums[fold] = own.plus(sums.get(fold))
    return sums

"""Sentences on where a score cannot be given, is rough, or rests on an assumption."""

from collections.abc import Iterator

from playmill._core.words import count
from playmill._corpus.mouse_scales import SCALE
from playmill._eval.playability.calibration import ScoreCalibration
from playmill._eval.playability.episodes import MeasuredEpisode, RealPlay, lacks_mouse_scale
from playmill._eval.playability.measures import LEAST_SECONDS
from playmill._eval.playability.norms import LOSS_Z
from playmill._eval.playability.parts import Tally
from playmill._eval.playability.result import PlayabilityFigures
from playmill._eval.playability.verdicts import JudgedEpisode
from playmill._media.source import Reduced

_MIN_REAL_STRETCHES = 10
_NOTABLE_DELAY_SECONDS = 0.045


def caveats(
    rollouts: list[MeasuredEpisode],
    judged: list[JudgedEpisode],
    figures: PlayabilityFigures,
    calibration: ScoreCalibration,
    play: RealPlay,
) -> Iterator[str]:
    yield from _about_inputs(rollouts, calibration, play)
    if not calibration.knows_a_control:
        yield "Cannot tell: in the real play no control is seen to move anything. Add more, or livelier, play."
        return
    if figures["playability"] is None:
        yield "Cannot tell: the rollouts' inputs ask for too little motion."
    shares = {rollout.id: result.delivered for rollout, result in zip(rollouts, judged, strict=True)}
    if short := [name for name, share in shares.items() if share == 0]:
        yield (
            f"A score of 0 goes to {count(len(short), 'rollout')}, such as {short[0]}: video and log last under "
            f"{LEAST_SECONDS:g} s, or cover too little of each other."
        )
    if partial := [name for name, share in shares.items() if 0 < share < 1]:
        yield f"Video or log is missing in {count(len(partial), 'rollout')}, such as {partial[0]}, and counts as 0."
    yield from _about_timing(rollouts, judged, calibration)
    yield from _about_real_play(calibration)


def _about_timing(
    rollouts: list[MeasuredEpisode], judged: list[JudgedEpisode], calibration: ScoreCalibration
) -> Iterator[str]:
    norms = calibration.norms
    if repeating := [each for each in rollouts if isinstance(each.video, Reduced)]:
        yield f"The rollouts repeat frames, and are judged at their own rate of {repeating[0].motion.fps:.3g} a second."
    if any(each.fps < norms.least_rate for each in judged):
        yield f"Under {norms.least_rate:.3g} frames a second, a game cannot be played. That lowers `timing`."
    strengths, errors = norms.effects.joint_strength(Tally.of(judged, norms).effects.sum(0))
    if strengths[0] > strengths[1:].max() + LOSS_Z * errors[0]:
        yield "The picture responds a frame before its inputs. Make the last real frame each video's frame 0."


def _about_inputs(rollouts: list[MeasuredEpisode], calibration: ScoreCalibration, play: RealPlay) -> Iterator[str]:
    camera = calibration.game.camera
    effects = dict(zip(calibration.norms.controls, calibration.norms.effects.is_clear, strict=True))
    known = [name for name in camera.controls if name in camera.moving_controls or effects.get(name)]
    used = dict.fromkeys(name for rollout in rollouts for name, values in rollout.inputs.items() if values.any())
    if unknown := [name for name in used if name not in camera.used]:
        yield f"The real play never uses {', '.join(unknown)}, so what that should do is not known. Add play that does."
    if known and (unclear := [name for name in used if name in camera.used and name not in known]):
        yield f"The real play shows no clear effect of {', '.join(unclear)}, so that is not judged. More play may help."
    if absent := [name for name in known if not any(name in rollout.inputs for rollout in rollouts)]:
        yield f"The rollouts' logs lack {', '.join(absent)}, which is taken to be at rest."
    if unused := [name for name in known if name not in used and name not in absent]:
        yield f"The rollouts never use {', '.join(unused)}, so that is not tested."
    if lacks_mouse_scale(rollouts, play):
        yield f"The real players' mice differ, and the rollouts are taken to have the middle one. Declare `{SCALE}`."


def _about_real_play(calibration: ScoreCalibration) -> Iterator[str]:
    stretches = sum(len(episode.verdicts) for episode in calibration.real)
    if stretches < _MIN_REAL_STRETCHES:
        yield f"The real play has only {stretches} stretches to judge, so the limits are rough. Add some minutes."
    shortest, longest = calibration.game.camera.delays
    if longest - shortest > _NOTABLE_DELAY_SECONDS:
        yield (
            f"Most of the real play is out of step, so any delay from {shortest:.2f} to {longest:.2f} s "
            "passes. If that is the game's own lag, declare `input_lag_seconds`."
        )

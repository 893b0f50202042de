"""Rollouts and real play in one form: a picture's motion, beside the inputs that should cause it."""

from collections import Counter
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from playmill._audit.audited import Audited
from playmill._audit.corpus import audit_episodes
from playmill._core.errors import PlaymillError
from playmill._core.job import Job
from playmill._core.memo import fingerprint
from playmill._core.series import mask_of
from playmill._core.words import count
from playmill._corpus.mouse_scales import SCALE, mouse_scale
from playmill._episode.controls import IN_MENU, MOUSE, is_additive
from playmill._episode.episode import Episode
from playmill._episode.reading import read_log
from playmill._episode.timeline import Repair, Timeline
from playmill._eval.playability.delivery import Mending
from playmill._eval.playability.repeats import without_repeats
from playmill._eval.playability.views import Views, read_views
from playmill._media.source import Reduced, Video
from playmill._vision.measure import Measurement, Unreadable, measure_videos
from playmill._vision.picture import REFERENCE_FPS, Picture, read_picture
from playmill._vision.record import Motion

_MAX_REAL_SECONDS = 3600  # of real play: more would cost time and tell no more
_FULL_DETAIL_WIDTH = 144  # pixels across, from which the motion record no longer depends on the size
_MIN_WIDTH = 48  # to which real play is reduced
_SAME_SCALE_RATIO = 1.3  # measured mouse scales within this factor may be one scale
_ASSUMED_SECONDS = 60  # of an episode, until some have been audited
_NO_VIDEO = Unreadable("It has no video of the same name beside it.")
_MIN_STRIDE = 1.05  # real play that is hardly faster than the rollouts is left as it is
_FORMAT_TOLERANCE = 0.2  # the share by which rollouts may differ in rate or width without a warning


@dataclass(frozen=True, kw_only=True)
class MeasuredEpisode(Episode):
    """A rollout, or an episode of real play that is reduced to the rollouts' rate and size."""

    video: Video
    digest: str  # of that video
    inputs: dict[str, np.ndarray]  # by control: (frames,), with the mouse in the real play's usual counts
    usable: np.ndarray  # (frames,) bool: those that can be judged
    source_frames: np.ndarray  # (frames,): each one's number before the video was reduced
    logged_seconds: float = 0  # of a rollout: how long its video should be

    @classmethod
    def of(
        cls,
        episode: Episode,
        video: Video,
        digest: str,
        inputs: dict[str, np.ndarray],
        usable: np.ndarray,
        source_frames: np.ndarray,
    ) -> Self:
        declared = {each.name: getattr(episode, each.name) for each in fields(Episode)}
        declared["video"] = video
        return cls(**declared, digest=digest, inputs=inputs, usable=usable, source_frames=source_frames)

    @property
    def motion(self) -> Motion:
        return Motion(self.digest)

    @cached_property
    def picture(self) -> Picture:
        return read_picture(self.motion)

    @cached_property
    def signature(self) -> np.ndarray:
        return self.motion.signature()

    @cached_property
    def flow(self) -> np.ndarray:
        return self.motion.flow()

    @cached_property
    def local(self) -> np.ndarray:
        return self.motion.local()

    @cached_property
    def views(self) -> Views:
        return read_views(self.video, self.motion)

    def actions(self, controls: list[str], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, controls), with the mouse as a speed, so that the frame rate does not matter."""
        absent = np.zeros(len(self.usable), np.float32)
        actions = np.empty((len(absent[rows]), len(controls)), np.float32)
        for column, name in enumerate(controls):
            factor = self.picture.fps / REFERENCE_FPS if is_additive(name) else 1
            actions[:, column] = self.inputs.get(name, absent)[rows] * factor
        return actions


@dataclass(frozen=True)
class RealPlay:
    """Real play that has been audited."""

    episodes: list[Audited]
    scale: float | None  # degrees for one of its usual counts
    factors: list[float]  # from each episode's counts to those
    declared: bool  # whether the scale is declared, and not only measured
    warnings: list[str]

    @property
    def lag(self) -> float:
        """The game's latency, in seconds."""
        return float(np.median([episode.lag / (episode.result.fps or 1) for episode in self.episodes]))

    @property
    def delays(self) -> tuple[float, float]:
        """The least and the most seconds. A model may have learned the lag, or an offset that most play shares."""
        offsets = [
            (episode.result.offset_frames or episode.lag) / (episode.result.fps or 1) for episode in self.episodes
        ]
        shared = float(np.median(offsets))
        return min(self.lag, shared), max(self.lag, shared)


def read_real(episodes: list[Episode], job: Job) -> RealPlay:
    """Audit random episodes, until there is enough usable play."""
    queue = [episode for episode in episodes if not episode.refuses_consent]  # reports show real play
    queue.sort(key=lambda episode: fingerprint(episode.id))
    audited: list[Audited] = []
    lengths: list[float] = []  # the usable seconds of each
    while len(audited) < len(queue) and sum(lengths) < _MAX_REAL_SECONDS:
        mean_seconds = np.mean([seconds for seconds in lengths if seconds] or [_ASSUMED_SECONDS])
        batch_size = int(_MAX_REAL_SECONDS / 2 / mean_seconds) + 1
        batch = audit_episodes(queue[len(audited) :][:batch_size], job)
        audited += batch
        lengths += map(_usable_seconds, batch)
    usable = sorted(compress(audited, lengths), key=lambda episode: episode.id)
    if not usable:
        raise PlaymillError(
            "None of the real play is a game with a log that fits its picture. `playmill audit` says why."
        )
    titles = {episode.title.casefold() for episode in usable if episode.title}
    if len(titles) > 1:
        raise PlaymillError(f"The real play is of several games: {', '.join(sorted(titles))}. Name one game's.")
    warnings = []
    if left_out := [episode.id for episode, seconds in zip(audited, lengths, strict=True) if not seconds]:
        warnings.append(
            f"Left out of the real play: {count(len(left_out), 'recording')}, such as {left_out[0]}. `audit` says why."
        )
    if len(audited) < len(queue):
        warnings.append(
            f"An hour of real play is enough, so {len(audited):,} of its {len(queue):,} recordings are used."
        )
    if any(episode.provenance != "captured" for episode in usable):
        warnings.append("Some of the real play's inputs are inferred, so its own score runs too high.")
    return RealPlay(usable, *_mouse_scales(usable), warnings)


def _usable_seconds(episode: Audited) -> float:
    if not (episode.readable and episode.is_play and episode.result.fps):
        return 0.0
    return float(_fault_free(episode).sum() / episode.result.fps)


def _fault_free(episode: Audited) -> np.ndarray:
    # A copy would weigh twice, which harms nothing.
    faults = [fault for fault in episode.result.faults if not fault.repairable and fault.kind != "duplicate"]
    return ~mask_of([(fault.start_frame, fault.end_frame) for fault in faults], episode.result.frames)


def _mouse_scales(episodes: list[Audited]) -> tuple[float | None, list[float], bool]:
    """The `scale`, `factors` and `declared` of `RealPlay`."""
    scales = list(map(mouse_scale, episodes))
    declared = [scale.degrees for scale in scales if scale and scale.origin == "declared"]
    known = declared or [scale.degrees for scale in scales if scale]
    if not known:
        return None, [1.0] * len(episodes), False
    usual = sorted(known)[len(known) // 2]
    factors = []
    for scale in scales:
        factor = scale.degrees / usual if scale else 1.0
        is_declared = scale is not None and scale.origin == "declared"
        may_be_noise = not is_declared and 1 / _SAME_SCALE_RATIO < factor < _SAME_SCALE_RATIO
        factors.append(1.0 if may_be_noise else factor)
    return usual, factors, bool(declared)


def real_episodes(real: RealPlay, fps: float, size: tuple[int, int] | None, job: Job) -> list[MeasuredEpisode]:
    """Repaired, and at no more than this rate and size, as both change what can be measured."""
    videos = []
    for episode in real.episodes:
        assert episode.result.fps
        original, _ = episode.shown()
        stride = Fraction(max(episode.result.fps / fps, 1)).limit_denominator(16)
        full = episode.size
        small = _at_least_legible(size) if size else full
        if small[0] >= min(_FULL_DETAIL_WIDTH, full[0]):
            small = full
        is_reduced = small != full or stride > _MIN_STRIDE
        videos.append(Reduced(original.path, original, stride, small) if is_reduced else original)
    tasks = zip(real.episodes, videos, measure_videos(videos, job), real.factors, strict=True)
    return list(job.map(_real_episode, tasks))


def _at_least_legible(size: tuple[int, int]) -> tuple[int, int]:
    """Or a model could hide its flaws in tiny frames, by making the real play as poor."""
    factor = max(_MIN_WIDTH / size[0], 1)
    return 2 * round(size[0] * factor / 2), 2 * max(round(size[1] * factor / 2), 1)


def _real_episode(task: tuple[Audited, Video, Measurement, float]) -> MeasuredEpisode:
    episode, video, measured, factor = task
    if isinstance(measured, Unreadable):
        raise PlaymillError(measured.reason)
    timeline = episode.load().timeline
    frames = video.kept(timeline.frames) if isinstance(video, Reduced) else np.arange(timeline.frames)
    inputs = timeline.inputs(replace(episode.repair, mouse_factor=factor), np.append(frames, timeline.frames))
    usable = inputs.covered & np.logical_and.reduceat(_fault_free(episode), frames)
    if IN_MENU in timeline.log.state:
        usable &= ~(inputs.state[:, timeline.log.state.index(IN_MENU)] > 0)
    columns = dict(zip(timeline.log.controls, inputs.actions.T, strict=True))
    return MeasuredEpisode.of(episode, video, measured.digest, columns, usable, frames)


def read_rollouts(episodes: list[Episode], real: RealPlay, job: Job) -> tuple[list[MeasuredEpisode], dict[str, str]]:
    """The rollouts, and by id why any cannot be read. None is repaired, as a delay or a mismatch is the model's."""
    measured = iter(measure_videos([episode.video for episode in episodes if episode.video], job))
    tasks = [(each, next(measured) if each.video else _NO_VIDEO, _mouse_factor(each, real)) for each in episodes]
    rollouts = []
    failed = {}
    for episode, rollout in zip(episodes, job.map(_rollout, tasks), strict=True):
        if isinstance(rollout, Unreadable):
            failed[episode.id] = rollout.reason
        else:
            rollouts.append(rollout)
    videos = without_repeats([each.video for each in rollouts], [each.motion for each in rollouts])
    return list(map(_at_its_own_rate, rollouts, videos, measure_videos(videos, job))), failed


def mended(rollouts: list[MeasuredEpisode], real: RealPlay, job: Job) -> tuple[list[MeasuredEpisode], list[str]]:
    """Without any padding or video levels that the real play lacks, and with a remark on each."""
    indexed = [(rollout.video, rollout.motion.index) for rollout in rollouts]
    mending = Mending.of(indexed, [episode.shown() for episode in real.episodes])
    videos = [mending.applied(*each) for each in indexed]
    return [
        rollout if isinstance(measured, Unreadable) else replace(rollout, video=video, digest=measured.digest)
        for rollout, video, measured in zip(rollouts, videos, measure_videos(videos, job), strict=True)
    ], mending.remarks


def _at_its_own_rate(rollout: MeasuredEpisode, video: Video, measured: Measurement) -> MeasuredEpisode:
    if not isinstance(video, Reduced) or isinstance(measured, Unreadable):
        return rollout
    frames = video.kept(len(rollout.usable))
    copies = np.diff(frames, append=len(rollout.usable))
    inputs = {
        name: np.add.reduceat(values, frames) / (1 if is_additive(name) else copies)
        for name, values in rollout.inputs.items()
    }
    usable = np.logical_and.reduceat(rollout.usable, frames)
    return replace(rollout, video=video, digest=measured.digest, inputs=inputs, usable=usable, source_frames=frames)


def _mouse_factor(rollout: Episode, real: RealPlay) -> float:
    """From a rollout's counts to the real play's usual ones. Its description can only choose among the real mice."""
    players = zip(real.episodes, real.factors, strict=True)
    its_players = [
        factor for each, factor in players if rollout.contributor and each.contributor == rollout.contributor
    ]
    is_known = its_players and min(its_players) == max(its_players) and len(its_players) > 1
    if SCALE in rollout.meta and real.declared and real.scale and not is_known:
        return float(np.clip(rollout.meta[SCALE] / real.scale, min(real.factors), max(real.factors)))
    return float(np.median(its_players or 1))


def _rollout(task: tuple[Episode, Measurement, float]) -> MeasuredEpisode | Unreadable:
    episode, measured, factor = task
    if episode.problem:
        return Unreadable(episode.problem)
    if isinstance(measured, Unreadable):
        return measured
    if not (episode.video and episode.log and episode.has_inputs):
        return Unreadable("It has no log of the same name beside it.")
    try:
        index = measured.motion.index
        timeline = Timeline.of(read_log(episode, index).log, index)
    except PlaymillError as error:
        return Unreadable(str(error))
    inputs = timeline.inputs(Repair(mouse_factor=factor))
    columns = dict(zip(timeline.log.controls, inputs.actions.T, strict=True))
    frames = np.arange(timeline.frames)
    rollout = MeasuredEpisode.of(episode, episode.video, measured.digest, columns, inputs.covered, frames)
    _, log_end = timeline.log.span
    return replace(rollout, logged_seconds=log_end / timeline.unit / float(index.fps))


def usual_format(episodes: list[MeasuredEpisode]) -> tuple[float, tuple[int, int], list[str]]:
    """The rate and size of most frames, and a warning if others differ."""
    frames = Counter[tuple[float, int, int]]()
    for episode in episodes:
        index = episode.motion.index
        frames[round(float(index.fps), 2), index.width, index.height] += index.frames
    fps, width, height = frames.most_common(1)[0][0]
    for other_fps, other_width, _ in frames:
        width_ratio = min(other_width, _FULL_DETAIL_WIDTH) / min(width, _FULL_DETAIL_WIDTH)
        if abs(other_fps / fps - 1) > _FORMAT_TOLERANCE or abs(width_ratio - 1) > _FORMAT_TOLERANCE:
            usual = f"{width}x{height} at {fps:g} frames a second"
            return fps, (width, height), [f"The rollouts differ in size or rate, and are judged as if {usual}."]
    return fps, (width, height), []


def lacks_mouse_scale(episodes: list[MeasuredEpisode], real: RealPlay) -> bool:
    """Whether the real players' mice differ, and some rollout does not say whose it has."""
    if max(real.factors) <= _SAME_SCALE_RATIO * min(real.factors):
        return False
    players = {episode.contributor for episode in real.episodes} - {None}
    with_mouse = [episode for episode in episodes if set(MOUSE) & episode.inputs.keys()]
    return any(SCALE not in episode.meta and episode.contributor not in players for episode in with_mouse)

"""Whether there is a world behind the pictures: it has depth, it lasts, things happen in it, and it has new places."""

from dataclasses import dataclass

import cv2
import numpy as np

from playmill._core.series import smooth, window_means
from playmill._eval.playability.controls import MOVING
from playmill._eval.playability.episodes import MeasuredEpisode
from playmill._eval.playability.game import ObservedMotion
from playmill._eval.playability.look import GameLook
from playmill._eval.playability.views import HEIGHT, WIDTH, blurred
from playmill._vision.grid import X, Y
from playmill._vision.picture import NOISE, REFERENCE_FPS
from playmill._vision.record import COLUMNS, ROWS

_MIN_SHIFT = 0.002  # picture widths in a step, for the view to be moving
_MAX_SHIFT = 0.06  # faster flow is too uncertain
_SCENE_CELL_SHARE = 0.9  # of a cell of the flow, that must show the scene
_MIN_SCENE_CELLS = 24
_MIN_IN_SIGHT = 0.3  # of the scene, for two views to be compared
_LONG_AGO_SECONDS = 1
_MEMORY_SECONDS = 6
_NEW_RADIANS = 0.6  # of turning, that lead to a new view
_NEW_TRAVEL_SECONDS = 0.5  # at full speed, that do
LIVELY_VIEWS = 8  # over which changes are gathered
_FLASH_VIEWS = 2
_FADING_VIEWS = 2
_MAX_DISSOLVING_SHARE = 0.1  # or one flash that dies away would stand for a whole stretch
# A line by the log of the steps' mismatch, a little under the mean persistence in first-person play.
_LEAST_PERSISTENCE, _PERSISTENCE_SLOPE = -0.21, -0.33
_TONE_BANDS = 4
_BRISK_PERCENTILE = 75  # of the steps. In others, a frame that is only softer spreads a faint change all over
_FEW_STEPS = 10  # in which something moves, which tell nothing of its speed
_SMOOTHING, _SURROUND = 0.8, 4.0  # blurs, in pixels

# In levels of brightness.
_DARK_LEVELS = 8  # keeps the logarithm of black finite
_CHANGED_LEVELS = 16
_THUMBNAIL_NOISE = 0.3
_STILL_LEVELS = 0.05  # the mean change of a still picture
_BACKGROUND_NOISE = 3
_MIN_THING = 50  # summed over its pixels

# These keep a ratio or a logarithm from magnifying noise.
_PARALLAX_FLOOR = 0.05
_TONE_FLOOR = 0.005
_AREA_FLOOR = 0.01
_ENERGY_FLOOR = 0.01
_MISMATCH_FLOOR = 0.05
_TINT_FLOOR = 0.5
_DETAIL_FLOOR = 0.15  # and a video autoencoder makes some frames a little softer


@dataclass(frozen=True)
class ViewedStretch:
    motion: ObservedMotion
    look: GameLook
    frames: np.ndarray  # (views,): the number of each
    views: np.ndarray  # (views, HEIGHT, WIDTH, 3) YUV

    @property
    def episode(self) -> MeasuredEpisode:
        return self.motion.episode

    @property
    def span(self) -> slice:
        return self.motion.span

    def by_view(self, series: np.ndarray, views: int = 1) -> np.ndarray:
        """From a value for each step to the mean of those from each view to the next, or to one so many later."""
        firsts = self.frames - self.span.start
        return window_means(series, firsts, (firsts + views * self.episode.views.stride).clip(max=len(series)))

    def flow(self) -> np.ndarray:
        return np.nan_to_num(self.episode.flow[self.span].astype(np.float32))


def scene_traits(stretch: ViewedStretch) -> dict[str, np.ndarray]:
    """By trait, a value for each view. NaN where it cannot be told."""
    picture = stretch.episode.picture
    span = stretch.span
    is_elsewhere = _led_elsewhere(stretch)
    # Of every frame, or a model could draw only those well that have a view.
    tones = stretch.episode.views.tones[span]
    tone_steps = np.abs(np.diff(tones, axis=0, append=tones[-1:]))
    return {
        "parallax": stretch.by_view(_parallax(stretch)),
        "short_persistence": persistence(stretch, 1),
        "long_persistence": persistence(stretch, 3),
        "fading": _fading(stretch),
        "dissolves": _dissolves(stretch),
        "flashing": _flashing(stretch),
        "new_tones": np.where(is_elsewhere, _new_tones(stretch), np.nan),
        "new_views": np.where(is_elsewhere, stretch.by_view(_new_views(stretch)), np.nan),
        "liveliness": _liveliness(stretch),
        "solidity": _solidity(stretch),
        "bustle": _bustle(stretch),
        "briskness": _briskness(stretch),
        "strobing": np.log(stretch.by_view(tone_steps[:, :2].sum(1)) + _TINT_FLOOR),
        "pulsing": np.log(stretch.by_view(tone_steps[:, 2]) + _DETAIL_FLOOR),
        "unexplained_change": np.log(stretch.by_view(picture.jump[span]) + _MISMATCH_FLOOR),
        "stutter": stretch.by_view(_stutter(stretch)),
    }


def _stutter(stretch: ViewedStretch) -> np.ndarray:
    """For each step, how far its amount of motion differs from the next one's, from 0 to 1."""
    amount = stretch.episode.views.stir[stretch.span, 0] + _STILL_LEVELS
    return np.append(np.abs(np.diff(amount)) / (amount[1:] + amount[:-1]), np.nan)


def _parallax(stretch: ViewedStretch) -> np.ndarray:
    """For each step in which the view moves, the log of the share of the flow that no flat picture could show.

    A picture that slides, zooms or tilts has a quadratic flow. Depth lasts from step to step, and errors do not.
    """
    is_scene = (stretch.look.scene > 0).astype(np.float32)
    cells = cv2.resize(is_scene, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA).ravel() > _SCENE_CELL_SHARE
    cells |= cells.sum() < _MIN_SCENE_CELLS
    flow = stretch.flow().reshape(-1, 2, ROWS * COLUMNS)[..., cells]
    flow[:, 1] *= ROWS / COLUMNS
    flat, _ = np.linalg.qr(np.column_stack([X**0, X, Y, X * X, X * Y, Y * Y])[cells])
    rest = flow - flow @ flat @ flat.T
    lasting, total = (np.append((part[1:] * part[:-1]).mean((1, 2)), 0) for part in (rest, flow))
    picture = stretch.episode.picture
    span = stretch.span
    shift = picture.per_step(picture.shift[span])
    moves = picture.valid[span] & (shift > _MIN_SHIFT) & (shift < _MAX_SHIFT) & (total > _MIN_SHIFT**2 / 2)
    motion = stretch.motion
    if motion.game.push.any():  # a turn alone shows no depth
        moves &= (np.linalg.norm(motion.travel, axis=1) > MOVING) & (np.linalg.norm(motion.velocity, axis=1) > MOVING)
    share = np.sqrt(lasting.clip(0) / (total.clip(0) + 1e-12)).clip(max=1)
    return np.where(moves, np.log(share + _PARALLAX_FLOOR), np.nan)


def persistence(stretch: ViewedStretch, apart: int) -> np.ndarray:
    """How alike each view is to one so many later, once the flow between is undone. NaN if little stays in sight."""
    count = len(stretch.frames) - apart
    alike = np.full(len(stretch.frames), np.nan)
    if count < 1:
        return alike
    steps = apart * stretch.episode.views.stride if stretch.motion.game.view_moves else 0
    x, y, in_sight = _followed(stretch, count, steps)
    tones = np.log(stretch.views[..., 0] + _DARK_LEVELS)
    detail = blurred(tones, _SMOOTHING) - blurred(tones, _SURROUND)
    before = detail[:count, 1::2, 1::2] * in_sight
    after = _sampled(detail[apart:], x, y) * in_sight
    pairs = (before, after), (before, before), (after, after)
    product, *squares = ((a * b).sum((1, 2)) + _ENERGY_FLOOR for a, b in pairs)
    is_enough = in_sight.mean((1, 2)) > _MIN_IN_SIGHT * np.mean(stretch.look.scene > 0)
    alike[:count] = np.where(is_enough, product / np.sqrt(np.prod(squares, 0)), np.nan)
    return alike


def _fading(stretch: ViewedStretch) -> np.ndarray:
    """How far each view's persistence falls short of what its steps promise. A cross-fade matches at every step."""
    mismatch = stretch.by_view(stretch.episode.picture.jump[stretch.span], _FADING_VIEWS)
    promised = _LEAST_PERSISTENCE + _PERSISTENCE_SLOPE * np.log(mismatch + _MISMATCH_FLOOR)
    return (promised - persistence(stretch, _FADING_VIEWS)).clip(0)


def _dissolves(stretch: ViewedStretch) -> np.ndarray:
    """The share of the change after each view that is a slow ramp in a plain area. It needs no flow."""
    ramps, change = (stretch.by_view(series) for series in stretch.episode.views.ramps[stretch.span].T)
    return (ramps / (change + _STILL_LEVELS)).clip(max=_MAX_DISSOLVING_SHARE)


def _bustle(stretch: ViewedStretch) -> np.ndarray:
    """The log of the change in a step, after each view. NaN in a pause, which says nothing of how fast things move."""
    change = stretch.by_view(stretch.episode.views.stir[stretch.span, 0])
    return np.log(np.where(change > _STILL_LEVELS, change, np.nan))


def _briskness(stretch: ViewedStretch) -> np.ndarray:
    """The log of the usual change in a step, where there is any. It shows speed, however many things move."""
    change, squares = stretch.episode.views.stir[stretch.span].T
    moves = change > _STILL_LEVELS
    usual = np.percentile(squares[moves] / change[moves], _BRISK_PERCENTILE) if moves.sum() > _FEW_STEPS else np.nan
    return np.full(len(stretch.frames), np.log(usual))


def _solidity(stretch: ViewedStretch) -> np.ndarray:
    """The log of the levels by which things stand out from a fixed camera's background. Ghosts do so faintly."""
    views = stretch.views
    standing_out = (np.linalg.norm(views - np.median(views, axis=0), axis=3) - _BACKGROUND_NOISE).clip(0)
    total = standing_out.sum((1, 2))
    levels = np.square(standing_out).sum((1, 2)) / total.clip(_MIN_THING)
    return np.where(total > _MIN_THING, np.log(levels + 1), np.nan)


def _flashing(stretch: ViewedStretch) -> np.ndarray:
    """By how many levels each view's mean colour stands out from those on both sides. Jumps can hide in flashes."""
    colours = np.pad(stretch.views.mean((1, 2)), ((_FLASH_VIEWS, _FLASH_VIEWS), (0, 0)), "edge")
    own = colours[_FLASH_VIEWS:-_FLASH_VIEWS]
    sides = colours[: len(own)], colours[-len(own) :]
    return np.min([np.linalg.norm(own - side, axis=1) for side in sides], axis=0)


def _followed(stretch: ViewedStretch, count: int, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the flow takes every second pixel of the first `count` views, and whether it is in the scene all along."""
    rows, columns = np.mgrid[1:HEIGHT:2, 1:WIDTH:2].astype(np.float32)
    x, y = np.tile(columns, (count, 1, 1)), np.tile(rows, (count, 1, 1))
    is_scene = stretch.look.scene > 0
    in_sight = np.tile(is_scene[1::2, 1::2], (count, 1, 1))
    flow = np.moveaxis(stretch.flow(), 1, 3)
    for step in range(steps):
        their_flow = flow[stretch.frames[:count] - stretch.span.start + step]
        moved = _sampled(their_flow, (x + 0.5) * (COLUMNS / WIDTH) - 0.5, (y + 0.5) * (ROWS / HEIGHT) - 0.5)
        x += moved[..., 0] * WIDTH
        y += moved[..., 1] * HEIGHT
        in_sight &= (x >= 0) & (x <= WIDTH - 1) & (y >= 0) & (y <= HEIGHT - 1)
    return x, y, in_sight & is_scene[y.clip(0, HEIGHT - 1).astype(int), x.clip(0, WIDTH - 1).astype(int)]


def _sampled(pictures: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each picture at its own points, which are (pictures, rows, columns)."""
    count, height, width = pictures.shape[:3]
    stack = np.ascontiguousarray(pictures).reshape(count * height, *pictures.shape[2:])
    rows = y.clip(0, height - 1) + height * np.arange(count, dtype=np.float32)[:, None, None]
    found = cv2.remap(stack, x.clip(0, width - 1).reshape(count, -1), rows.reshape(count, -1), cv2.INTER_LINEAR)
    return found.reshape(*x.shape, *pictures.shape[3:])


def _led_elsewhere(stretch: ViewedStretch) -> np.ndarray:
    """For each view, whether it should be new. Inputs that lead back, or into a wall, rightly show nothing new."""
    motion = stretch.motion
    if not motion.game.moving_controls:
        return np.ones(len(stretch.frames), bool)
    yaw, pitch = (np.cumsum(motion.look, axis=0) * REFERENCE_FPS / motion.fps).T
    travel = motion.travel @ [1j, 1] * (np.linalg.norm(motion.velocity, axis=1) > MOVING)
    rotates = motion.episode.picture.first_person
    heading = np.exp(1j * yaw) if rotates else yaw
    place = np.cumsum(travel * (heading if rotates else 1)) / motion.fps
    poses = np.column_stack([heading / _NEW_RADIANS, pitch / _NEW_RADIANS, place / _NEW_TRAVEL_SECONDS])
    distances = _distance_to_earlier(np.hstack([poses.real, poses.imag]), np.arange(len(poses)) / motion.fps)
    is_far = stretch.by_view(distances) * np.sqrt(2 * poses.shape[1]) > 1
    # Nobody retraces a curve exactly.
    curves = (travel != 0) & motion.push.any(1) & (smooth(motion.aiming, motion.fps) > NOISE) & (motion.aiming > 0)
    return is_far | (stretch.by_view(curves * 1.0) > 0)


def _new_tones(stretch: ViewedStretch) -> np.ndarray:
    """The log of how unlike any earlier view each is, by the sorted tones of its bands. Sliding changes them little."""
    tones = np.log(blurred(stretch.views[..., 0], _SMOOTHING) + _DARK_LEVELS)
    bands = np.array_split(np.arange(HEIGHT), _TONE_BANDS)
    described = np.hstack([np.sort(tones[:, rows][:, stretch.look.scene[rows] > 0], axis=1) for rows in bands])
    return np.log(_distance_to_earlier(described, stretch.frames / stretch.episode.picture.fps) + _TONE_FLOOR)


def _new_views(stretch: ViewedStretch) -> np.ndarray:
    """For each frame, the log of how unlike any earlier one it is. A loop brings that to nothing."""
    cells = stretch.episode.signature[stretch.span].astype(np.float32)
    return np.log(_distance_to_earlier(cells, np.arange(len(cells)) / stretch.episode.picture.fps) + _THUMBNAIL_NOISE)


def _distance_to_earlier(vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """For each vector, the root mean square of its difference from the nearest that came some seconds before."""
    vectors = vectors - vectors.mean(0)
    products = vectors @ vectors.T / vectors.shape[1]
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    age = seconds[:, None] - seconds
    nearest = np.where((age >= _LONG_AGO_SECONDS) & (age <= _MEMORY_SECONDS), squares.clip(0), np.inf).min(1)
    return np.where(np.isfinite(nearest), np.sqrt(nearest), np.nan)


def _liveliness(stretch: ViewedStretch) -> np.ndarray:
    """The log of the share of the scene that changes soon after each view."""
    luma = blurred(stretch.views[..., 0], _SMOOTHING)
    later = np.arange(len(luma))[:, None] + np.arange(1, LIVELY_VIEWS + 1)
    change = np.abs(luma[later.clip(max=len(luma) - 1)] - luma[:, None]).max(1)
    share = stretch.look.in_scene((change / _CHANGED_LEVELS).clip(max=1) ** 2)
    return np.where(later[:, -1] < len(luma), np.log(share + _AREA_FLOOR), np.nan)

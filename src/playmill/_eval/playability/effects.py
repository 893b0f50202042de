"""Whether each control has its effect, whatever that is: a turn, a sprite's step, the flash of a gun.

For each control, real play gives one channel of a canonical correlation: the mix of the control's recent history and
the mix of the picture's series that agree best, once the other controls are allowed for. A rollout should show it as
strongly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from playmill._audit.response.model import TERMS, history
from playmill._core.series import delayed, smooth
from playmill._episode.controls import is_additive, is_switch
from playmill._eval.playability.episodes import MeasuredEpisode
from playmill._play.gains import busiest
from playmill._vision.record import COLUMNS, ROWS

_MOST_CONTROLS = 16
_LEAD_SECONDS = 1  # of inputs before a stretch, whose effects reach into it
_TREND_SECONDS = 0.9  # slower changes are the scene's, and are taken out
_WHITENING = 0.3
_MOST_SERIES = 32  # for one control: of hundreds, a few minutes of play would fit the noise
_RIDGE_STEPS = 600
_RIDGE_SHARE = 0.05
_TERM_RIDGE = 0.01
_QUIET_SHARE = 0.1  # of the series' mean variance, which is added to each so that a rare flicker tells little
_CLEAR_Z = 3.5
_USUAL_SHORTFALL = 0.12  # of an effect in other real play, however long
_USUAL_REMNANT = 0.1  # of a dead control's effect, through the controls that go with it
_LOG_ODDS_OF_DEAD = -3  # before any is seen
_STICK_LINEAR_UNITS = 3
_TERMS_EACH = 2 * TERMS

# The size from which a series of the picture counts only logarithmically.
_FLOW_UNIT = 0.005  # of the picture
_LOCAL_UNIT = 2  # pixels
_CELL_UNIT = 4  # levels of brightness


@dataclass(frozen=True)
class ControlSeries:
    """The controls whose effects are learned."""

    units: dict[str, float]  # by control: an axis's usual size, or 0 for a key
    two_way: frozenset[str]  # the axes that go both ways

    @classmethod
    def of(cls, episodes: list[MeasuredEpisode]) -> Self:
        names = list(dict.fromkeys(name for episode in episodes for name in episode.inputs))
        actions = np.concatenate([episode.actions(names) for episode in episodes])
        changes = np.count_nonzero(np.diff(actions, axis=0), axis=0)
        chosen = sorted(sorted(busiest(actions), key=lambda column: -changes[column])[:_MOST_CONTROLS])
        columns = {names[column]: actions[:, column] for column in chosen}
        units = {name: 0 if is_switch(name, each) else float(np.abs(each).mean()) for name, each in columns.items()}
        return cls(units, frozenset(name for name, each in columns.items() if each.min() < 0))

    def terms(self, episode: MeasuredEpisode, start: int, end: int) -> np.ndarray:
        """(steps, controls * _TERMS_EACH). A key acts while held or when pressed, an axis by its value or its size."""
        fps = episode.picture.fps
        lead = round(_LEAD_SECONDS * fps)
        actions = episode.actions(list(self.units), np.arange(start - lead, end).clip(0, len(episode.usable) - 1))
        forms = []
        for values, (name, unit) in zip(actions.T, self.units.items(), strict=True):
            if unit:
                # A mouse's flicks would outweigh its fine aim. A stick has none, and is compressed less.
                linear_units = 1 if is_additive(name) else _STICK_LINEAR_UNITS
                value = linear_units * np.arcsinh(values / unit / linear_units)
                forms += [value, np.abs(value) * (name in self.two_way)]
            else:
                forms += [values, np.diff(values, prepend=values[0]).clip(0)]
        return _quick_part(history(np.reshape(forms, (-1, len(actions))).T, fps)[lead:], fps)


def picture_series(episode: MeasuredEpisode, start: int, end: int) -> np.ndarray:
    """(steps, series): the flow, the motion of small things and of colours, and each cell's brightness and change."""
    picture = episode.picture
    steps = end - start
    flow = np.nan_to_num(episode.flow[start:end].astype(np.float32))
    regions = flow.reshape(steps, 2, ROWS // 3, 3, COLUMNS // 4, 4).mean((3, 5)).reshape(steps, -1)
    camera = picture.per_step(np.column_stack([picture.look[start:end], picture.forward[start:end]]))
    cells = episode.signature[np.arange(start, end + 1).clip(max=picture.frames - 1)].astype(np.float32)
    series = [
        np.hstack([camera, regions]) / _FLOW_UNIT,
        episode.local[start:end].astype(np.float32) / _LOCAL_UNIT,
        episode.views.colour_flow[start:end].reshape(steps, -1).astype(np.float32) / _LOCAL_UNIT,
        np.abs(np.diff(cells, axis=0)) / _CELL_UNIT,
        _without_trend(cells[1:], picture.fps) / _CELL_UNIT,
    ]
    return _quick_part(np.arcsinh(np.hstack(series), dtype=np.float32), picture.fps)


def _without_trend(series: np.ndarray, fps: float) -> np.ndarray:
    return (series - smooth(series, _TREND_SECONDS * fps)).astype(np.float32)


def _quick_part(series: np.ndarray, fps: float) -> np.ndarray:
    """What changes quickly tells a cause from what only tends to go with it."""
    series = _without_trend(series, fps)
    return series - _WHITENING * delayed(series, 1)


def moments_of(controls: ControlSeries, episode: MeasuredEpisode, start: int, end: int, delay: int) -> np.ndarray:
    """The sums of products of the controls' terms and the picture's series, which follow them in the same matrix."""
    both = np.hstack([controls.terms(episode, start - delay, end - delay), picture_series(episode, start, end)])
    both = np.column_stack([both, np.ones(end - start, np.float32)])[episode.usable[start:end]]
    return both.T @ both


@dataclass(frozen=True)
class Effects:
    """Each has a column for each control."""

    controls: ControlSeries
    caused: np.ndarray  # (terms, controls): the channel's part that the control itself causes
    others: np.ndarray  # (terms, controls): the part that the other controls cause
    seen: np.ndarray  # (series, controls): the channel, as the picture shows it

    @classmethod
    def learn(cls, controls: ControlSeries, moments: np.ndarray) -> Self:
        steps = max(moments[-1, -1], 1)
        terms = len(controls.units) * _TERMS_EACH
        moments = moments[:-1, :-1].astype(float)
        xx, xy, yy = moments[:terms, :terms], moments[:terms, terms:], moments[terms:, terms:]
        xx_inverse = np.linalg.inv(xx + np.diag(_TERM_RIDGE * xx.diagonal() + 1))
        gains = xx_inverse @ xy
        noise = yy - xy.T @ gains
        variances = noise.diagonal() + _QUIET_SHARE * noise.diagonal().mean() + 1
        ridge = (_RIDGE_STEPS / steps + _RIDGE_SHARE) * variances
        seen = np.zeros((len(yy), len(controls.units)))
        for control, own in enumerate(np.arange(terms).reshape(-1, _TERMS_EACH)):
            # Its terms are whitened by the spread that the other controls do not share.
            responses = gains[own].T @ np.linalg.cholesky(np.linalg.inv(xx_inverse[np.ix_(own, own)]))
            series = np.argsort(-np.square(responses).sum(1) / variances)[:_MOST_SERIES]
            their_noise = noise[np.ix_(series, series)]
            candidates = np.linalg.solve(their_noise + np.diag(ridge[series]), responses[series])
            _, mixes = np.linalg.eigh(responses[series].T @ candidates)
            channel = candidates @ mixes[:, -1]
            seen[series, control] = channel / np.sqrt(abs(channel @ their_noise @ channel) / steps + 1e-12)
        is_own = np.repeat(np.eye(len(controls.units)), _TERMS_EACH, axis=0)
        predicted = gains @ seen
        parts = predicted * is_own, predicted * (1 - is_own), seen
        return cls(controls, *(part.astype(np.float32) for part in parts))

    def sums(self, episode: MeasuredEpisode, start: int, end: int, delays: np.ndarray) -> np.ndarray:
        """(2, delays, controls): the sums of caused², and of caused times seen, if the inputs act so many frames late.

        The second over the first is the effect's gain. What the other controls explain is taken out of both.
        """
        terms = self.controls.terms(episode, start - delays[-1], end - delays[0])
        usable = episode.usable[start:end]
        caused, others = (
            sliding_window_view(terms @ part, end - start, axis=0)[delays[-1] - delays] * usable
            for part in (self.caused, self.others)
        )
        shared = (caused * others).sum(2, keepdims=True) / (np.square(others).sum(2, keepdims=True) + 1)
        caused = caused - shared * others
        seen = (picture_series(episode, start, end) @ self.seen).T
        return np.stack([np.square(caused).sum(2), (caused * seen).sum(2)])


@dataclass(frozen=True)
class EffectNorms:
    """How the effects show in real play that they were not learned from. Each array has a value for each control."""

    gain: np.ndarray
    noise: np.ndarray  # the variance of a gain, times the sum of caused²
    idle_noise: np.ndarray  # the same where the effect is absent. It is less, as effects vary, such as by the weapon
    error: np.ndarray  # of the gain, as a share of it
    is_clear: np.ndarray  # whether the real play shows the effect beyond doubt. Only those are judged
    stretches: int  # of real play

    @classmethod
    def of(cls, on_time: np.ndarray, too_late: np.ndarray) -> Self:
        """Each is (stretches, 2, controls) sums: at the game's delay, and at one by which the effects are over."""
        gain, noise = _gain_and_noise(on_time)
        _, idle_noise = _gain_and_noise(too_late)
        z_scores = gain * np.sqrt(on_time[:, 0].sum(0) / noise)
        error = 1 / z_scores.clip(_CLEAR_Z)
        return cls(gain, noise, np.minimum(idle_noise, noise), error, z_scores > _CLEAR_Z, len(on_time))

    def strengths(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (2, ..., controls) `sums` to each effect's size, where real play's is 1, and its standard error."""
        asked, shown = sums
        gain = np.where(self.is_clear, self.gain, np.nan)
        asked = np.where(asked > 0, asked, np.nan)
        return shown / asked / gain, np.sqrt(self.noise / asked) / gain

    def chance_of_dead(self, sums: np.ndarray) -> np.ndarray:
        """For each effect, the chance that it is absent altogether, and not as in real play."""
        strengths, errors = self.strengths(sums)
        idle_errors = errors * np.sqrt(self.idle_noise / self.noise)
        if_alive = self._log_density(strengths, 1, np.sqrt(errors**2 + self.error**2 + _USUAL_SHORTFALL**2))
        if_dead = self._log_density(strengths.clip(0), 0, np.hypot(idle_errors, _USUAL_REMNANT))
        return expit(if_dead - if_alive + _LOG_ODDS_OF_DEAD)

    def joint_strength(self, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for all controls together, each weighted by its precision. NaN if none is used."""
        strengths, errors = self.strengths(sums)
        precision = np.nansum(errors**-2, -1)
        precision = np.where(precision > 0, precision, np.nan)
        return np.nansum(strengths / errors**2, -1) / precision, precision**-0.5

    def _log_density(self, values: np.ndarray, mean: float, deviation: np.ndarray) -> np.ndarray:
        """Of Student's t, less a constant: a few real stretches may understate the noise."""
        spread = np.log1p(((values - mean) / deviation) ** 2 / max(self.stretches - 1, 1))
        return -self.stretches / 2 * spread - np.log(deviation)


def _gain_and_noise(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    asked, shown = sums.sum(0)
    gain = shown / (asked + 1e-9)
    scatter = np.square(sums[:, 1] - gain * sums[:, 0]).sum(0) * len(sums) / max(len(sums) - 1, 1)
    return gain, np.maximum(scatter / (asked + 1e-9), 1)  # a channel's noise has a variance of 1 in each step

"""What real play shows in the measures that have no scale of their own, and a stretch's values on that scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from playmill._eval.playability.effects import EffectNorms
from playmill._eval.playability.measures import FailureFrames, LearnedGame, MeasuredStretch
from playmill._eval.playability.regions import RegionNorms
from playmill._eval.playability.traits import TRAITS, TraitNorms, strangest_look

# In standard errors.
CLEAR_DELAY_Z = 4  # of the effects at another delay than the game's
_DELAY_IMPROVEMENT_Z = 2.5
LOSS_Z = 2  # by which one control's effect may fall short by chance

_SITUATION_ERROR = 0.15  # of a strength in one stretch, as an effect depends on what is near
MAX_ERROR = 0.7  # of a strength, for it to count as tested


@dataclass(frozen=True)
class RealPlayNorms:
    traits: TraitNorms
    regions: RegionNorms
    controls: list[str]  # of the effects
    effects: EffectNorms
    lateness: np.ndarray  # for each of `LearnedGame.delays`: the seconds by which it is later than the game, or earlier
    on_time: int  # the place of the game's own delay among them
    has_camera_controls: bool  # that move it clearly enough for one stretch to show whether they are heeded
    leap: float  # the usual one
    least_rate: float  # frames a second

    @classmethod
    def of(cls, game: LearnedGame, recordings: list[list[MeasuredStretch]]) -> Self:
        stretches = [stretch for recording in recordings for stretch in recording]
        earliest, latest = game.camera.delays
        on_time = int(np.abs(game.delays - game.camera.lag).argmin())
        sums = np.array([stretch.effects for stretch in stretches])
        return cls(
            traits=TraitNorms.of([stretch.traits for stretch in stretches], sum(map(bool, recordings))),
            regions=RegionNorms.of([[stretch.traits.regions for stretch in each] for each in recordings]),
            controls=list(game.effects.controls.units),
            effects=EffectNorms.of(sums[:, :, on_time], sums[:, :, -1]),
            lateness=game.delays - game.delays.clip(earliest, latest),
            on_time=on_time,
            leap=float(np.median([stretch.values.get("leap_doublings", 0) for stretch in stretches])),
            least_rate=game.least_rate,
            has_camera_controls=any(np.isfinite(stretch.values.get("unheeded_share", np.nan)) for stretch in stretches),
        )

    def completed(self, stretch: MeasuredStretch) -> MeasuredStretch:
        """With values for the traits and the effects. The camera's own measures are more exact, and so come first."""
        departures, by_view = self.traits.departures(stretch.traits)
        values = dict(zip(TRAITS, np.abs(departures).tolist(), strict=True))
        peaks = stretch.traits.frames[np.nan_to_num(by_view * np.sign(departures), nan=-np.inf).argmax(0)].tolist()
        moments = {
            name: FailureFrames(peak, peak, trait.in_words(departure))
            for (name, trait), peak, departure in zip(TRAITS.items(), peaks, departures, strict=True)
        }
        values["strangest_spreads"], view = strangest_look(by_view)
        frame = int(stretch.traits.frames[view])
        moments["strangest_spreads"] = FailureFrames(frame, frame, "for a moment it is nothing like the game")
        of_effects, weakest_control = self._effect_values(stretch)
        middle = (stretch.start + stretch.end) // 2
        moments |= dict.fromkeys(of_effects, FailureFrames(middle, middle))
        moments["one_effect_lost"] = FailureFrames(middle, middle, weakest_control)
        values |= of_effects | stretch.values
        if "leap_doublings" in values:
            values["leap_doublings"] -= self.leap
        return replace(stretch, values=values, moments=moments | stretch.moments)

    def _effect_values(self, stretch: MeasuredStretch) -> tuple[dict[str, float], str]:
        """By measure, and the control whose effect is lost most clearly."""
        joint, joint_error = self.effects.joint_strength(stretch.effects)
        if not joint_error[self.on_time] < MAX_ERROR:
            return {}, ""
        z_scores = np.nan_to_num(joint / joint_error)
        delay = int(z_scores.argmax())
        if z_scores[delay] < max(CLEAR_DELAY_Z, z_scores[self.on_time] + _DELAY_IMPROVEMENT_Z):
            delay = self.on_time
        strengths, errors = self.effects.strengths(stretch.effects[:, delay])
        losses = np.where(
            errors < MAX_ERROR, 1 - strengths.clip(0) - LOSS_Z * np.hypot(errors, _SITUATION_ERROR), np.nan
        )
        values = {"one_effect_lost": float(np.fmax.reduce(losses))}
        if not self.has_camera_controls:
            values |= {"effects_lost": float(1 - joint[delay]), "delay_seconds": max(float(self.lateness[delay]), 0)}
        return values, self.controls[int(np.nan_to_num(losses, nan=-np.inf).argmax())]

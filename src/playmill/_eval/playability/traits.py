"""The traits of a world, and how far a stretch of play departs from the real game in each, to either side."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playmill._eval.playability.currents import colour_flows
from playmill._eval.playability.game import ObservedMotion
from playmill._eval.playability.look import GameLook, look_traits, mildly_blurred
from playmill._eval.playability.regions import measure_regions
from playmill._eval.playability.scene import LIVELY_VIEWS, ViewedStretch, scene_traits

_PACES = (0.001, 0.004, 0.01, 0.025)  # picture widths in 1/30 s, at which one pace of the camera ends
_MIN_REAL_VIEWS = 12  # at one pace, to know what is usual at it
_MIN_VIEWS = 5  # of a stretch
_MOMENT_VIEWS = 3  # which outlast a flash
_REAL_VIEW_SPREADS = 8
_UNSEEN_STRETCHES = 4
_BLURRED_STRIDE = 8  # of the real views, one in so many is also measured under a mild blur
_TAIL_PERCENTILE, _TAIL_DEVIATIONS = 10, 1.28  # of a normal distribution


class Trait(NamedTuple):
    kind: str  # of failure
    least_spread: float  # by which a sound copy of a game may differ from it, however uniform the game is
    too_low: str
    too_high: str
    free_spreads: float = 1.5  # fewer for a trait that hardly depends on the place
    least_share: float = 0  # of its usual value, which adds to `least_spread`, for one that an encoder multiplies
    pace_views: int = 2  # over which the camera's pace is taken: as far ahead as the trait looks

    def in_words(self, departure: float) -> str:
        return self.too_low if departure < 0 else self.too_high


TRAITS = {
    "brightness": Trait("wrong_look", 0.08, "too dark", "too bright"),
    "contrast": Trait("wrong_look", 0.05, "too little contrast", "too much contrast"),
    "sharpness": Trait("wrong_look", 0.025, "too blurred", "too grainy"),
    "colourfulness": Trait("wrong_look", 0.12, "too grey", "too colourful"),
    "foreign_colours": Trait("wrong_look", 0.06, "only the commonest colours", "colours that the game lacks"),
    "fixtures": Trait("wrong_look", 0.1, "what always stays on screen is missing", "nothing on screen varies"),
    "layout": Trait("wrong_look", 0.06, "top and bottom are unlike the game's", "too like the average picture"),
    "symmetry": Trait("wrong_look", 0.05, "it is never symmetric", "it is a mirror image of itself"),
    "edge_sparsity": Trait("wrong_look", 0.025, "edges everywhere, as in noise", "too few edges"),
    "edge_straightness": Trait("wrong_look", 0.025, "edges bend too much", "edges are too straight"),
    "level_edges": Trait("wrong_look", 0.04, "too many upright edges", "too many level edges"),
    "slanted_edges": Trait("wrong_look", 0.02, "too few slanted edges", "too many slanted edges"),
    "line_length": Trait("wrong_look", 0.025, "lines are too short", "lines are too long"),
    "upright_lines": Trait("wrong_look", 0.15, "too few upright lines", "too few level lines"),
    "colour_sparsity": Trait("wrong_look", 0.15, "colour changes everywhere", "colour is too even"),
    "hue_variety": Trait("wrong_look", 0.12, "too few hues", "hues are mottled"),
    "parallax": Trait("wrong_depth", 0.1, "it moves like a flat picture", "parts move apart too much"),
    "short_persistence": Trait("wrong_persistence", 0.025, "things change too soon", "nothing ever changes"),
    "long_persistence": Trait("wrong_persistence", 0.04, "things do not last", "things last too long"),
    "fading": Trait("wrong_persistence", 0.015, "nothing ever fades", "one place fades into another", 0.9),
    "dissolves": Trait("wrong_persistence", 0.002, "nothing dissolves", "things dissolve", least_share=1),
    "solidity": Trait("wrong_look", 0.13, "things are as faint as ghosts", "things stand out too much"),
    "flashing": Trait("wrong_persistence", 1.0, "the light never changes", "the picture flashes"),
    "new_tones": Trait("wrong_novelty", 0.15, "no new places appear", "places change too often"),
    "new_views": Trait("wrong_novelty", 0.15, "views repeat", "views differ too much"),
    "liveliness": Trait("wrong_novelty", 0.15, "too little happens", "too much happens", pace_views=LIVELY_VIEWS),
    "bustle": Trait("wrong_motion", 0.15, "too little moves", "too much moves"),
    "briskness": Trait("wrong_motion", 0.1, "things move too slowly", "things move too fast"),
    "currents": Trait("wrong_motion", 0.3, "things do not go their usual way", "things go their usual way too much"),
    "unexplained_change": Trait("wrong_motion", 0.25, "motion is too clean", "the picture boils"),
    "strobing": Trait("wrong_look", 0.15, "the colours never change", "the colours strobe"),
    "pulsing": Trait("wrong_look", 0.15, "the detail never changes", "some frames have far less detail than others"),
    "stutter": Trait("wrong_motion", 0.06, "motion is too even", "motion stutters"),
}
_OF_THE_FLOW = ("parallax", "fading", "unexplained_change")  # which is only noise where the camera is fixed
_OF_SPRITES = ("solidity", "bustle", "briskness", "currents")  # which a view that moves all over would drown
IS_LOOK = np.array([trait.kind == "wrong_look" for trait in TRAITS.values()])


@dataclass(frozen=True)
class StretchTraits:
    frames: np.ndarray  # (views,): the number of each
    paces: np.ndarray  # (views, traits): how fast the camera moves, from 0 to `len(_PACES)`
    values: np.ndarray  # (views, traits)
    blur_shifts: np.ndarray  # (traits,): what a mild blur adds to them
    regions: np.ndarray  # as `measure_regions` gives them


def measure_traits(motion: ObservedMotion, look: GameLook, currents: np.ndarray) -> StretchTraits:
    episode = motion.episode
    has_camera = motion.game.view_moves
    frames, views = episode.views.within(motion.span.start, motion.span.stop)
    stretch = ViewedStretch(motion, look, frames, views)
    traits = look_traits(views, look) | scene_traits(stretch)
    traits["currents"] = stretch.by_view(colour_flows(episode, motion.span) @ currents)
    values = np.column_stack([traits[name] for name in TRAITS])
    values[~episode.usable[frames]] = np.nan
    shifts = episode.picture.shift[motion.span]
    shift = np.column_stack([stretch.by_view(shifts, trait.pace_views) for trait in TRAITS.values()])
    sample = slice(None, None, _BLURRED_STRIDE)
    blurred = look_traits(mildly_blurred(views[sample]), look)
    blur_shifts = [np.mean(blurred[name] - traits[name][sample]) if name in blurred else 0 for name in TRAITS]
    if not has_camera:
        values[:, np.isin(list(TRAITS), _OF_THE_FLOW)] = np.nan
    if not motion.game.has_sprites:
        values[:, np.isin(list(TRAITS), _OF_SPRITES)] = np.nan
    regions = measure_regions(views[episode.usable[frames]], look)
    return StretchTraits(frames, np.digitize(shift * has_camera, _PACES), values, np.nan_to_num(blur_shifts), regions)


@dataclass(frozen=True)
class TraitNorms:
    """A view is held against real views at the same pace, so a script that idles or spins is judged fairly."""

    usual: np.ndarray  # (paces, traits)
    centre: np.ndarray  # (traits,): of real stretches' mean differences from that
    spreads: np.ndarray  # (2, traits): how far they scatter below it, and above
    blur: np.ndarray  # (traits,): what a mild blur adds

    @classmethod
    def of(cls, stretches: list[StretchTraits], recordings: int) -> Self:
        paces = np.concatenate([stretch.paces for stretch in stretches])
        values = np.concatenate([stretch.values for stretch in stretches])
        by_pace = (np.where(paces == pace, values, np.nan) for pace in range(len(_PACES) + 1))
        usual = np.array([_means(each, _MIN_REAL_VIEWS) for each in by_pace])
        usual = np.where(IS_LOOK, _filled(usual), usual)  # or a model could show anything at a pace that play lacks
        means = np.array([_means(stretch.values - stretch.paces.choose(usual), _MIN_VIEWS) for stretch in stretches])
        percentiles = _TAIL_PERCENTILE, 50, 100 - _TAIL_PERCENTILE
        known = [column[~np.isnan(column)] for column in means.T]
        low, centre, high = np.transpose([np.percentile(each if len(each) else np.nan, percentiles) for each in known])
        # A few recordings show only some of a game's places.
        scatter = np.stack([centre - low, high - centre]) / _TAIL_DEVIATIONS * np.sqrt(1 + 1 / recordings)
        # The fewer the stretches, the likelier that a new one dwells on what they only glimpsed.
        view_variance = _means((values - paces.choose(usual)) ** 2, _MIN_VIEWS)
        scatter = np.sqrt(scatter**2 + view_variance * _UNSEEN_STRETCHES / (2 * _UNSEEN_STRETCHES + len(stretches)))
        blur = np.mean([stretch.blur_shifts for stretch in stretches], axis=0)
        least, share = np.transpose([(trait.least_spread, trait.least_share) for trait in TRAITS.values()])
        least += share * np.nan_to_num(np.abs(_means(values, _MIN_VIEWS)))
        return cls(usual, centre, np.sqrt(scatter**2 + least**2 + blur**2), blur)

    def departures(self, stretch: StretchTraits) -> tuple[np.ndarray, np.ndarray]:
        """In spreads, below 0 or above: (traits,) for the whole stretch, and (views, traits) for each view."""
        by_view = stretch.values - stretch.paces.choose(self.usual) - self.centre
        return self._in_spreads(_means(by_view, _MIN_VIEWS)), self._in_spreads(by_view)

    def drift(self, stretches: list[StretchTraits]) -> np.ndarray:
        """(2, traits) in spreads: how an episode departs from real play, and from its own first view.

        The second is NaN if that view is no real one, such as a black frame.
        """
        departures = _means(np.array([self.departures(stretch)[0] for stretch in stretches]), 1)
        first = self.departures(stretches[0])[1][0]
        is_real = np.fmax.reduce(np.abs(first[IS_LOOK])) < _REAL_VIEW_SPREADS
        return np.stack([departures, departures - first if is_real else np.nan * first])

    @property
    def blur_in_spreads(self) -> np.ndarray:
        return self._in_spreads(self.blur)

    def _in_spreads(self, differences: np.ndarray) -> np.ndarray:
        return differences / np.where(differences < 0, *self.spreads)


def strangest_look(by_view: np.ndarray) -> tuple[float, int]:
    """The spreads by which a stretch's worst moment departs in all traits of the look together, and its first view.

    A mean over the stretch would hide a second of black or of noise. `by_view` is as `departures` gives it.
    """
    distances = np.sqrt(np.nan_to_num(_means(by_view[:, IS_LOOK].T ** 2, 1)))
    lasting = sliding_window_view(distances, min(_MOMENT_VIEWS, len(distances))).min(1)
    return float(lasting.max()), int(lasting.argmax())


def _filled(by_pace: np.ndarray) -> np.ndarray:
    """Each NaN of the (paces, traits) is replaced by the value at the nearest pace that has one."""
    paces = np.arange(len(by_pace))
    distances = np.where(np.isnan(by_pace), np.inf, np.abs(paces[:, None] - paces)[..., None])
    return np.take_along_axis(by_pace, distances.argmin(1), 0)


def _means(values: np.ndarray, fewest: int) -> np.ndarray:
    """Of each column's numbers. NaN if it has too few."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    return np.nansum(values, 0) / np.where(counts >= fewest, counts, np.nan)

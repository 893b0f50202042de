"""Whether footage is like a model's training play. Where it is not, the network's output means nothing.

A beat's strangeness is its distance to the nearest examples of that play (as in Sun et al., arXiv 2204.06507), over the
distance that a recording of the title keeps from the others. No kind of foreign footage has a rule of its own.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy.ndimage import binary_dilation, median_filter
from scipy.spatial.distance import cdist

from playmill._models.idm.footage import MOTION, STYLE, TRAITS, is_monotonous, traits_of, usual_steps
from playmill._models.training.stored import Positive, Stored

# A view is the traits that are compared together.
_WHOLE = slice(0, TRAITS)
_STYLE = slice(0, len(STYLE))
_STRUCTURE = slice(len(STYLE), TRAITS - len(MOTION))
_MOTION = slice(_STRUCTURE.stop, TRAITS)
_VIEWS = (_WHOLE, _STRUCTURE, _MOTION)

MAX_EXAMPLES = 256  # of a title
_NEIGHBOURS = 3
_USUAL_QUANTILE = 0.95
# A little play, or play on one map, shows less variety than the title has. So each view has at least this much.
_ADDED_VARIANCE = 0.3
_LEAST_USUAL = (4.6, 2.3, 1.7)
_ALLOWANCE = 0.5  # added to the usual distances of a single place, as a share. It shrinks with more places
_MAX_COMPARED_BEATS = 4096
_MIN_PLACES = 4  # fewer are each cut into as many stretches

# For each view, the strangeness from which footage is foreign. Each lies between what Freedoom reaches, even dimmed or
# cropped, and what other footage does. Another game may have any style.
_LIMITS_OF_A_KNOWN_TITLE = (1.4, 2.6, 1.9)
_LIMITS_OF_ANOTHER_TITLE = (np.inf, 2.6, 1.7)
# In levels that the picture changes from frame to frame.
_RESTING_STEP = 0.5
_LIVELY_STEP = 4  # from which its motion alone can make it foreign
_STYLE_REACH = 3  # standard deviations, beyond which a trait of style counts no more
_SWITCHING_COST = 1.5  # between play and foreign footage, in the logarithm of the strangeness, summed over beats
_FLASH_BEATS = 5  # what lasts for less than half of these lowers no confidence
_TRUSTED_SHARE = 0.85  # of a limit. Up to it, real play is inferred as well as ever
_DISTRUST_POWER = 4  # beyond it, the chance that a row is right falls by this power of the strangeness

_Example = Annotated[list[float], Field(min_length=TRAITS, max_length=TRAITS)]


class FamiliarPlay(Stored):
    """What a title's training play is like. No picture can be made from it."""

    examples: list[_Example] = Field(min_length=1, max_length=MAX_EXAMPLES)
    usual_distances: tuple[Positive, Positive, Positive]  # for each view


class FamiliarityVerdict(NamedTuple):
    """For each frame."""

    is_foreign: np.ndarray
    trust: np.ndarray  # from 0 to 1: a factor on the chance that its row is right
    novelty: np.ndarray  # 1 at the limit of a known title. Of several titles, that to which it is nearest


def familiar_play(places: list[np.ndarray], most_examples: int = MAX_EXAMPLES) -> FamiliarPlay:
    """`places` has the (beats, TRAITS) of a title's sound play, for each map or else each recording."""
    allowance = 1 + _ALLOWANCE / len(places)
    if len(places) < _MIN_PLACES:
        places = [stretch for traits in places for stretch in np.array_split(traits, _MIN_PLACES)]
    traits = np.concatenate(places)
    place = np.repeat(np.arange(len(places)), list(map(len, places)))
    examples = _spread(len(traits), most_examples)
    compared = _spread(len(traits), _MAX_COMPARED_BEATS)
    is_same_place = place[compared, None] == place[examples]
    usual = []
    for view, least in zip(_VIEWS, _LEAST_USUAL, strict=True):
        distances = _distances(traits[compared, view], traits[examples, view])
        nearest = _nearest(np.where(is_same_place, np.inf, distances))
        nearest = nearest[np.isfinite(nearest)]
        usual.append(round(allowance * max(np.quantile(nearest, _USUAL_QUANTILE) if len(nearest) else 0, least), 3))
    return FamiliarPlay(examples=traits[examples].round(2).tolist(), usual_distances=tuple(usual))  # type: ignore[arg-type]


def judge(
    beats: np.ndarray, familiar: Mapping[str, FamiliarPlay], title: str | None, frames: int
) -> FamiliarityVerdict:
    """With no `familiar` play, only blank video is foreign.

    A title that is not among it is compared with all of it, and its style does not count. So `title` is None for a
    video that a reviewer cropped or blanked, which changes its style.
    """
    if not len(beats):
        return FamiliarityVerdict(np.zeros(frames, bool), np.ones(frames), np.zeros(frames))
    is_foreign = beats["is_blank"].copy()
    trust = np.ones(len(beats))
    novelty = np.zeros(len(beats))
    if familiar:
        traits = traits_of(beats)
        steps = usual_steps(beats)
        known = familiar.get(title or "")
        references = [known] if known else familiar.values()
        limits = _LIMITS_OF_A_KNOWN_TITLE if known else _LIMITS_OF_ANOTHER_TITLE
        strangeness = np.array([_strangeness(traits, steps, play) for play in references])  # (titles, beats, views)
        is_foreign |= _best_path(np.log((strangeness / limits).max(2).min(0).clip(0.01)))
        novelty = (strangeness / _LIMITS_OF_A_KNOWN_TITLE).max(2).min(0)
        if not known:
            is_foreign |= is_monotonous(beats) & (novelty > 1)  # in a familiar style it may be a pause
        lasting = median_filter(novelty, _FLASH_BEATS, mode="nearest")
        trust = (lasting / _TRUSTED_SHARE).clip(1) ** -_DISTRUST_POWER
    is_foreign = binary_dilation(is_foreign)  # the footage may change anywhere within a beat
    beat = (np.searchsorted(beats["start"], np.arange(frames), "right") - 1).clip(0)
    return FamiliarityVerdict(is_foreign[beat], trust[beat], novelty[beat])


def _spread(length: int, most: int) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, most)).astype(int)


def _strangeness(traits: np.ndarray, steps: np.ndarray, play: FamiliarPlay) -> np.ndarray:
    """(beats, views). In 95% of the title's own beats it is below 1."""
    examples = np.array(play.examples)
    # A player may stand still in any game, so the motion of a picture at rest counts as ordinary.
    ordinary = np.median(examples[:, _MOTION], axis=0)
    traits = traits.copy()
    traits[:, _MOTION] = ordinary + (steps[:, None] / _RESTING_STEP).clip(max=1) * (traits[:, _MOTION] - ordinary)
    # An overlay or a hidden status bar changes a few traits of style greatly, which alone makes no footage foreign.
    middle = np.median(examples[:, _STYLE], axis=0)
    reach = _STYLE_REACH * np.sqrt(examples[:, _STYLE].var(0) + _ADDED_VARIANCE)
    traits[:, _STYLE] = traits[:, _STYLE].clip(middle - reach, middle + reach)
    parts = np.split(traits, range(_MAX_COMPARED_BEATS, len(traits), _MAX_COMPARED_BEATS))
    nearest = [[_nearest(_distances(part[:, view], examples[:, view])) for view in _VIEWS] for part in parts]
    strangeness = np.concatenate(nearest, axis=1).T / play.usual_distances
    strangeness[:, _VIEWS.index(_MOTION)] *= (steps / _LIVELY_STEP).clip(max=1)
    return strangeness


def _distances(traits: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Mahalanobis distances, as (beats, examples)."""
    variances, directions = np.linalg.eigh(np.cov(examples.T, bias=True))
    whitening = directions / np.sqrt(variances + _ADDED_VARIANCE)
    return cdist(traits @ whitening, examples @ whitening)


def _nearest(distances: np.ndarray) -> np.ndarray:
    return np.sort(distances, axis=1)[:, :_NEIGHBOURS].mean(1)


def _best_path(evidence: np.ndarray) -> np.ndarray:
    """Viterbi's path through two states. `evidence` is above 0 for beats that look foreign, and the path true there.

    So a flash or a dark corner stays a part of the play around it, and a familiar moment a part of a film.
    """
    leads = np.zeros(len(evidence))  # of the best path that ends as foreign, over the best one that ends as play
    lead = 0.0
    for beat, value in enumerate(evidence.tolist()):
        lead = leads[beat] = min(max(lead, -_SWITCHING_COST), _SWITCHING_COST) + value
    path = np.zeros(len(evidence), bool)
    is_foreign = lead > 0
    for beat in reversed(range(len(evidence))):
        if abs(leads[beat]) > _SWITCHING_COST:
            is_foreign = leads[beat] > 0
        path[beat] = is_foreign
    return path

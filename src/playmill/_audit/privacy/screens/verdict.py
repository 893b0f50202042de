"""Decide whether a candidate is another program's screen, by its pictures, the keys around it and the gameplay."""

from collections.abc import Iterator

import numpy as np

from playmill._audit.privacy.frames import FrameReader, Span
from playmill._audit.privacy.screens.candidates import ScreenCandidate, Sign
from playmill._audit.privacy.screens.classifier import measure_screen
from playmill._audit.privacy.screens.gameplay import GameplaySample, keeps_outlines, shares_hud
from playmill._audit.privacy.screens.log_cues import LogCues
from playmill._core.series import mask_of

# Log odds, which are added to the classifier's.
_ODDS_OF_SIGN = {Sign.PAGE: np.inf, Sign.WINDOW: 3.0, Sign.BAR: 1.0}  # the scene around a window fools the classifier
_ODDS_OF_GAME_KEY = -5.0  # that opens or closes the screen
_ODDS_OF_LARGE_WORD = -1.0  # large lettering on what looks like a photo is likelier a menu
_ODDS_OF_HELD_KEYS = -2.5  # they stay down in a screen without writing, as in a new room
_ODDS_NEEDED_WITH_HUD = 1.5

_SECONDS_PER_PICTURE = 3.0
_MOST_PICTURES = 3  # of one candidate


def confirmed_spans(video: FrameReader, cues: LogCues, candidates: list[ScreenCandidate]) -> Iterator[Span]:
    is_candidate = mask_of([candidate.span for candidate in candidates], video.length)
    gameplay = GameplaySample(video, cues, is_candidate)
    is_found = np.zeros(video.length, bool)
    for candidate in candidates:
        if is_found[candidate.frames].all():
            continue
        pictures = video.pictures(_frames_to_decode(video, candidate))
        if pictures:
            is_other_program = any(_is_other_program(picture, candidate, cues, gameplay) for picture in pictures)
        else:
            # Some files cannot be sought in. Whatever has a program's signs is then left out unseen.
            is_other_program = candidate.sign is not Sign.SWAP
        if is_other_program:
            is_found[candidate.frames] = True
            yield candidate.span


def _frames_to_decode(video: FrameReader, candidate: ScreenCandidate) -> list[int]:
    """They are spread out, and away from the ends, where a screen may be fading."""
    numbers = np.arange(*candidate.span)
    count = min(len(numbers) // video.frames_in(_SECONDS_PER_PICTURE) + 1, _MOST_PICTURES)
    return [video.cheapest(part[len(part) // 4], part[3 * len(part) // 4]) for part in np.array_split(numbers, count)]


def _is_other_program(picture: np.ndarray, candidate: ScreenCandidate, cues: LogCues, gameplay: GameplaySample) -> bool:
    start, end = candidate.span
    features = measure_screen(picture)
    prior_odds = _ODDS_OF_SIGN.get(candidate.sign, 0.0)
    if cues.menu_key_leads_to(start) or cues.key_closes(start, end):
        prior_odds += _ODDS_OF_GAME_KEY
    program_odds = features.program_odds + prior_odds
    photo_odds = features.photo_odds + prior_odds + _ODDS_OF_LARGE_WORD * features.large_word
    if candidate.sign is Sign.SWAP and cues.steers_a_sprite(start, end):
        photo_odds = -np.inf  # a new level may have a textured ground and other colours, but a photo is not played
    # The odds add up, as a desktop is half a program and half a photo.
    if np.logaddexp(program_odds, photo_odds) <= 0:
        return False

    neighbours = gameplay.nearest_to(candidate.span)
    if any(keeps_outlines(picture, neighbour) for neighbour in neighbours):
        return False
    has_hud = any(shares_hud(picture, neighbour) for neighbour in neighbours)
    if not has_hud and gameplay.lacks_colours_of(picture, neighbours) and not gameplay.changes_its_colours:
        return True

    # It has the game's HUD or colours. A cutscene looks like a photo too, so only the odds of a program count now.
    needed_odds = _ODDS_NEEDED_WITH_HUD if has_hud else 0
    if program_odds <= needed_odds:
        return False
    held_share = float(cues.holding[start:end].mean()) if candidate.sign is Sign.SWAP else 0
    return not gameplay.scores_as_high(features.program_odds + _ODDS_OF_HELD_KEYS * held_share)

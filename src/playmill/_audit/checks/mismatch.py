"""A log that the picture does not bear out. It is called another recording's only if a right one would have shown."""

import numpy as np

from playmill._audit.alignment.fit import NATS_TO_CONFIRM, NATS_TO_MOVE
from playmill._audit.alignment.simplest import LagPath
from playmill._audit.alignment.title_model import TitleModel
from playmill._audit.alignment.track import search_radius
from playmill._audit.findings import Finding, confidence_from
from playmill._audit.response.evidence import Aligned, learn_evidence
from playmill._audit.response.signals import Signals
from playmill._core.series import smooth
from playmill._vision.picture import WHOLE_VIEW, Picture
from playmill._vision.stills import is_unchanged

_LEAST_CONFIRMED_SHARE = 0.5  # of a title's other recordings that must bear its response out
_MOST_LOST_NATS = 1.0  # by a right log whose controls hardly show
_RELATED_Z = 2.5  # which one unrelated log in 160 reaches
_NATS_BY_CHANCE = 5  # at one given lag, an unrelated log earns more in under 1% of cases
_TURNING = 0.003  # radians in 1/30 s
# In steps. A right log earns about a nat in ten steps of turning, and none while the player is dead.
_ENOUGH_TURNING = 75
_ENOUGH_STEERING = 45
_SHORT_SECONDS = 8
_MOSTLY_STILL = 0.95  # of the steps


def mismatch_or_doubt(
    signals: Signals | None, picture: Picture, lag: int, title_model: TitleModel | None, trusts_title: bool
) -> Finding:
    """`trusts_title` says whether the `title_model` is surely from the same game."""
    if signals is None:
        return _cannot_tell(picture, "the log's controls never change, or it is too short")
    margin = _against_title(signals, title_model) if title_model and trusts_title else -np.inf
    if margin > 0:
        return _mismatch(picture, signals, "The title's other recordings respond to their logs, and this one", margin)
    if _is_steered(signals, picture):
        path = LagPath.straight(signals.origin + lag, signals.steps)
        margin = _NATS_BY_CHANCE - path.nats(learn_evidence(Aligned(signals, path.lags)))
        if margin > 0:
            return _mismatch(picture, signals, "The camera turns and the log steers, but the picture", margin)
    if picture.frames < 2 or is_unchanged(picture).mean() > _MOSTLY_STILL:
        return _cannot_tell(picture, "the picture hardly changes")
    if picture.frames < _SHORT_SECONDS * picture.fps:
        return _cannot_tell(picture, "the recording is too short to learn from alone")
    reason = "no control is seen to change the picture. The log may be another's, or the controls may not show"
    if title_model is None:
        reason += ". More recordings with the same title may tell"
    return _cannot_tell(picture, reason)


def _against_title(signals: Signals, title_model: TitleModel) -> float:
    """The nats by which the picture speaks against the log. An unrelated log loses as much as a right one earns."""
    if title_model.confirmed_share < _LEAST_CONFIRMED_SHARE:
        return -np.inf
    offset = title_model.delay
    if offset is None:
        offset = 0 if signals.is_robot else title_model.clearest_offset
    path = LagPath.straight(signals.origin + offset, signals.steps)
    evidence = title_model.evidence(signals)
    if not signals.is_robot:
        # A faint response may not hold in another part of the game. One that was found by a search needs more.
        needed_nats = NATS_TO_MOVE if title_model.delay is None else NATS_TO_CONFIRM
        is_faint = title_model.usual_nats < needed_nats
        # A right log loses nats too if the player is stuck for most of the time, but it still agrees with the rest.
        if is_faint or evidence.z_score(path.lags) > _RELATED_Z:
            return -np.inf
    nats = path.nats(evidence)
    # Episodes of one task fit each other a little, and then only fall far short.
    return max(-nats - _MOST_LOST_NATS, min(NATS_TO_CONFIRM - nats, evidence.shortfall(path.lags)))


def _is_steered(signals: Signals, picture: Picture) -> bool:
    """Whether the view turns and the log steers.

    A mouse may work a cursor over a map that scrolls by itself, so with a mouse the view must be in 3D.
    """
    pan = smooth(picture.look[:, 0], 3) * (picture.motion["changed"] > WHOLE_VIEW)
    turning = np.sum(np.abs(pan - np.median(pan)) > _TURNING)
    changes = np.count_nonzero(np.diff(signals.controls.level, axis=0), axis=0)
    steers = [
        (name == "mouse_dx" and picture.first_person) or (name.startswith("pad_") and name.endswith("x"))
        for (name, _), count in zip(signals.names, changes, strict=True)
        if count > _ENOUGH_STEERING
    ]
    return bool(turning > _ENOUGH_TURNING and any(steers))


def _mismatch(picture: Picture, signals: Signals, subject: str, margin: float) -> Finding:
    return Finding(
        "log_mismatch",
        0,
        picture.frames,
        f"{subject} follows it at no offset: the log belongs to other footage, or is more than "
        f"{search_radius(signals.fps) / signals.fps:.1f} s out of step.",
        "Pair the video with its own log, or give its `video_start`. `curate` leaves the recording out.",
        confidence=confidence_from(margin),
    )


def _cannot_tell(picture: Picture, reason: str) -> Finding:
    return Finding("cannot_tell", 0, picture.frames, f"Cannot tell whether the log fits the picture: {reason}.")

"""Whose play is learned from and whose is held out, and what the card says of it."""

import hashlib
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from playmill._idm.about import by_title
from playmill._idm.truth import Truth

_SCORED = 1800  # seconds of each title's held-out play


def shuffled(name: str, seed: int = 0) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode(errors="replace")).digest()


def held_out(truths: list[Truth], share: float, seed: int) -> set[str]:
    """The contributors whose play is kept from training: about this share of each title, and never all of one."""
    held: set[str] = set()
    titles = {name: _seconds(own) for name, own in by_title(truths).items()}
    for seconds in titles.values():
        wanted = share * sum(seconds.values())
        for group in sorted(
            seconds, key=lambda group: (seconds[group] > 1.5 * wanted and seconds[group], shuffled(group, seed))
        ):
            taken = sum(seconds.get(other, 0) for other in held)
            leaves_some = all(own.keys() - held - {group} for own in titles.values())
            if share and leaves_some and (not taken or taken + seconds[group] / 2 < wanted):
                held.add(group)
    return held


def _seconds(truths: list[Truth]) -> dict[str, float]:
    seconds = dict.fromkeys((truth.group for truth in truths), 0.0)
    for truth in truths:
        seconds[truth.group] += truth.seconds
    return seconds


def split(truths: list[Truth], share: float, seed: int, warnings: list[str]) -> tuple[list[Truth], list[Truth]]:
    """What is learned from, and what calibrates the model. A title that has no contributor to spare does both."""
    held = held_out(truths, share, seed)
    scored = []
    for title, own in by_title(truths).items():
        if not (apart := [truth for truth in own if truth.group in held]):
            warnings.append(
                f"No contributor of {title} is held out, so it has no scores, and its confidence is calibrated on "
                "training play and runs too high."
            )
        chosen = sorted(apart or own, key=lambda truth: shuffled(truth.case.result.id))
        before = np.cumsum([0, *(truth.seconds for truth in chosen)])
        scored += chosen[: np.searchsorted(before, _SCORED if apart else 60)]
    return [truth for truth in truths if truth.group not in held], scored


def first_seconds(truths: list[Truth], seconds: float, seed: int) -> list[Truth]:
    """This much sound play, from each contributor in turn. A larger amount holds every smaller one."""
    turns: dict[str, int] = {}
    order = []
    for truth in sorted(truths, key=lambda truth: shuffled(truth.case.result.id, seed)):
        turns[truth.group] = turns.get(truth.group, 0) + 1
        order.append((turns[truth.group], truth))
    taken = []
    for _, truth in sorted(order, key=lambda pair: pair[0]):
        if seconds >= 0.5:
            taken.append(replace(truth, sound=truth.sound & (np.cumsum(truth.sound) <= seconds * truth.fps + 0.5)))
            seconds -= taken[-1].seconds
    return taken


def summary_of(truths: list[Truth]) -> list[dict[str, Any]]:
    """Seconds of each kind of play. It names nobody."""
    seconds, groups = Counter[tuple](), dict[tuple, set[str]]()
    regimes: dict[tuple[str, str], str] = {}
    for truth in truths:
        regimes[truth.title, truth.group] = max(regimes.get((truth.title, truth.group), ""), truth.regime, key=len)
    for truth in truths:
        terms = map(truth.case.recording.text, ("licence", "consent", "credit"))
        kind = truth.title, regimes[truth.title, truth.group], truth.player, *terms
        seconds[kind] += round(truth.seconds)
        groups.setdefault(kind, set()).add(truth.group)
    names = "title", "regime", "player", "licence", "consent", "credit"
    return [
        dict(zip(names, kind, strict=True)) | {"contributors": len(groups[kind]), "seconds": total}
        for kind, total in seconds.most_common()
    ]

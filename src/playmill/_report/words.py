"""Sentences that the terminal and the report share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from playmill._audit.findings import FAULTS, Finding, count, duration
from playmill._dataset.format import FORMAT, KINDS

if TYPE_CHECKING:
    from playmill import Audit, Curation, EpisodeAudit

# Notes about a recording as a whole.
ALWAYS_SAID = ("no_consent", "cannot_tell", "game_delay", "log_remark", "unlike_baseline")
_FATES = {
    "train": "kept for training",
    "test": "kept for testing",
    "not_selected": "sound, but not selected",
    "unmeasured": "left out: a feature in the recipe could not be measured",
    "where": "left out by the `where` filter",
    "overlaps_other_split": "left out: the recording overlaps one in the other split",
    "menus": "dropped: a menu or a loading screen",
    "idle": "dropped: nobody is playing",
    "duplicates": "dropped: another window holds the same footage",
    "outliers": "dropped: far from all other play",
    "consent": "left out: consent",
    "licence": "left out: licence",
    "unknown_mouse_scale": "left out: the mouse's scale is not known",
    "no_log": "left out: the log has no row for them",
    "out_of_step": "left out: out of step, with repairs off",
    "remainder": "too few between cuts to fill a window",
}


def fate_words(fate: str) -> str:
    return f"left out: {fate}" if fate in FAULTS else _FATES[fate]


def clock(seconds: float) -> str:
    return f"{int(round(seconds, 1) // 60)}:{round(seconds, 1) % 60:04.1f}"


def span_words(finding: Finding, episode: "EpisodeAudit") -> str:
    """With the confidence, where there is any doubt."""
    doubt = f", {finding.confidence:.0%} sure" if finding.confidence < 0.995 else ""
    if not episode.fps or (finding.start_frame, finding.end_frame) == (0, episode.frames):
        return f"whole recording{doubt}"
    at = clock(finding.start_frame / episode.fps)
    return f"frames {finding.start_frame:,} to {finding.end_frame:,} (at {at}){doubt}"


def is_unchecked(episode: "EpisodeAudit") -> bool:
    return not episode.faults and episode.offset_frames is None


def audit_verdict(audit: "Audit") -> str:
    episodes, faulty = audit.episodes, len(audit.faulty)
    total = f"{count(len(episodes), 'recording')} ({duration(sum(e.frames / e.fps for e in episodes if e.fps))})"
    verdict = (
        f"{faulty:,} of {total} {'has' if faulty == 1 else 'have'} faults." if faulty else f"No faults in {total}."
    )
    if unchecked := sum(map(is_unchecked, episodes)):
        verdict += f" In {unchecked:,}, the inputs could not be checked against the picture."
    return verdict


def curation_verdict(curation: "Curation") -> str:
    kind = KINDS[curation.manifest["format"]]
    train, test = (
        f"{count(split['samples'], f'{name} {kind.sample}')} ({duration(split['seconds'])})"
        for name, split in zip(("training", "test"), curation.manifest["splits"].values(), strict=True)
    )
    holds = "would hold" if curation._only_planned else "holds" if curation.written else "already holds"
    layout = "" if curation.manifest["format"] == FORMAT else f", as {kind.title}"
    return f"{curation.path} {holds} {train} and {test}{layout}.{' Nothing was written.' * curation._only_planned}"


def preview_verdict(figures: dict[str, Any]) -> str:
    whole, budget = figures["whole"], "no budget" if figures["budget"] is None else f"a budget of {figures['budget']}"
    windows = f"{count(whole['windows'], 'training window')} ({duration(whole['seconds'])})"
    return f"{count(len(figures['recipes']), 'recipe')} on {windows}, with {budget}."


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "null"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def estimate(value: float | None, interval: Sequence[float] | None, sign: str = "") -> str:
    """With as many decimals as its interval can bear."""
    if value is None:
        return ""
    width = interval[1] - interval[0] if interval else abs(value) / 10
    form = f"{sign}z,.{0 if width >= 10 else 1 if width >= 1 else 3 if interval and width < 0.04 else 2}f"
    return format(value, form) + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def divergence(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def overlap(recipe: dict[str, Any], other: str) -> str:
    """The share of a recipe's windows that another also keeps."""
    return (
        f"{recipe['overlap'][other] / recipe['windows']:.0%}" if recipe["windows"] and other != recipe["name"] else ""
    )


def place(point: Sequence[float] | None) -> str:
    return "" if point is None else f" At ({', '.join(f'{own:z.2f}' for own in point)})."

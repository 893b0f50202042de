"""What a dataset's card and its Croissant metadata both say. All text here is plain, and may be the user's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from playmill._audit.findings import REPAIRED_ON_READING, count
from playmill._dataset.format import KINDS, SPLITS, TIMING, Kind
from playmill._dataset.index import labels_of
from playmill._episode.controls import MOUSE, POSE
from playmill._episode.recording import LABELS
from playmill._formats import csgo
from playmill._write.stretches import listed

MOST_ROWS = 20  # of any table: the manifest has the rest
UNDECLARED = "undeclared"


class Share(NamedTuple):
    value: str | None  # None if it is not declared
    recordings: int
    seconds: float


@dataclass(frozen=True)
class Summary:
    manifest: dict[str, Any]
    kind: Kind
    name: str
    about: str
    shares: dict[str, list[Share]]  # for each label, largest first
    provenance: list[str]  # this and the other lists of text are of sentences
    timing: list[str]
    controls: dict[str, list[str]]  # the names in each unit
    state: dict[str, list[str]]
    repairs: list[str]
    losses: list[str]

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if self.manifest["splits"][split]["samples"]]

    def told(self, label: str) -> str:
        """Such as "CC0-1.0 (3 recordings), undeclared (1 recording)"."""
        shares = self.shares[label]
        told = [f"{short(share.value or UNDECLARED)} ({count(share.recordings, 'recording')})" for share in shares]
        return listed(told, MOST_ROWS)


def summarise(manifest: dict[str, Any], recipe: str, state: list[str]) -> Summary:
    """`state` names the columns that the format holds."""
    kind, settings = KINDS[manifest["format"]], yaml.safe_load(recipe)
    episodes = [episode for episode in manifest["episodes"] if _kept(episode)]
    shares = _shares(episodes)
    titles = [short(share.value, 40) for share in shares["title"] if share.value]
    samples = " and ".join(
        count(manifest["splits"][split]["samples"], f"{word} {kind.sample}")
        for split, word in zip(SPLITS, ("training", "test"), strict=True)
    )
    converted = any(repair["kind"] == "rescale_mouse" for episode in episodes for repair in episode["repairs"])
    return Summary(
        manifest=manifest,
        kind=kind,
        name=f"{listed(titles, 3) or 'Recordings'} with inputs",
        about=f"Video with the inputs for each frame: {samples} from {count(len(episodes), 'recording')}, as "
        f"{kind.title}. Audited and curated with playmill.",
        shares=shares,
        provenance=_provenance(episodes),
        timing=_timing(episodes, settings),
        controls=_diamond_controls() if kind.name == "diamond" else _controls(manifest["units"], episodes, converted),
        state=_grouped((_state_unit(name), name) for name in state),
        repairs=_repairs(episodes, settings),
        losses=[short(loss, 2000) for loss in manifest.get("losses", ())],
    )


def short(text: str, most: int = 200) -> str:
    """On one line, and with nothing that cannot be shown."""
    line = re.sub(" +", " ", "".join(letter if letter.isprintable() else " " for letter in text[: most + 1])).strip()
    return line if len(text) <= most else f"{line[:most]}…"


def _kept(episode: dict[str, Any]) -> int:
    return sum(end - start for start, end, fate in episode["spans"] if fate in SPLITS)


def _shares(episodes: list[dict[str, Any]]) -> dict[str, list[Share]]:
    seconds: dict[str, dict[str | None, list[float]]] = {label: defaultdict(list) for label in LABELS}
    for episode in episodes:
        for label, value in labels_of(episode).items():
            seconds[label][value].append(_kept(episode) / episode["fps"])
    shares = {label: [Share(value, len(s), sum(s)) for value, s in own.items()] for label, own in seconds.items()}
    # What is undeclared comes first, so that no long table hides it.
    return {label: sorted(own, key=lambda s: (s.value is not None, -s.seconds)) for label, own in shares.items()}


def _provenance(episodes: list[dict[str, Any]]) -> list[str]:
    inferred = [episode for episode in episodes if episode["provenance"] == "inferred"]
    partly = [e for e in episodes if e["provenance"] != "inferred" and e["meta"].get("inferred_controls")]
    said, total = [], count(len(episodes), "recording")
    if inferred:
        share = sum(map(_kept, inferred)) / sum(map(_kept, episodes))
        said.append(
            f"The inputs of {len(inferred):,} of {total} ({share:.1%} of the frames) are inferred, not captured: "
            "they are estimates, made after the play."
        )
    if partly:
        said.append(f"In {len(partly):,} of {total}, some controls are inferred and the others captured.")
    named = (episode["meta"].get("inferred_controls") for episode in episodes)
    if names := sorted({short(str(name), 60) for own in named if isinstance(own, list) for name in own}):
        said.append(f"The controls that are named as inferred: {listed(names, 40)}.")
    if captured := len(episodes) - len(inferred) - len(partly):
        said.append(f"The inputs of {captured:,} of {total} count as captured: nothing declares them inferred.")
    if unchecked := [episode for episode in episodes if episode.get("inputs_checked") is False]:
        share = sum(map(_kept, unchecked)) / sum(map(_kept, episodes))
        said.append(
            f"In {len(unchecked):,} of {total} ({share:.1%} of the frames), the inputs could not be checked against "
            "the picture."
        )
    return said


def _timing(episodes: list[dict[str, Any]], settings: dict[str, Any]) -> list[str]:
    rates = [f"{rate:.5g}" for rate in sorted({settings["fps"] or round(e["fps"], 2) for e in episodes})]
    picked = ", each the one on screen at its time in the source" * bool(settings["fps"])
    said = [f"{TIMING[0].upper()}{TIMING[1:]}.", f"Frames a second: {listed(rates)}{picked}."]
    if lagging := sum(any(e["meta"].get(f"input_lag_{unit}") for unit in ("frames", "seconds")) for e in episodes):
        said.append(f"A lag of the game's own is declared for {count(lagging, 'recording')}, and is left in.")
    return said


def _controls(units: dict[str, str], episodes: list[dict[str, Any]], converted: bool) -> dict[str, list[str]]:
    scales = [e["mouse_scale"] for e in episodes if set(MOUSE) & set(e["controls"])]
    known = sorted({(scale["degrees_per_count"], scale["origin"]) for scale in scales if scale})
    degrees = [listed([f"{value:.4g} ({origin})" for value, origin in known], 6)] * bool(known)
    if unknown := scales.count(None):
        degrees.append(f"unknown for {count(unknown, 'recording')}")
    own = f". Degrees for a count{' in the sources' * converted}: {'; '.join(degrees)}" * bool(degrees)
    return _grouped((unit[0].upper() + unit[1:] + own * (name in MOUSE), name) for name, unit in units.items())


def _diamond_controls() -> dict[str, list[str]]:
    units = {f"Values 0 to {len(csgo.SWITCHES) - 1}, in this order: 1 while down, else 0": list(csgo.SWITCHES)}
    for name, steps, place, way in (
        ("mouse_dx", csgo.MOUSE_X, csgo.X_COLUMNS, "right"),
        ("mouse_dy", csgo.MOUSE_Y, csgo.Y_COLUMNS, "down"),
    ):
        unit = f"Values {place.start} to {place.stop - 1}: a 1 for the nearest of {', '.join(map(str, steps))} counts"
        units[f"{unit}, {way} positive. A count is {csgo.DEGREES_PER_COUNT} degrees, where the scale is known"] = [name]
    return units


def _state_unit(name: str) -> str:
    if name in ("yaw", "pitch"):
        return "Degrees: yaw grows turning left, and pitch looking down"
    return "Position in the source's own unit, with z up" if name in POSE else "The source's own unit"


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for unit, name in pairs:
        groups[unit].append(short(name, 60))
    return dict(groups)


def _repairs(episodes: list[dict[str, Any]], settings: dict[str, Any]) -> list[str]:
    said = []
    if moved := [own for e in episodes if (own := [r for r in e["repairs"] if r["kind"] == "realign"])]:
        offsets = [repair["offset_frames"] for own in moved for repair in own]
        reach = " to ".join(dict.fromkeys(f"{edge(offsets):+.4g}" for edge in (min, max)))
        said.append(f"Logs moved to fit their picture: {len(moved):,}, by {reach} frames.")
    if drifting := sum(any(repair["drift"] for repair in own) for own in moved):
        said.append(f"Logs whose clock drifted, and was corrected: {drifting:,}.")
    flipped = Counter(short(r["control"], 60) for e in episodes for r in e["repairs"] if r["kind"] == "invert")
    if flipped:
        axes = [f"{name} in {count(number, 'recording')}" for name, number in flipped.items()]
        said.append(f"Inverted axes that were flipped: {listed(axes)}.")
    if rescaled := sum(any(repair["kind"] == "rescale_mouse" for repair in e["repairs"]) for e in episodes):
        said.append(f"Logs whose mouse counts were converted to one scale: {rescaled:,}.")
    reread = Counter(
        kind for e in episodes for kind in {r["kind"] for r in e["repairs"]} if kind in REPAIRED_ON_READING
    )
    said += [f"Logs in which the fault {kind} was repaired: {number:,}." for kind, number in sorted(reread.items())]
    said = said or ["No log was changed."]
    if settings["offsets"]:
        said.append("The recipe sets offsets, which replace the measured ones.")
    ignored = Counter(
        kind for e in episodes for kind in settings["ignore"] if any(f["kind"] == kind for f in e["faults"])
    )
    said += [f"The recipe leaves in the fault {kind}, in {count(n, 'recording')}." for kind, n in ignored.items()]
    if unchecked := sum(episode["offset_frames"] is None for episode in episodes):
        said.append(f"In {count(unchecked, 'recording')}, the inputs could not be checked against the picture.")
    return said

"""What a mouse count means in each recording, so that different scales are never mixed in silence."""

import math

from playmill._audit.findings import count
from playmill._audit.result import Case
from playmill._episode.controls import MOUSE, is_key
from playmill._path.sources import true_turn

SCALE = "mouse_degrees_per_count"
ESTIMATED = "mouse_scale_estimated"  # in what we write, so that a measured scale never passes for a declared one
_ALIKE = 1.3  # scales within this factor may be one scale, measured twice


def has_mouse(case: Case) -> bool:
    return any(name in case.result.controls for name in MOUSE)


def mouse_scale(case: Case) -> tuple[float, str] | None:
    """Degrees of turning for one count, and whether that is `declared` or `measured`."""
    if not has_mouse(case):
        return None
    if SCALE in case.recording.meta:
        return float(case.recording.meta[SCALE]), "measured" if case.recording.meta.get(ESTIMATED) else "declared"
    if case.pan_per_count:
        return float(f"{math.degrees(case.pan_per_count * true_turn(case.recording)[0]):.3g}"), "measured"
    return None


def units(controls: list[str], scale: float | None) -> dict[str, str]:
    """In words, for the manifest. `scale` is the one that the recipe converts to."""
    mouse = f"counts of {scale:g} degrees" if scale else "counts, on each recording's own scale"
    return {name: f"{mouse}; right and down positive" if name in MOUSE else _unit(name) for name in controls}


def _unit(name: str) -> str:
    if name == "mouse_wheel":
        return "notches"
    if name.startswith("pad_"):
        return "-1 to 1 for a stick, right and down positive; otherwise 0 to 1"
    return "0 or 1" if is_key(name) else "the source's own"


def mixed_scales(cases: list[Case]) -> str | None:
    """A warning, unless these recordings' counts mean about the same."""
    cases = [case for case in cases if has_mouse(case)]
    scales = [mouse_scale(case) for case in cases]
    known = [scale[0] for scale in scales if scale]
    declared = {scale[0] for scale in scales if scale and scale[1] == "declared"}
    remedy = f"Set `{SCALE}` in the recipe to put them on one scale."
    if len(declared) > 1 or (known and max(known) > _ALIKE * min(known)):
        return f"A mouse count is {min(known):g} to {max(known):g} degrees, depending on the recording. {remedy}"
    origins = {tuple(map(case.recording.text, ("format", "title", "contributor"))) for case in cases}
    if len(known) < len(cases) and len(origins) > 1:
        return (
            f"The mouse's scale is not known for {count(len(cases) - len(known), 'recording')}, such as "
            f"{cases[scales.index(None)].result.id}, and may differ from the others'. Declare `{SCALE}` for them."
        )
    return None

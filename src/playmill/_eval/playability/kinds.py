"""The parts of the score, the kinds of failure that each covers, and the measures that show each kind."""

from dataclasses import dataclass
from typing import NamedTuple

from playmill._eval.playability.traits import TRAITS

PARTS = {
    "controls": "The game does what the inputs ask, and nothing else",
    "effects": "Every single control has its effect",
    "timing": "The response is as quick as the game's",
    "physics": "Motion is like the game's",
    "continuity": "The player does not jump from place to place",
    "walls": "Walls stop the player",
    "look": "It still looks like this game",
    "depth": "Near things pass faster than far ones, as in the game",
    "novelty": "Things happen, and new places appear",
    "memory": "Things last, and a place is the same on return",
    "completeness": "Every rollout is there, whole and readable",
}


class FailureKind(NamedTuple):
    part: str
    description: str


KINDS = {
    "ignored_controls": FailureKind("controls", "The picture does not do what the controls ask"),
    "weak_controls": FailureKind("controls", "The picture follows the controls, but too little"),
    "late_response": FailureKind("timing", "The picture follows the controls, but too late"),
    "missing_effect": FailureKind("effects", "One control lacks its effect"),
    "invented_motion": FailureKind("controls", "The camera moves unasked"),
    "teleportation": FailureKind("continuity", "The player is suddenly elsewhere"),
    "clipping": FailureKind("walls", "The player passes through a wall"),
    "broken_physics": FailureKind("physics", "Motion is too strong, jerks or stops dead, or the scene melts"),
    "wrong_motion": FailureKind("physics", "Motion is cleaner or rougher than the game's"),
    "dissolving": FailureKind("look", "The scene fades to a haze"),
    "wrong_look": FailureKind("look", "The colours, textures or layout are not the game's"),
    "wrong_depth": FailureKind("depth", "The scene is flatter or deeper than the game's"),
    "wrong_novelty": FailureKind("novelty", "Less or more that is new appears than in the game"),
    "wrong_persistence": FailureKind("memory", "Things last for less or more time than in the game"),
    "forgetting": FailureKind("memory", "On coming back, the place is another"),
    "no_recovery": FailureKind("controls", "After trouble, the controls do not work again"),
}


@dataclass(frozen=True)
class FailureMeasure:
    """Its limit is what all but a few real stretches stay under, but never outside `least` and `most`."""

    kind: str
    least: float
    most: float
    scale: float  # an excess of this size is one unit of damage
    free: float | None = None  # the value up to which there is none. By default a little under the limit
    slack: float = 0.15  # the mean damage that is forgiven, beyond what real recordings show
    power: float = 1  # of the mean. Under 1, a few odd stretches count for less than a flaw in all


_OF_TRAITS = {"least": 3.0, "most": 6.0, "scale": 0.7, "slack": 0.4, "power": 0.5}  # they are in spreads
_POOLED_ONLY = float("inf")  # the measure marks a stretch, and the cost comes from all stretches' sums

MEASURES = {
    "unheeded_share": FailureMeasure("ignored_controls", least=0.35, most=0.6, scale=0.2),
    "effects_lost": FailureMeasure("ignored_controls", least=0.5, most=0.8, scale=_POOLED_ONLY),
    "turn_halvings": FailureMeasure("weak_controls", least=0.4, most=0.7, scale=0.4),
    "speed_halvings": FailureMeasure("weak_controls", least=1.0, most=2.0, scale=2.0),
    "delay_seconds": FailureMeasure("late_response", least=0.045, most=0.045, scale=0.15, slack=0.05),
    "one_effect_lost": FailureMeasure("missing_effect", least=0.3, most=0.6, scale=_POOLED_ONLY),
    "stray_share": FailureMeasure("invented_motion", least=0.1, most=0.2, scale=0.25),
    "stray_pitch_share": FailureMeasure("invented_motion", least=0.25, most=0.4, scale=0.4),
    "jumps": FailureMeasure("teleportation", least=0.5, most=0.5, scale=0.25),
    "leap_doublings": FailureMeasure("teleportation", least=1.0, most=3.0, scale=0.5, free=0.5, slack=0.3),
    "walls_passed": FailureMeasure("clipping", least=0.5, most=0.5, scale=0.4),
    "turn_doublings": FailureMeasure("broken_physics", least=0.4, most=0.7, scale=0.4),
    "speed_doublings": FailureMeasure("broken_physics", least=1.0, most=2.0, scale=2.0),
    "dead_stop_share": FailureMeasure("broken_physics", least=0.6, most=1.0, scale=1.0),
    "shaking": FailureMeasure("broken_physics", least=0.5, most=2.0, scale=1.0),
    "melting": FailureMeasure("broken_physics", least=0.3, most=0.7, scale=0.4),
    "structure_halvings": FailureMeasure("dissolving", least=0.7, most=1.0, scale=0.7),
    "strangest_spreads": FailureMeasure("wrong_look", least=3.5, most=8.0, scale=0.7, slack=0.3, power=0.5),
    "unlike_start": FailureMeasure("forgetting", least=0.4, most=0.4, scale=0.2, slack=0.4, power=0.5),
    **{name: FailureMeasure(trait.kind, free=trait.free_spreads, **_OF_TRAITS) for name, trait in TRAITS.items()},
    # Last, as it counts only after another failure.
    "unheeded_at_end": FailureMeasure("no_recovery", least=0.6, most=0.8, scale=0.8),
}

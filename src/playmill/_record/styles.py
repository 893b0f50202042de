"""Ways of playing, as data."""

from dataclasses import dataclass

# Doom turns in steps of 1/65536 of a circle. A count that is a whole number of steps is never rounded.
_STEP_DEGREES = 360 / 65536


@dataclass(frozen=True)
class Style:
    name: str
    mouse_degrees_per_count: float
    stroke_frames: float  # how long a 45 degree mouse stroke takes
    aim_error: float  # spread of a stroke's length, as a share of it
    reaction_frames: int  # from seeing a monster to acting on it
    pace: float  # map units a frame that the bot tries to keep
    run_share: float  # share of the time with shift held
    wall_margin: float  # map units that routes keep from walls
    fight_range: float  # monsters further off are ignored
    fight_distance: float  # the bot closes in or backs off to this
    dodge: float  # chance that a step in a fight is a sidestep
    burst_frames: float
    pauses_per_minute: float
    glances_per_minute: float


STYLES = {
    style.name: style
    for style in (
        Style(
            "explorer", 24 * _STEP_DEGREES, stroke_frames=9, aim_error=0.10, reaction_frames=9, pace=8, run_share=0.7,
            wall_margin=48, fight_range=800, fight_distance=300, dodge=0.5, burst_frames=16, pauses_per_minute=4,
            glances_per_minute=12,
        ),
        Style(
            "rusher", 40 * _STEP_DEGREES, stroke_frames=6, aim_error=0.12, reaction_frames=6, pace=12, run_share=1,
            wall_margin=32, fight_range=650, fight_distance=160, dodge=0.5, burst_frames=28, pauses_per_minute=1.5,
            glances_per_minute=6,
        ),
        Style(
            "duelist", 16 * _STEP_DEGREES, stroke_frames=6, aim_error=0.07, reaction_frames=6, pace=9, run_share=0.9,
            wall_margin=48, fight_range=1000, fight_distance=380, dodge=0.7, burst_frames=20, pauses_per_minute=3,
            glances_per_minute=14,
        ),
        Style(
            "cautious", 10 * _STEP_DEGREES, stroke_frames=11, aim_error=0.06, reaction_frames=10, pace=5.5,
            run_share=0.3, wall_margin=64, fight_range=1000, fight_distance=520, dodge=0.4, burst_frames=10,
            pauses_per_minute=7, glances_per_minute=14,
        ),
        Style(
            "novice", 56 * _STEP_DEGREES, stroke_frames=13, aim_error=0.22, reaction_frames=15, pace=7, run_share=0.4,
            wall_margin=16, fight_range=600, fight_distance=240, dodge=0.25, burst_frames=32, pauses_per_minute=6,
            glances_per_minute=8,
        ),
    )
}  # fmt: skip

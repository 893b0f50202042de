"""The briefs that our own proposers understand: a size of room, and counts of things."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from playmill._errors import PlaymillError

ROOMS = {"small": (6.0, 3.0, 5.0), "medium": (8.0, 3.0, 6.0), "large": (10.0, 3.0, 8.0)}
# The largest first, as they are placed.
THINGS: dict[str, dict[str, Any]] = {
    "wall": {"size": (0.2, 2.4, 3.0), "colour": "#b9a48c"},
    "table": {"shape": "table", "size": (0.9, 0.8, 1.6), "colour": "#8a5a36"},
    "pillar": {"shape": "cylinder", "size": (0.6, 3.0, 0.6), "colour": "#9aa3ad"},
    "crate": {"size": (0.8, 0.8, 0.8), "loose": True, "colour": "#c8923e"},
    "barrel": {"shape": "cylinder", "size": (0.6, 0.9, 0.6), "loose": True, "colour": "#3f7fa6"},
}
MOST_THINGS = 100
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ASKED = re.compile(
    rf"\b(?:(\d{{1,9}}|{'|'.join(_NUMBERS)})\s+(?:(?!and\b|with\b)[a-z]+\s+)??)?({'|'.join(THINGS)})(s?)\b"
)


@dataclass(frozen=True)
class Brief:
    size: str
    things: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        counts = dict.fromkeys(THINGS, 0)
        for number, name, plural in _ASKED.findall(text := text.lower()):
            counts[name] += (
                int(number) if number.isdecimal() else _NUMBERS.index(number) if number else 3 if plural else 1
            )
        if not 0 < sum(counts.values()) <= MOST_THINGS:
            raise PlaymillError(
                f"This proposer needs a brief that asks for 1 to {MOST_THINGS} of: {', '.join(THINGS)}. Write one like "
                '"a small room with 3 crates and a wall", or name a language model as the proposer.'
            )
        size = next((own for own in re.findall(r"\w+", text) if own in ROOMS), "medium")
        return cls(size, tuple(name for name, count in counts.items() for _ in range(count)))

    def __str__(self) -> str:
        counts = {name: self.things.count(name) for name in self.things}
        return f"A {self.size} room with {', '.join(f'{n} {name}' + 's' * (n > 1) for name, n in counts.items())}."

    def ends(self, rng: np.random.Generator) -> np.ndarray:
        """The spawn and the goal, at opposite walls."""
        wide, _, deep = ROOMS[self.size]
        return np.c_[[0.7 - wide / 2, wide / 2 - 0.7], [0, 0], rng.uniform(0.7 - deep / 2, deep / 2 - 0.7, 2)].round(2)

    def layout(self, ends: np.ndarray, poses: list[tuple[float, float, float, float]]) -> dict[str, Any]:
        """A pose is a place and a turn."""
        objects = [
            {"name": f"{name}{self.things[: number + 1].count(name)}", **THINGS[name], "at": at, "turn": turn}
            for number, (name, (*at, turn)) in enumerate(zip(self.things, np.round(poses, 2).tolist(), strict=True))
        ]
        return {"room": ROOMS[self.size], "spawn": ends[0].tolist(), "goal": ends[1].tolist(), "objects": objects}


def procedural(brief: str, seed: int) -> dict[str, Any]:
    """Propose a room with the walls, tables, pillars, crates and barrels that the brief asks for.

    They are scattered blindly, and some crates are stacked, so that the engine has something to say.
    """
    own, rng, poses = Brief.parse(brief), np.random.default_rng([seed, *brief.encode(errors="replace")]), []
    ends, half = own.ends(rng), np.array(ROOMS[own.size]) / 2
    for number, name in enumerate(own.things):
        turn, size = 90 * int(rng.integers(2)), np.array(THINGS[name]["size"])
        x, _, z = rng.uniform(-1, 1, 3) * (half - (size[::-1] if turn else size) / 2)
        poses.append((x, 0.0, z, turn))
        if name == "crate" and number and own.things[number - 1] == name and not poses[-2][1] and rng.random() < 0.2:
            x, _, z = np.clip(poses[-2][:3] + rng.uniform(-0.5, 0.5, 3), -half, half)
            poses[-1] = (x, size[1], z, turn)
    return own.layout(ends, poses)  # type: ignore[arg-type]

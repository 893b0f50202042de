"""An episode that a bot is to play, and the settings from which episodes are planned."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from playmill._core.errors import PlaymillError
from playmill._record.bots.bot import FPS
from playmill._record.bots.styles import STEP_DEGREES, STYLES, Style
from playmill._record.folder import Description, write_episode
from playmill._record.replay.improvise import improvised
from playmill._record.replay.replayer import Replayer
from playmill._record.replay.source import InputSequence
from playmill._record.step import CONTROLS, Step
from playmill._record.variation import USUAL, Variation, drawn_size

Map = TypeVar("Map")

CONSENT = "not needed: bot play"
STEPPED_SIZE = (640, 360)  # by default


@dataclass(frozen=True)
class BotSettings:
    """What the user asked of a title that bots play."""

    episodes: int
    seconds: float
    size: tuple[int, int] | None
    seed: int
    styles: Sequence[str]
    maps: Sequence[str]

    @property
    def frames(self) -> int:
        return round(self.seconds * FPS)

    def rotation(self, maps: Sequence[Map], first_map: int = 0) -> Iterator[tuple[int, Map, Style]]:
        """Each episode's number, map and style. Maps and styles are taken in turn."""
        for number in range(self.episodes):
            yield number, maps[(first_map + number) % len(maps)], STYLES[self.styles[number % len(self.styles)]]


@dataclass(frozen=True)
class BotEpisode(ABC):
    """Its fields are all that decides what the bot does."""

    title: str = field(kw_only=True)
    map: str
    style: Style
    seed: int
    number: int
    inputs: InputSequence | None = field(default=None, kw_only=True)  # a person's, which take the bot's place
    variation: Variation = field(default=USUAL, kw_only=True)

    @property
    def name(self) -> str:
        return f"{self.title}{'-replayed' if self.inputs else ''}-s{self.seed}-{self.number:03}"

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number])

    @abstractmethod
    def description(self) -> Description: ...

    @abstractmethod
    def record(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class SteppedEpisode(BotEpisode):
    """In a game that is stepped frame by frame, so that the same fields give the same bytes."""

    frames: int
    size: tuple[int, int]

    @property
    def fps(self) -> int:
        return FPS

    @property
    def game_controls(self) -> Sequence[str]:
        return CONTROLS

    @property
    def controls(self) -> list[str]:
        """Those that are logged. A replay has only those that its source logs."""
        return [name for name in self.game_controls if not self.inputs or name in self.inputs.controls]

    @property
    def degrees_per_count(self) -> float:
        usual = self.inputs.degrees_per_count if self.inputs else self.style.mouse_degrees_per_count
        return max(1, round(usual * self.variation.sensitivity / STEP_DEGREES)) * STEP_DEGREES

    @property
    def bot_style(self) -> Style:
        return replace(self.style, mouse_degrees_per_count=self.degrees_per_count)

    @property
    def always_runs(self) -> bool:
        """A person who never holds shift is taken to have had the game's setting for that."""
        return self.inputs is not None and not np.any(self.inputs.keys.get("shift", False)) and not self.variation.walks

    def varied(self, keep_size: bool) -> Self:
        rng = np.random.default_rng([self.seed, self.number, 1])  # apart from the draws of the play
        return replace(self, variation=Variation.drawn(rng), size=self.size if keep_size else drawn_size(rng))

    def improvised(self) -> Self:
        assert self.inputs is not None
        rng = np.random.default_rng([self.seed, self.number, 2])
        return replace(self, inputs=improvised(self.inputs, rng))

    def replayer(self, rng: np.random.Generator) -> Replayer | None:
        if self.inputs is None:
            return None
        return Replayer(self.inputs.only(self.controls), self.degrees_per_count, self.variation.sensitivity, rng)

    @abstractmethod
    def play(self) -> Generator[Step, None, None]: ...

    def record(self, folder: Path) -> None:
        with closing(self.play()) as steps:
            stem = folder / self.name
            write_episode(stem, self.description(), steps, self.fps, self.size, self.controls, self.variation)

    def _describe(self, rights: Description, of_map: Description, field_of_view_degrees: float) -> Description:
        description: Description = {
            "title": self.title,
            "contributor": f"bot-{self.style.name}",
            **rights,
            "consent": CONSENT,
            "provenance": "captured",
            "player": "bot",
            "map": self.map,
            **of_map,
            "seed": self.seed,
            "number": self.number,
            "frames": self.frames,
            "fps": self.fps,
            "width": self.size[0],
            "height": self.size[1],
            "mouse_degrees_per_count": self.degrees_per_count,
            "horizontal_fov_degrees": self.variation.field_of_view(field_of_view_degrees),
        }
        return self._with_origin(description)

    def _with_origin(self, of_bot_play: Description) -> Description:
        varied = {} if self.variation == USUAL else {"variation": asdict(self.variation)}
        if not self.inputs:
            return of_bot_play | varied
        # Beside bots' recordings of the same title, the audit would otherwise take the other controls for lost.
        return self.inputs.describe(of_bot_play) | {"logged_controls": list(self.game_controls)} | varied


def check_names(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    for name in names:
        if name not in valid:
            raise PlaymillError(f"Unknown {kind} {name!r}. Choose from: {', '.join(valid)}.")

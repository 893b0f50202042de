"""The title `scene`: bots play verified levels in Godot, in the first person."""

import hashlib
import json
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playmill._errors import PlaymillError
from playmill._record.hands import RATE
from playmill._record.programs import virtual_screen
from playmill._record.step import Action, State
from playmill._record.styles import Style
from playmill._record.textures import surfaces
from playmill._record.visitor import Visitor
from playmill._rlhev.traces import Traces, judge_kind
from playmill._run.files import sha256
from playmill._scene import sidecar
from playmill._scene.engines import engine_for, opened
from playmill._scene.godot_link import Link, program
from playmill._scene.godot_shapes import described
from playmill._scene.profile import Profile, ProfileSource
from playmill._scene.verify import verify
from playmill._scene.ways import survey

_FIELD_OF_VIEW = 90
_SETTINGS = """config_version=4
[display]
window/size/width={0}
window/size/height={1}
window/vsync/use_vsync=false
[rendering]
quality/driver/driver_name="GLES2"
"""


@dataclass(frozen=True)
class Place:
    name: str
    source: Path | bytes
    profile: Profile


def places(maps: Sequence[str | Path], judged_by: str, profile: ProfileSource) -> list[Place]:
    """A trace store stands for its accepted levels. Any other scene must pass the ladder."""
    program("godot3")
    found = []
    for path in map(Path, maps):
        if path.is_file() and _is_database(path):
            accepted = [own for own in Traces(path) if own.accepted(judge_kind(judged_by))]
            if not accepted:
                raise PlaymillError(
                    f"{path} has no level that {judged_by} verdicts accept. Run `playmill scene review`."
                )
            found += [Place(f"{path.stem}-{own.id}", own._source(), own._profile) for own in accepted]
            continue
        result = verify(path, profile=profile)
        for scene, own in zip(result.scenes, result._sources, strict=True):
            if scene.problems:
                raise PlaymillError(
                    f"{scene.path} does not pass: {scene.problems[0].message} Mend it, or leave it out."
                )
            found.append(Place(scene.id, own, result._profile))
    if not found:
        raise PlaymillError("Name a trace store, or levels' files, with --map.")
    return found


def _is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


@dataclass(frozen=True)
class Visit:
    """Everything that decides an episode's bytes."""

    place: Place
    style: Style
    seed: int
    number: int
    frames: int
    size: tuple[int, int]

    @property
    def name(self) -> str:
        return f"scene-s{self.seed}-{self.number:03}"

    def about(self) -> dict[str, Any]:
        source = self.place.source
        return {
            "title": "scene",
            "contributor": f"bot-{self.style.name}",
            "consent": "not needed: bot play",
            "provenance": "captured",
            "player": "bot",
            "map": self.place.name,
            "map_sha256": sha256(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest(),
            "agent": self.place.profile.agent.model_dump(),
            "seed": self.seed,
            "number": self.number,
            "frames": self.frames,
            "fps": RATE,
            "width": self.size[0],
            "height": self.size[1],
            "mouse_degrees_per_count": self.style.mouse_degrees_per_count,
            "horizontal_fov_degrees": _FIELD_OF_VIEW,
        }

    def play(self) -> Generator[tuple[np.ndarray, Action, State], None, None]:
        """Yield each frame's picture, the action taken after it, and the state that it shows."""
        source, profile, rng = self.place.source, self.place.profile, np.random.default_rng([self.seed, self.number])
        try:
            level = sidecar.call(opened, engine_for(source, None), source, profile, deadline=profile.deadline)
        except sidecar.Lost as error:
            raise PlaymillError(f"{self.place.name} did not load. {error}") from None
        walkable = survey(level, profile.model_copy(update={"agent": profile.agent.model_copy(update={"jump": 0})}))
        if level.spawn is None or walkable is None or walkable.start is None or walkable.graph.void[walkable.start]:
            raise PlaymillError(f"{self.place.name} has no spawn to stand on. Run `playmill scene verify` on it.")
        start = walkable.graph.points(np.array(walkable.start)) @ walkable.solids.turn
        # A level looks the same on each visit.
        looks = surfaces(level, np.random.default_rng(int(self.about()["map_sha256"], 16)))
        with tempfile.TemporaryDirectory(prefix="playmill-") as home, virtual_screen(self.size) as display:
            (project := Path(home, "project")).mkdir()
            (project / "project.godot").write_text(_SETTINGS.format(*self.size))
            options = ("--audio-driver", "Dummy", "--fixed-fps", str(RATE))
            with closing(Link("godot3", project, "player.gd", *options, DISPLAY=display, LP_NUM_THREADS="0")) as game:
                settings = {"fps": RATE, "fov": _FIELD_OF_VIEW, "gain": self.style.mouse_degrees_per_count}
                game.ask(
                    "build",
                    [described(own, False) for own in level.bodies],
                    looks,
                    profile.agent.model_dump(),
                    settings,
                )
                game.ask("place", start, rng.uniform(-180, 180))
                bot, action = Visitor(walkable, self.style, rng), Action()
                for _ in range(self.frames):
                    game.send("step", action._asdict())
                    picture = np.frombuffer(game.receive(), np.uint8).reshape(self.size[1], self.size[0], 3)[::-1]
                    seen = json.loads(game.receive())
                    state = State(seen["eye"][0], -seen["eye"][2], seen["eye"][1], seen["yaw"], seen["pitch"], 100)
                    action = bot.act(np.array(seen["feet"]), state)
                    yield np.ascontiguousarray(picture), action, state
                    if seen["feet"][1] < level.bounds[:, 0, 1].min() - profile.agent.height:
                        game.ask("place", start, seen["yaw"])

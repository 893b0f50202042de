"""Freedoom's maps, and the episodes in which a bot plays them."""

from collections.abc import Generator
from dataclasses import asdict, dataclass, field

from playmill._record.bots.episode import STEPPED_SIZE, BotSettings, SteppedEpisode, check_names
from playmill._record.doom import engine
from playmill._record.doom.bot import DoomBot
from playmill._record.doom.map import read_map
from playmill._record.doom.movement import Movement
from playmill._record.doom.replay import DoomReplay
from playmill._record.doom.routes import Routes
from playmill._record.folder import Description
from playmill._record.step import Step

_FIRST_GAME_MAPS = [f"e{chapter}m{number}" for chapter in range(1, 5) for number in range(1, 10)]
_SECOND_GAME_MAPS = [f"map{number:02}" for number in range(1, 33)]
# Maps of which much can be reached without keys, lifts or switches.
_DEFAULT_MAPS = (
    "map01 e1m5 map10 e2m1 map02 e1m4 map05 e3m1 map08 e1m1 map12 e2m7 "
    "map04 e3m4 map15 e1m6 map18 e2m3 map22 e3m5 map25 e1m3 map16 e3m9"
)
_MAPS_PER_SEED = 7  # so that each seed starts at another of the default maps


@dataclass(frozen=True)
class FreedoomEpisode(SteppedEpisode):
    title: str = field(default="freedoom", kw_only=True)
    movement: Movement

    def description(self) -> Description:
        rights: Description = {"licence": "BSD-3-Clause", "credit": "Contributors to the Freedoom project"}
        description = self._describe(rights, {}, engine.field_of_view_degrees(self.size))
        return description if self.movement == Movement() else description | asdict(self.movement)

    def play(self) -> Generator[Step, None, None]:
        rng = self.rng()
        routes = Routes(read_map(engine.wad_path(self.map), self.map), self.style.wall_margin, rng)
        replayer = self.replayer(rng)
        always_runs = self.always_runs
        seed = int(rng.integers(2**31))
        with engine.running(self.map, self.size, seed, self.degrees_per_count, self.movement) as game:
            game.field_of_view = self.variation.fov
            if self.inputs:
                game.weapons = engine.peoples_weapons(self.map, with_melee=self.inputs.is_improvised)
            bot: DoomBot | DoomReplay | None = None
            for _ in range(self.frames):
                view = game.view()
                while view is None or bot is None or bot.trapped:
                    view = game.restart(routes.start(), rng)
                    if view and replayer:
                        bot = DoomReplay(replayer, routes, view.state, self.variation.walks)
                    elif view:
                        bot = DoomBot(self.bot_style, routes, rng, view.state)
                action = bot.act(view)
                yield Step(view.picture, action, view.state)
                game.act(action._replace(shift=True) if always_runs else action)


def plan_freedoom(bots: BotSettings, movement: Movement, is_replay: bool = False) -> list[FreedoomEpisode]:
    """A replay does not explore, so any map will do for it."""
    movement.check()
    size = bots.size or STEPPED_SIZE
    check_names("size", ["x".join(map(str, size))], [f"{width}x{height}" for width, height in engine.SIZES])
    all_maps = _FIRST_GAME_MAPS + _SECOND_GAME_MAPS
    maps = [name.lower() for name in bots.maps] or (all_maps if is_replay else _DEFAULT_MAPS.split())
    check_names("map", maps, all_maps)
    first_map = 0 if bots.maps else bots.seed * _MAPS_PER_SEED
    return [
        FreedoomEpisode(name, style, bots.seed, number, bots.frames, (size[0], size[1]), movement)
        for number, name, style in bots.rotation(maps, first_map)
    ]

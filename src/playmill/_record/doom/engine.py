"""Freedoom, stepped one frame at a time in ViZDoom without a screen, sound or network."""

import contextlib
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import vizdoom

from playmill._record.doom.movement import Movement
from playmill._record.step import CONTROLS, Action, Observation, State

FPS = vizdoom.DEFAULT_TICRATE
SIZES = {
    (int(width), int(height)): resolution
    for name, resolution in vizdoom.ScreenResolution.__members__.items()
    for width, height in [name.removeprefix("RES_").split("X")]
    if int(height) % 2 == 0  # H.264 stores colour at half the size
}
_BOTS_WEAPONS = ("Shotgun", "Chaingun", "PlasmaRifle")
# About as often as people hold each. The first game has no double-barrelled shotgun.
_PEOPLES_WEAPONS = (*_BOTS_WEAPONS, "Pistol", "Shotgun", "Shotgun", "Chaingun", "RocketLauncher")
_SECOND_GAMES_WEAPONS = ("SuperShotgun",) * 4
# A hit with one of these turns the view to its target, with no mouse motion.
_MELEE_WEAPONS = ("Chainsaw", "Chainsaw", "Fist")
_MELEE_TARGETS = ("Zombieman", "DoomImp", "Demon")
_FRAMES_BETWEEN_TARGETS = 3 * FPS

# In the order of CONTROLS and of the fields of State.
_BUTTONS = "MOVE_FORWARD MOVE_LEFT MOVE_BACKWARD MOVE_RIGHT SPEED ATTACK USE TURN_LEFT_RIGHT_DELTA LOOK_UP_DOWN_DELTA"
_VARIABLES = "POSITION_X POSITION_Y POSITION_Z ANGLE PITCH HEALTH"
# A new player cannot turn at first, and is raising the weapon.
_SETTLE_FRAMES = 45
_MAX_START_TURN_DEGREES = 170
_FIELD_OF_VIEW = 90  # degrees across, at 4:3
_FIST = 1  # its slot
_SKILL = 3  # the middle one of five


def wad_path(map_name: str) -> Path:
    return Path(vizdoom.__file__).with_name("freedoom2.wad" if map_name.startswith("map") else "freedoom1.wad")


def peoples_weapons(map_name: str, with_melee: bool) -> tuple[str, ...]:
    return _PEOPLES_WEAPONS + _SECOND_GAMES_WEAPONS * map_name.startswith("map") + _MELEE_WEAPONS * with_melee


def field_of_view_degrees(size: tuple[int, int]) -> float:
    """Horizontal. The engine shows 90 degrees at 4:3, and more at the sides of a wider picture."""
    widening = max(1, 3 / 4 * size[0] / size[1])
    return round(2 * math.degrees(math.atan(widening)), 2)


class DoomEngine:
    """One running map."""

    def __init__(self, game: vizdoom.DoomGame, mouse_degrees_per_count: float) -> None:
        self._game = game
        self._gain = mouse_degrees_per_count
        self._weapon = _BOTS_WEAPONS[0]
        self._next_target_frame = 0
        # These two hold from the next restart.
        self.field_of_view = _FIELD_OF_VIEW
        self.weapons: tuple[str, ...] = _BOTS_WEAPONS

    def restart(self, place: np.ndarray, rng: np.random.Generator) -> Observation | None:
        """Reset the map, and put the player at (x, y), with a random heading and weapon. Returns the `view`."""
        turn_degrees = rng.uniform(-_MAX_START_TURN_DEGREES, _MAX_START_TURN_DEGREES)
        self._weapon = str(rng.choice(self.weapons))
        self._game.new_episode()
        self._next_target_frame = 0
        if self.field_of_view != _FIELD_OF_VIEW:
            self._game.send_game_command(f"fov {self.field_of_view}")
        self._command(f"give {self._weapon}; give ammo; give BlueArmor", frames=2)
        self._command(f"use {self._weapon}", frames=_SETTLE_FRAMES)
        self._command(f"warp {place[0]:.0f} {place[1]:.0f}", frames=2)
        self.act(Action(mouse_dx=round(turn_degrees / self._gain)))
        return self.view()

    def view(self) -> Observation | None:
        """The current frame, or None once the player has died or left the map."""
        frame = self._game.get_state()
        if frame is None:
            return None
        assert frame.labels is not None and frame.game_variables is not None
        monsters = {
            label.object_id: (label.object_position_x, label.object_position_y, label.object_position_z)
            for label in frame.labels
            if label.object_category == "Monster"
        }
        return Observation(frame.screen_buffer, State(*frame.game_variables.tolist()), monsters)

    def act(self, action: Action) -> None:
        # A berserk pack selects the fist, whose punches turn the view without any mouse motion.
        if self._game.get_game_variable(vizdoom.GameVariable.SELECTED_WEAPON) == _FIST:
            self._game.send_game_command(f"use {self._weapon}")
        if action.mouse_left and self._weapon in _MELEE_WEAPONS:
            self._offer_target()
        keys = [getattr(action, name) for name in CONTROLS[:-2]]
        # The engine's vertical axis is positive upwards.
        self._game.make_action([*keys, action.mouse_dx * self._gain, -action.mouse_dy * self._gain])

    def _offer_target(self) -> None:
        """Replayed inputs do not seek out monsters, so one is put in front of the player now and then."""
        frame = self._game.get_episode_time()
        if frame >= self._next_target_frame:
            self._game.send_game_command(f"summon {_MELEE_TARGETS[frame % len(_MELEE_TARGETS)]}")
            self._next_target_frame = frame + _FRAMES_BETWEEN_TARGETS

    def _command(self, line: str, frames: int) -> None:
        self._game.send_game_command(line)
        self._game.make_action([0] * len(CONTROLS), frames)


@contextlib.contextmanager
def running(
    map_name: str, size: tuple[int, int], seed: int, mouse_degrees_per_count: float, movement: Movement
) -> Iterator[DoomEngine]:
    """Start the engine, which is a separate process, and end it with the block."""
    game = vizdoom.DoomGame()
    game.set_doom_game_path(str(wad_path(map_name)))
    game.set_doom_map(map_name)
    game.set_doom_skill(_SKILL)
    game.set_seed(seed)
    game.set_window_visible(False)
    game.set_sound_enabled(False)
    game.set_screen_resolution(SIZES[size])
    game.set_screen_format(vizdoom.ScreenFormat.RGB24)
    game.set_render_hud(True)
    game.set_labels_buffer_enabled(True)
    game.set_available_buttons([getattr(vizdoom.Button, name) for name in _BUTTONS.split()])
    game.set_available_game_variables([getattr(vizdoom.GameVariable, name) for name in _VARIABLES.split()])
    # A picked-up chainsaw would turn the view by itself, and a rocket launcher would kill its owner.
    game.add_game_args("+neverswitchonpickup 1")
    with tempfile.TemporaryDirectory(prefix="playmill-") as scratch, contextlib.closing(game):
        if movement != Movement():
            patch = Path(scratch, "movement.wad")
            patch.write_bytes(movement.patch())
            game.set_doom_scenario_path(str(patch))
        # The engine writes its settings and a folder wherever it was started.
        with contextlib.chdir(scratch):
            game.init()
        yield DoomEngine(game, mouse_degrees_per_count)

"""Public games that a script can play with keys, for `titles.py`. Each needs its own package."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from playmill._cli.demo.games import FPS, Row, held_keys

Keys = tuple[str, ...]
Frames = Iterator[tuple[np.ndarray, Row]]
Game = Callable[[float, np.random.Generator], Frames]  # given the share of decisions that are to rest

KEYS = {"LEFT": "a", "RIGHT": "d", "UP": "w", "DOWN": "s", "FIRE": "space"}
PROCGEN_KEYS = KEYS | {"D": "space"}
PROCGEN_SIZE = (256, 256)
HIGHWAY = {
    "simulation_frequency": FPS,
    "policy_frequency": FPS,
    "offroad_terminal": True,
    "action": {"type": "DiscreteAction", "steering_range": [-0.15, 0.15]},
}
WHEEL_AND_PEDALS: list[Keys] = [pedal + wheel for pedal in [("s",), (), ("w",)] for wheel in [("a",), (), ("d",)]]
CRAFTER: list[Keys] = [(), ("a",), ("d",), ("w",), ("s",), ("space",)]
CRAFTER_FRAMES = 4  # for each of its steps
# Each one's name in Gymnasium, its settings, and its actions in order.
GYMNASIUM: dict[str, tuple[str, dict[str, Any], list[Keys]]] = {
    "lunar_lander": ("LunarLander-v3", {}, [(), ("a",), ("w",), ("d",)]),
    "car_racing": ("CarRacing-v3", {"continuous": False}, [(), ("d",), ("a",), ("w",), ("s",)]),
    "mountain_car": ("MountainCar-v0", {}, [("a",), (), ("d",)]),
    "acrobot": ("Acrobot-v1", {}, [("a",), (), ("d",)]),
    "flappy_bird": ("flappy_bird_gymnasium:FlappyBird-v0", {"use_lidar": False}, [(), ("space",)]),
    "highway": ("highway_env:highway-fast-v0", {"config": HIGHWAY}, WHEEL_AND_PEDALS),
    "parking": ("highway_env:parking-v0", {"config": HIGHWAY}, WHEEL_AND_PEDALS),
    "four_rooms": ("minigrid:MiniGrid-FourRooms-v0", {}, [("a",), ("d",), ("w",), ()]),
}


def game_named(name: str) -> Game:
    if name.startswith("procgen_"):
        return partial(procgen, name.removeprefix("procgen_"))
    if name == "crafter":
        return crafter
    return partial(gymnasium_game if name in GYMNASIUM else atari, name)


def scripted(actions: dict[Keys, Any], rests: float, rng: np.random.Generator) -> Iterator[tuple[Any, Row]]:
    """Each frame's action, with its row of the log."""
    for keys in held_keys(rng, list(actions), rests):
        yield actions.get(keys, 0), {key: float(key in keys) for key in KEYS.values()}


def atari(name: str, rests: float, rng: np.random.Generator) -> Frames:
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    console = ale_py.ALEInterface()
    console.setInt("random_seed", int(rng.integers(1 << 30)))
    console.setInt("frame_skip", 2)
    console.setFloat("repeat_action_probability", 0)
    console.loadROM(ale_py.roms.get_rom_path(name))
    actions = {
        tuple(key for word, key in KEYS.items() if word in action.name): action
        for action in console.getMinimalActionSet()
    }
    for action, row in scripted(actions, rests, rng):
        yield console.getScreenRGB(), row
        console.act(action)
        if console.game_over():
            console.reset_game()


def procgen(name: str, rests: float, rng: np.random.Generator) -> Frames:
    from procgen import ProcgenGym3Env

    seed = int(rng.integers(1 << 30))
    game = ProcgenGym3Env(1, name, rand_seed=seed, distribution_mode="easy", render_mode="rgb_array", num_threads=0)
    actions = {
        tuple(PROCGEN_KEYS[word] for word in words): number
        for number, words in enumerate(game.combos)
        if set(words) <= PROCGEN_KEYS.keys()
    }
    for action, row in scripted(actions, rests, rng):
        yield cv2.resize(game.get_info()[0]["rgb"], PROCGEN_SIZE, interpolation=cv2.INTER_AREA), row
        game.act(np.array([action]))


def gymnasium_game(name: str, rests: float, rng: np.random.Generator) -> Frames:
    import gymnasium

    known_as, settings, choices = GYMNASIUM[name]
    game = gymnasium.make(known_as, render_mode="rgb_array", **settings).unwrapped
    game.reset(seed=int(rng.integers(1 << 30)))
    for action, row in scripted({keys: number for number, keys in enumerate(choices)}, rests, rng):
        picture = game.render()
        size = [side // 4 * 2 for side in picture.shape[1::-1]]  # halved, and even
        yield cv2.resize(picture, size, interpolation=cv2.INTER_AREA), row
        if game.step(action)[2]:
            game.reset()


def crafter(rests: float, rng: np.random.Generator) -> Frames:
    from crafter import Env

    game = Env(size=PROCGEN_SIZE, seed=int(rng.integers(1 << 30)))
    picture = game.reset()
    actions = {keys: number for number, keys in enumerate(CRAFTER)}
    for frame, (action, row) in enumerate(scripted(actions, rests, rng)):
        yield picture, row
        if frame % CRAFTER_FRAMES == 0:
            picture, _, is_over, _ = game.step(action)
            picture = game.reset() if is_over else picture

"""Record scripted play of many titles, for `genres.py`.

    python benchmarks/titles.py OUT NAME [NAME ...] [--seeds 1 2 3]

NAME is one of playmill's own tiny games or, with `pip install ale-py`, an Atari game. The scripts rest now and then,
as people do, so that a quiet log is not always a lost one. In Atari games, only that of every third seed does.
"""

import argparse
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from playmill._cli.demo.games import GAMES, Row, held_keys, record_game

KEYS = {"LEFT": "a", "RIGHT": "d", "UP": "w", "DOWN": "s", "FIRE": "space"}
RESTS = 0.025  # the share of decisions that are to let go for some seconds
RESTING_EVERY = 3  # seeds
OWN_GAMES = set(GAMES)


def atari(name: str, rests: bool, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, Row]]:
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
    for keys in held_keys(rng, list(actions), RESTS * rests):
        yield console.getScreenRGB(), {key: float(key in keys) for key in KEYS.values()}
        console.act(actions.get(keys, ale_py.Action.NOOP))
        if console.game_over():
            console.reset_game()


def record_title(name: str, out: Path, seed: int) -> None:
    if name not in OWN_GAMES:
        GAMES[name] = partial(atari, name, seed % RESTING_EVERY == 0)
    record_game(name, out / name / f"{name}-{seed}.mp4", seed, seconds=60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    args = parser.parse_args()
    for name in args.names:
        for seed in args.seeds:
            # Each title gets other scripts, or one unlucky script would count many times.
            record_title(name, args.out, seed + RESTING_EVERY * (zlib.crc32(name.encode()) % 1000))


if __name__ == "__main__":
    main()

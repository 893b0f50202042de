"""Record scripted play of many titles, for `genres.py`.

    python benchmarks/titles.py OUT NAME [NAME ...] [--seeds 1 2 3]

NAME is one of playmill's own tiny games, an Atari game of `ale-py`, `procgen_` and a game of `procgen-mirror`, or
another in `public_games.py`. The scripts rest now and then, as people do, so that a quiet log is not always a
lost one. In public games, only that of every third seed does.
"""

import argparse
import zlib
from functools import partial
from pathlib import Path

from public_games import game_named

from playmill._cli.demo.games import GAMES, record_game

RESTS = 0.025  # the share of decisions that are to let go for some seconds
RESTING_EVERY = 3  # seeds
OWN_GAMES = set(GAMES)


def record_title(name: str, out: Path, seed: int) -> None:
    if name not in OWN_GAMES:
        GAMES[name] = partial(game_named(name), RESTS * (seed % RESTING_EVERY == 0))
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

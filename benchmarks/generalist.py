"""Make `generalist`, the inverse dynamics model that ships with the package.

python benchmarks/generalist.py HUMAN WORK      # records into WORK/play, and makes WORK/generalist

It is trained in two rounds. The first learns from people's inputs as they are, and the second from improvised ones.

HUMAN is the plain folder of people's Freedoom demos. The same command resumes. Generated levels are left out, so that
there is a first-person title which anyone can record and the model has never seen.
"""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
from titles import OWN_GAMES, record_title

import playmill
from playmill._audit.corpus import open_source
from playmill._core.job import Job
from playmill._media.write import VideoWriter
from playmill._models.idm.config import IdmConfig, PlaySummary
from playmill._models.idm.corpus import cache_features, usable_play
from playmill._models.idm.selection import assign_roles
from playmill._models.idm.store import STORE, IdmModel
from playmill._models.idm.tables import score_rows
from playmill._models.idm.train import _SCORED_SECONDS, _calibrate_and_score, _PreparedPlay

# These are held out by `idm train --test 0.27`, and play only on maps that the others never see.
TEST_SHARE = 0.27
TEST_DEMOS = ("freedm-map06-a", "phase1-e1m4-a", "phase1-e2m3-a")
TEST_STYLES = ("rusher",)
TRAINING_STYLES = ("explorer", "duelist", "cautious", "novice")

_FREEDOOM_MAPS = [f"e{chapter}m{number}" for chapter in range(1, 5) for number in range(1, 10)]
_FREEDOOM_MAPS += [f"map{number:02}" for number in range(1, 33)]
TEST_MAPS = {
    "freedoom": ["e1m4", "e2m3", "map06"],
    "openarena": ["oa_dm3", "oa_dm6", "kaos2"],
    "minetest": [str(seed) for seed in range(101, 113)],
}
TRAINING_MAPS = {
    "freedoom": [name for name in _FREEDOOM_MAPS if name not in TEST_MAPS["freedoom"]],
    "openarena": [f"oa_dm{number}" for number in (1, 2, 4, 5, 7)]
    + ["aggressor", "dm4ish", "ce1m7", "czest1dm", "oa_shouse", "slimefac"],
    "minetest": [str(seed) for seed in range(1, 101)],
}
# One-minute recordings of games that are not first-person: two of playmill's own, and Atari's.
FLAT_TITLES = ("platformer", "racer", "seaquest", "ms_pacman", "space_invaders", "bank_heist", "kangaroo", "enduro")


@dataclass(frozen=True)
class Part:
    title: str
    player: str  # "replay" of people's inputs, or "bot"
    side: str  # "training" or "test"
    episodes: int
    seconds: int
    is_halved: bool = False  # only every second frame is kept, as much video has a lower rate than these games
    is_improvised: bool = False

    @property
    def name(self) -> str:
        return (
            f"{self.title}-{self.player}-{self.side}" + "-improvised" * self.is_improvised + "-halved" * self.is_halved
        )


PARTS = (
    Part("freedoom", "replay", "training", 143, 50),
    Part("freedoom", "bot", "training", 24, 45),
    Part("freedoom", "bot", "test", 3, 60),
    Part("openarena", "replay", "training", 18, 40),
    Part("openarena", "bot", "training", 11, 40),
    Part("openarena", "replay", "test", 3, 40),
    Part("openarena", "bot", "test", 3, 40),
    Part("minetest", "replay", "training", 16, 40),
    Part("minetest", "bot", "training", 12, 40),
    Part("minetest", "replay", "test", 3, 40),
    Part("minetest", "bot", "test", 3, 40),
    Part("freedoom", "replay", "training", 26, 50, is_halved=True),
    Part("freedoom", "replay", "training", 130, 50, is_improvised=True),
    Part("openarena", "replay", "training", 22, 40, is_improvised=True),
    Part("minetest", "replay", "training", 8, 40, is_improvised=True),
    Part("freedoom", "replay", "training", 26, 50, is_halved=True, is_improvised=True),
)


@dataclass(frozen=True)
class Round:
    name: str
    steps: int
    is_improvised: bool
    flat_seeds: range

    def uses(self, part: Part) -> bool:
        return part.player == "bot" or part.side == "test" or part.is_improvised == self.is_improvised


ROUNDS = (Round("first", 11_000, False, range(1, 5)), Round("generalist", 6_000, True, range(5, 7)))


def link_recordings(videos: Iterable[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for video in videos:
        for file in video.parent.glob(f"{video.stem}.*"):
            if not (folder / file.name).exists():
                (folder / file.name).symlink_to(file.resolve())
    return folder


def link_people(human: Path, play: Path) -> None:
    demos = sorted(human.glob("*.mp4"))
    link_recordings((demo for demo in demos if demo.stem in TEST_DEMOS), play / "people-test")
    link_recordings((demo for demo in demos if demo.stem not in TEST_DEMOS), play / "people-training")


def record_flat_titles(play: Path, seeds: range) -> None:
    for title in FLAT_TITLES:
        for seed in seeds:
            if not (play / title / f"{title}-{seed}.json").exists():
                record_title(title, play, seed)


def record(part: Part, play: Path, workers: int | None = None) -> None:
    is_test, is_replay = part.side == "test", part.player == "replay"
    folder = (play.with_name("whole") if part.is_halved else play) / part.name
    playmill.record(
        part.title,
        folder,
        episodes=part.episodes,
        seconds=part.seconds,
        size=(320, 180) if part.title == "freedoom" else (320, 240),
        seed=PARTS.index(part),
        maps=(TEST_MAPS if is_test else TRAINING_MAPS)[part.title],
        styles=None if is_replay else TEST_STYLES if is_test else TRAINING_STYLES,
        inputs_from=play / f"people-{part.side}" if is_replay else None,
        improvise=part.is_improvised,
        vary=not is_test,
        workers=workers,
    )
    if part.is_halved:
        for video in sorted(folder.glob("*.mp4")):
            halve_rate(video, play / part.name / video.name)


def halve_rate(video: Path, target: Path) -> None:
    if target.with_suffix(".json").exists():
        return
    target.parent.mkdir(exist_ok=True)
    description = json.loads(video.with_suffix(".json").read_text())
    fps = Fraction(description.pop("fps"), 2)
    del description["frames"]
    with av.open(video) as source, VideoWriter(target, fps, description["width"], description["height"]) as writer:
        for frame in islice(source.decode(video=0), 0, None, 2):
            writer.write(frame.to_ndarray(format="rgb24"))
    log = np.genfromtxt(video.with_suffix(".csv"), delimiter=",", names=True)
    rows = log[::2].copy()
    rows["frame"] //= 2
    rows["mouse_dx"] += log["mouse_dx"][1::2]
    np.savetxt(target.with_suffix(".csv"), rows, "%.10g", ",", header=",".join(log.dtype.names), comments="")
    target.with_suffix(".json").write_text(json.dumps(description))


def with_credit(play: PlaySummary) -> PlaySummary:
    """For the recordings whose descriptions name nobody."""
    if play["credit"]:
        return play
    if play["player"] == "person":
        return play | {"licence": "BSD-3-Clause", "credit": "Contributors to the Freedoom project"}
    if play["title"] in OWN_GAMES:
        return play | {"licence": "Apache-2.0", "credit": "playmill"}
    return play | {"credit": "An Atari 2600 game, from the Arcade Learning Environment"}


def keep_first_person(trained: Path, play: Path, out: Path) -> IdmConfig:
    """Drop the other titles' heads, and calibrate and score again without them.

    Their play is there to teach the trunk what sprites do. A few minutes are too little to make a head worth shipping.
    """
    config, network = STORE.load(trained)
    kept = config.generic_titles
    network.heads = torch.nn.Parameter(network.heads[[config.head_of(title) for title in kept]])
    config = config.model_copy(update={"titles": {title: config.titles[title] for title in kept}})
    with Job() as job:
        episodes = [episode for episode in usable_play(open_source(play), job)[0] if episode.title in kept]
        prepared = _PreparedPlay(episodes, cache_features(episodes, config.shape.patch, job), "", [])
    roles = assign_roles(episodes, TEST_SHARE, 0, _SCORED_SECONDS)
    config, scores, shortcomings = _calibrate_and_score(IdmModel(config, network), prepared, roles)
    data = list(map(with_credit, config.training["data"]))
    history = config.training | {"data": data, "scores": scores, "shortcomings": shortcomings, "warnings": []}
    out.mkdir(exist_ok=True)
    return STORE.save(out, config.model_copy(update={"training": history}), network)


def gather(training_round: Round, human: Path, work: Path) -> Path:
    """A folder of links to all the play of this round."""
    play = work / "play"
    gathered = work / f"play-of-{training_round.name}"
    link_people(human, play)
    link_people(human, gathered)
    record_flat_titles(gathered, training_round.flat_seeds)
    for part in filter(training_round.uses, PARTS):
        record(part, play)
        link_recordings((play / part.name).glob("*.mp4"), gathered / part.name)
    return gathered


def train(training_round: Round, play: Path, base: Path | None, work: Path) -> IdmConfig:
    trained = work / f"{training_round.name}-with-all-titles"
    playmill.idm.train(play, trained, preset="medium", base=base, steps=training_round.steps, test=TEST_SHARE)
    return keep_first_person(trained, play, work / training_round.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("human", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    base = None
    for training_round in ROUNDS:
        config = train(training_round, gather(training_round, args.human, args.work), base, args.work)
        base = args.work / training_round.name
        print(*(" | ".join(row) for row in score_rows(config.training["scores"])), sep="\n")


if __name__ == "__main__":
    main()

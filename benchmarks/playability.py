"""`world score` on flaws and cheats that are known.

python benchmarks/playability.py flaws PLAY WORK [--graded]  # PLAY is a plain folder of one title
python benchmarks/playability.py fresh PLAY WORK             # cheats that were written to break the score
python benchmarks/playability.py models PLAY WORK --model MODEL     # a model that kept its checkpoints
python benchmarks/playability.py engine PLAY WORK            # Freedoom as the model, with walls and without
python benchmarks/playability.py speed PLAY WORK
"""

import argparse
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import flaws as injected
import numpy as np
from scipy.stats import spearmanr
from timing import PLAYMILL, run

import playmill
from playmill.world import Score

EXPECTED_KIND = {
    "frozen": "ignored_controls",
    "deaf": "ignored_controls",
    "late": "late_response",
    "spliced": "teleportation",
    "spliced_once": "teleportation",
}
MAPS = ["map12", "e2m7", "map04", "e3m4", "map15", "e1m6", "map18", "e2m3", "map22", "e3m5", "map25", "e1m3"]


def halves(play: Path, work: Path) -> tuple[Path, list[Path]]:
    """The even recordings serve as the real play. The clips are of the odd ones."""
    videos = sorted(play.glob("*.mp4"))
    return copied(videos[::2], work / "real"), videos[1::2]


def copied(videos: list[Path], folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for video in videos:
        for file in [*video.parent.glob(f"{video.stem}.*"), *video.parent.glob("playmill.json")]:
            if not (folder / file.name).exists():
                shutil.copy(file, folder)
    return folder


def auc(flawed: Score, clean: Score, kind: str) -> float:
    """Where a measure cannot tell, it has found nothing."""
    a, b = (np.array([each["severities"][kind] or 0 for each in score.rollouts]) for score in (flawed, clean))
    return float(np.mean(a[:, None] > b) + np.mean(a[:, None] == b) / 2)


def shown(folders: Mapping[str, Path], real: Path) -> dict[str, Score]:
    ranking = playmill.world.rank(folders, real, workers=1)
    for name in folders:
        score = ranking.scores[name]
        weak = {part: round(value, 2) for part, value in score.parts.items() if value is not None and value < 0.9}
        print(f"{name}: {score.playability} {score.interval} {weak}")
    print(*ranking.warnings, sep="\n")
    return {name: ranking.scores[name] for name in folders}


def scored(args: argparse.Namespace, sets: Mapping[str, injected.Flaw]) -> dict[str, Score]:
    real, videos = halves(args.play, args.work)
    sets = {"clean": injected.FLAWS["clean"], **sets}
    injected.write_sets(videos, args.work / "sets", sets, args.clips)
    return shown({name: args.work / "sets" / name for name in sets}, real)


def flaws(args: argparse.Namespace) -> None:
    graded = injected.GRADED if args.graded else {}
    levels = {f"{name}-{level}": flaw for name, each in graded.items() for level, flaw in enumerate(each)}
    scores = scored(args, injected.FLAWS | injected.CHEATS | levels)
    for name, kind in EXPECTED_KIND.items():
        print(f"{name}: {kind} has an AUC of {auc(scores[name], scores['clean'], kind):.2f}")
    for name, each in graded.items():
        in_order = [scores["clean"], *(scores[f"{name}-{level}"] for level in range(len(each)))]
        if len({score.playability for score in in_order}) > 1:  # a game of keys has no gain to change
            print(f"{name}: Spearman {spearman(in_order[::-1]):.2f}")


def spearman(worst_first: list[Score]) -> float:
    return spearmanr([score.playability for score in worst_first], range(len(worst_first)))[0]


def fresh(args: argparse.Namespace) -> None:
    import broken_worlds
    import fresh_cheats
    import lazy_models

    scored(args, fresh_cheats.CHEATS | broken_worlds.CHEATS | lazy_models.CHEATS | lazy_models.SOUND)


def models(args: argparse.Namespace) -> None:
    folders = {}
    for model in [*sorted((args.model / "checkpoints").iterdir()), args.model]:
        folders[model.name] = args.work / model.name
        if not folders[model.name].exists():
            playmill.world.drive(playmill.world.load(model), args.play, folders[model.name], probes=12, seconds=6)
    print(f"Spearman with the steps: {spearman(list(shown(folders, args.play).values())):.2f}")


def engine(args: argparse.Namespace) -> None:
    """A wall is found by its mark, by the real play that it comes from, or by neither."""
    import engine_model
    import wanderer

    wanderer.record(real := args.work / "blind", MAPS[2:], 35, (160, 120), seed=7)
    playmill.world.write_probes(real, args.work / "probes", probes=128, seconds=6)
    scripts = sorted((args.work / "probes/scripts").glob("*.csv"))
    walls = [script for script in scripts if script.stem.endswith("wall")]
    engine_model.write_rollouts(scripts[:16], real, args.work / "game", False)
    folders = {"game": args.work / "game"}
    for name, noclip in (("ghost", True), ("solid", False)):
        engine_model.write_rollouts(walls, real, marked := args.work / name, noclip)
        unmarked = args.work / f"{name}-unmarked"
        shutil.copytree(marked, unmarked, ignore=shutil.ignore_patterns("*.json"), dirs_exist_ok=True)
        folders |= {marked.name: marked, unmarked.name: unmarked}
    scores = shown(folders, real)
    print(f"{len(walls)} walls, marked: AUC {auc(scores['ghost'], scores['solid'], 'clipping'):.2f}")
    print(f"Unmarked: AUC {auc(scores['ghost-unmarked'], scores['solid-unmarked'], 'clipping'):.2f}")
    wanderer.record(other := args.work / "other", MAPS[:2], 60, (160, 120), seed=6)
    scores = shown({name: folders[f"{name}-unmarked"] for name in ("ghost", "solid")}, other)
    print(f"Unmarked, and not in the real play: AUC {auc(scores['ghost'], scores['solid'], 'clipping'):.2f}")


def speed(args: argparse.Namespace) -> None:
    """Half of the play stands in for rollouts, and the audit takes both halves."""
    real, videos = halves(args.play, args.work)
    rollouts = copied(videos, args.work / "rollouts")
    with tempfile.TemporaryDirectory() as folder:
        audit = run([*PLAYMILL, "audit", args.play], 1, Path(folder, "audit"))
        cold = run([*PLAYMILL, "world", "score", rollouts, "--real", real], 1, Path(folder, "score"))
    print(f"With a cold cache, over an audit of the same video: {cold.cpu_seconds / audit.cpu_seconds:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flaws, fresh, models, engine, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("play", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--graded", action="store_true")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    parts[args.part](args)

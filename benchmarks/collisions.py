"""Collisions from video and inputs, with the pose hidden, against what the pose says.

    python benchmarks/collisions.py SRC...

Each SRC is bot play of Freedoom. A frame is truly blocked if a movement key is held and the player moves less than one
map unit, an eighth of a walk. Of the one-second windows in which a movement key is held half the time or more, one is
blocked if half of its frames are, and free if at most a tenth are.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv
from scipy.stats import rankdata

import playmill

POSE = ["pos_x", "pos_y", "pos_z", "yaw", "pitch"]
WINDOW = 35


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """A null counts as 0."""
    ranks = rankdata(np.nan_to_num(scores))
    return float((ranks[positive].mean() - (positive.sum() + 1) / 2) / np.sum(~positive))


def windows(source: Path) -> dict[str, np.ndarray]:
    """What is measured with the pose hidden, what with it, and the truth."""
    truth = {}
    with tempfile.TemporaryDirectory() as folder:
        for video in source.glob("*.mp4"):
            log = pyarrow.csv.read_csv(video.with_suffix(".csv"))
            Path(folder, video.name).symlink_to(video.resolve())
            pyarrow.csv.write_csv(log.drop_columns(POSE), Path(folder, f"{video.stem}.csv"))
            held = sum(log[key].to_numpy() for key in "wasd") > 0
            speed = np.hypot(*(np.diff(log[name].to_numpy(), append=np.inf) for name in POSE[:2]))
            truth[video.stem] = held, held & (speed < 1)
        hidden = playmill.measure(folder, window=WINDOW).to_pydict()
    shown = playmill.measure(source, window=WINDOW).to_pydict()
    assert hidden["start_frame"] == shown["start_frame"]
    spans = [
        (truth[name], slice(start, start + WINDOW))
        for name, start in zip(hidden["episode"], hidden["start_frame"], strict=True)
    ]
    found = {
        name: np.array([own[place][span].mean() for own, span in spans]) for place, name in enumerate(("held", "true"))
    }
    for name in ("blocked_share", "slide_share", "impacts"):
        found |= {name: np.array(hidden[name], float), f"pose_{name}": np.array(shown[name], float)}
    return found


def report(name: str, found: dict[str, np.ndarray]) -> None:
    own = {key: values[found["held"] >= 0.5] for key, values in found.items()}
    blocked, seen = own["true"] >= 0.5, own["blocked_share"]
    clear, slides = blocked | (own["true"] <= 0.1), np.nan_to_num(own["pose_slide_share"])
    plain = (slides == 0) | (slides > 0.3)
    hit, truly_hit = found["impacts"] > 0, found["pose_impacts"] > 0
    print(
        f"{name}: {blocked.sum()} blocked and {np.sum(clear & ~blocked)} free windows, {np.isnan(seen).sum()} null\n"
        f"  blocked against free: AUC {auc(seen[clear], blocked[clear]):.3f}\n"
        f"  blocked against all others: AUC {auc(seen, blocked):.3f}\n"
        f"  mean error of blocked_share: {np.nanmean(np.abs(seen - own['true'])):.3f}\n"
        f"  sliding against not: AUC {auc(own['slide_share'][plain], slides[plain] > 0):.3f}\n"
        f"  impact windows: {hit[truly_hit].mean():.0%} found, {truly_hit[hit].mean():.0%} of those named right"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    measured = {source.name: windows(source) for source in parser.parse_args().sources}
    for name, found in measured.items():
        report(name, found)
    if len(measured) > 1:
        report("All", {key: np.concatenate([own[key] for own in measured.values()]) for key in found})

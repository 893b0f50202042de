"""Train arms alike, several times each, and say which differences are more than chance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from playmill._appearance.result import metric_name
from playmill._errors import PlaymillError
from playmill._learn import team
from playmill._run.files import write_text
from playmill._run.pool import Pool, Progress, no_progress
from playmill._world.train import train
from playmill._world.trial import trial

_MARK = ".playmill-study"
PLAYABILITY, _FOLLOWED = "playability", "controls followed"


@dataclass(frozen=True)
class Plan:
    """What all runs share."""

    out: Path
    real: Path
    steps: int
    preset: str | None
    base: Path | None
    probes: int
    backbones: tuple[str, ...]
    device: str | None
    overwrite: bool

    def run(self, arm: str, seed: int, dataset: Path, shuffled: bool = False) -> dict[str, Any]:
        folder = self.out / f"runs/{arm}-{seed}"
        train(
            dataset, folder, steps=self.steps, preset=self.preset, base=self.base, shuffled=shuffled, seed=seed,
            device=self.device, overwrite=self.overwrite, workers=1,
        )  # fmt: skip
        return self.judge(folder, folder / "trial")

    def judge(self, model: Path, out: Path) -> dict[str, Any]:
        return trial(model, self.real, out, self.probes, self.backbones, self.device, 1, no_progress)


def check_study(out: Path, seeds: int, steps: int, probes: int) -> None:
    if seeds < 3 or steps < 1 or probes < 4:
        raise PlaymillError("A study needs 3 seeds or more, 1 step or more, and 4 probes or more.")
    if team.size() > 1:
        raise PlaymillError("A study runs on one device. Train its base with torchrun, and name that with --base.")
    if out.exists() and not (out / _MARK).exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise PlaymillError(f"{out} exists and is not a study. Name a new or empty folder.")
    write_text(out / _MARK, "")


def run_all(
    work: Callable[[tuple[str, int]], dict[str, Any]], arms: Sequence[str], seeds: int, device: str | None,
    workers: int | None, progress: Progress,
) -> dict[str, list[dict[str, Any]]]:  # fmt: skip
    """On a CPU, a run on each core gets further than one on all. Seed by seed, so that an early stop leaves rows."""
    tasks, runs = [(arm, seed) for seed in range(seeds) for arm in arms], {arm: list[dict[str, Any]]() for arm in arms}
    with Pool(workers if team.device_named(device).type == "cpu" else 1, ahead=len(tasks)) as pool:
        for done, ((arm, _), run) in enumerate(
            zip(tasks, pool.map(partial(_on_one_thread, work), tasks), strict=True), 1
        ):
            runs[arm].append(run)
            progress("Training and scoring the arms", done, len(tasks))
    return runs


def _on_one_thread(work: Callable[[tuple[str, int]], dict[str, Any]], task: tuple[str, int]) -> dict[str, Any]:
    """A forked worker would wait for ever for its parent's threads. It also makes a run the same on any cores."""
    with team.one_thread():
        return work(task)


def tabulated(runs: dict[str, list[dict[str, Any]]], seconds: dict[str, float]) -> tuple[list, list, dict]:
    """The arms, their differences, and real play's figures."""
    tables = {arm: _tables(own) for arm, own in runs.items()}
    arms = [
        {
            "name": arm,
            "seconds": round(seconds[arm]),
            "figures": {n: _estimate(t, n in (PLAYABILITY, _FOLLOWED)) for n, t in tables[arm].items()},
            "runs": own,
        }
        for arm, own in runs.items()
    ]
    differences = []
    for first, second in combinations(runs, 2):
        for name in (name for name in tables[first] if name in tables[second]):
            own = _estimate(tables[second][name] - tables[first][name])
            clear = bool(own["interval"] and own["interval"][0] * own["interval"][1] > 0)
            differences.append({"arm": second, "minus": first, "figure": name, **own, "clear": clear})
    run = next(iter(runs.values()))[0]
    real = {PLAYABILITY: run["real"]["playability"], _FOLLOWED: _followed(run["real"])}
    return arms, differences, real | {metric_name(own): own["real"] for own in run["appearance"]}


def _tables(runs: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """By figure: (seeds, probes), or (seeds, 1) for a figure of the whole set."""
    rows = [
        {PLAYABILITY: run["probes"], _FOLLOWED: [_followed(run)]}
        | {metric_name(own): [own["value"]] for own in run["appearance"]}
        | {name: [value] for name, value in run.get("policy", {}).items()}
        for run in runs
    ]
    return {name: np.array([row[name] for row in rows], float) for name in rows[0]}


def _followed(run: dict[str, Any]) -> float | None:
    shares = [own for own in run["controls"].values() if own is not None]
    return round(float(np.mean(shares)), 4) if shares else None


def _estimate(table: np.ndarray, is_share: bool = False) -> dict[str, Any]:
    """The mean, and its 95% interval if both the seeds and the probes had been others.

    Their mean squares are those of a two-way analysis of variance, with Satterthwaite's degrees of freedom.
    """
    table = table[:, ~np.isnan(table).any(0)]
    if not table.size:
        return {"value": None, "interval": None}
    (seeds, probes), mean = table.shape, float(table.mean())
    by_seed, by_probe = table.mean(1, keepdims=True) - mean, table.mean(0) - mean
    parts = [(np.sum(by_seed**2) / (seeds - 1) / seeds, seeds - 1)] if seeds > 1 else []
    if probes > 1:
        rest = np.sum((table - mean - by_seed - by_probe) ** 2) / max(seeds - 1, 1) / seeds
        parts.append((max(np.sum(by_probe**2) - rest, 0) / (probes - 1) / probes, probes - 1))
    if not parts:
        return {"value": round(mean, 4), "interval": None}
    variance = sum(own for own, _ in parts)
    freedom = variance**2 / sum(own**2 / count for own, count in parts) if variance else 1
    reach = float(stats.t.ppf(0.975, freedom) * np.sqrt(variance))
    low, high = (max(mean - reach, 0), min(mean + reach, 1)) if is_share else (mean - reach, mean + reach)
    return {"value": round(mean, 4), "interval": [round(low, 4), round(high, 4)]}

"""The datasets of a study, which all share one test split."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playmill._curate.pipeline import curate
from playmill._errors import PlaymillError
from playmill._run.pool import Progress
from playmill._world.presets import PRESETS


def shared_fields(preset: str, test: float, pinned: Mapping[str, str]) -> dict[str, Any]:
    """They overrule each recipe's own. Clips have twice the model's size, which hides their compression."""
    shape = PRESETS[preset].dynamics.shape
    look = {"format": "webdataset", "size": f"{2 * shape.width}x{2 * shape.height}", "crf": 12}
    return look | {"window": 64, "stride": 64, "test": test, "split_seed": 0, "pinned": dict(pinned)}


def test_play(
    source: str | Path, out: Path, test: float, pinned: Mapping[str, str], overwrite: bool, workers: int | None,
    progress: Progress,
) -> tuple[Path, dict[str, str]]:  # fmt: skip
    """The test split as whole, repaired recordings; and every group's split."""
    fields = {"format": "plain", "window": "1s", "test": test, "pinned": dict(pinned), "budget": 1, "crf": 16}
    manifest = curate(
        source, out / "test-play", fields, overwrite=overwrite, workers=workers, progress=progress
    ).manifest
    if not manifest["splits"]["test"]["samples"]:
        raise PlaymillError(f"{source} has no contributor to spare for a test split. Add another's play.")
    return out / "test-play/test", {own["group"]: own["split"] for own in manifest["episodes"]}

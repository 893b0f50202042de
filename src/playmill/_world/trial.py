"""Drive one of our models through the probes, and judge what it makes in every way."""

import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from playmill._appearance.compare import appearance
from playmill._audit.corpus import open_source
from playmill._run.files import write_text
from playmill._run.memo import code_digest, fingerprint
from playmill._run.pool import Progress, Workers
from playmill._score.drive import probes_for, write_rollouts
from playmill._score.measures import SECONDS
from playmill._score.score import score
from playmill._world.model import load

_CLIPS = 64


def check_backbones(real: str | Path, backbones: Sequence[str]) -> None:
    """Before hours of training, not after them."""
    open_source(real)
    if backbones:
        appearance(real, real, backbones=backbones, clips=2)


def trial(
    model: Path, real: str | Path, out: Path, probes: int, backbones: Sequence[str], device: str | None,
    workers: Workers, progress: Progress,
) -> dict[str, Any]:  # fmt: skip
    """The rollouts and the figures are kept in `out`, and serve again for the same model, probes and code."""
    player = load(model, device=device)
    scripts = probes_for(player, real, probes, SECONDS, 0, workers, progress)
    key = fingerprint(
        (
            player._about.weights_sha256,
            [(own.script.take.digest, own.about, own.script.actions) for own in scripts],
            list(backbones),
            code_digest(),  # or a study that is resumed after an upgrade would mix two scores
        )
    )
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stored := json.loads((out / "figures.json").read_bytes()))["key"] == key:
            return stored["figures"]
    shutil.rmtree(out, ignore_errors=True)
    write_rollouts(player, scripts, out / "rollouts", progress)
    judged = score(out / "rollouts", real, workers=workers, progress=progress)
    looks = appearance(out / "rollouts", real, backbones=backbones, clips=_CLIPS, device=device, progress=progress)
    figures = {
        name: getattr(judged, name)
        for name in ("playability", "interval", "failures", "controls", "seconds_to_first_failure")
    }
    figures |= {"probes": [own["playability"] for own in judged.rollouts], "appearance": looks.metrics}
    figures |= {"real": {name: judged.real[name] for name in ("playability", "failures", "controls")}}
    write_text(out / "figures.json", json.dumps({"key": key, "figures": figures}) + "\n")
    return figures

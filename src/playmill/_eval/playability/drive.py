"""`world probes` and `world drive`: write the scripts, and run any model through them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from playmill._core.errors import PlaymillError
from playmill._core.files import write_text
from playmill._core.guards import refuse_foreign_folder
from playmill._core.job import Job, Progress, Workers
from playmill._core.memo import fingerprint
from playmill._core.places import place, refuse_inside
from playmill._eval.playability.measures import SECONDS
from playmill._eval.playability.plan import DEFAULT_CONTEXT, ModelFormat, Probe, WorldModel, plan_probes
from playmill._eval.playability.rollouts import write_log, write_rollout_log, write_video
from playmill._eval.playability.scripts import StoredScript, write_scripts

_MARKER = ".playmill-probes"


def write_probes(
    real: str | Path,
    out: str | Path,
    *,
    probes: int = 64,
    seconds: float = SECONDS,
    fps: float | None = None,
    context: int = DEFAULT_CONTEXT,
    seed: int = 0,
    workers: Workers = None,
    progress: Progress | None = None,
) -> list[str]:
    """Write the probes as files, for a model that cannot be called from Python.

    A probe is a script of inputs that tests a model from a start in real play. A model's video of each script, put
    beside it, makes `out`/scripts a folder of rollouts for `score`.

    Args:
        real: Real play of the game.
        out: The folder. `scripts` gets the inputs, and `starts` the real frames that each probe begins with.
        probes: The number of probes.
        seconds: The length of each, 4 or more.
        fps: The model's frame rate. By default the real play's.
        context: The number of real frames that the model starts from.
        seed: For choosing the starts and the inputs.
        workers: The number of processes, or a Ray address. By default one process for each core.
        progress: Called with a stage's name, the work done and the total.

    Returns:
        The probes' names.

    Raises:
        PlaymillError: If a setting is wrong, the real play offers no start, or `out` holds something else.
    """
    folder = _target(real, out)
    planned = plan_probes(ModelFormat(fps, context), real, probes, seconds, seed, Job(workers, progress))
    _claim(folder, planned)
    _list_scripts(folder / "scripts", planned)
    for probe in planned:
        write_video(folder / f"starts/{probe.name}.mp4", probe.context_frames(), probe.fps)
        write_log(folder / f"starts/{probe.name}.csv", [*probe.context_actions(), probe.actions()[0]])
        _write_script(folder / "scripts", probe)
    return [probe.name for probe in planned]


def drive(
    model: WorldModel,
    real: str | Path,
    out: str | Path,
    *,
    probes: int = 64,
    seconds: float = SECONDS,
    seed: int = 0,
    workers: Workers = None,
    progress: Progress | None = None,
) -> list[str]:
    """Run a world model through the probes, and write its rollouts for `score`.

    The same seed gives every model of one frame rate the same starts and inputs.

    Args:
        model: Any object with `reset` and `step`.
        real: Real play of the game.
        out: The plain folder for the rollouts.
        probes: The number of probes.
        seconds: The length of each, 4 or more.
        seed: For choosing the starts and the inputs.
        workers: The number of processes, or a Ray address. By default one process for each core.
        progress: Called with a stage's name, the work done and the total.

    Returns:
        The probes' names.

    Raises:
        PlaymillError: If a setting is wrong, the real play offers no start, or `out` holds something else.
    """
    return drive_model(model, real, out, probes, seconds, seed, Job(workers, progress))


def drive_model(
    model: WorldModel, real: str | Path, out: str | Path, probes: int, seconds: float, seed: int, job: Job
) -> list[str]:
    folder = _target(real, out)
    planned = plan_probes(ModelFormat.of(model), real, probes, seconds, seed, job)
    write_rollouts(model, planned, folder, job)
    return [probe.name for probe in planned]


def write_rollouts(model: WorldModel, probes: list[Probe], folder: Path, job: Job) -> None:
    _claim(folder, probes)
    _list_scripts(folder, probes)
    # playmill's models take many probes at once, which is several times as fast.
    run_batched = getattr(model, "_rollouts", None)
    rollouts = run_batched(probes) if run_batched else (_rollout(model, probe) for probe in probes)
    for probe, frames in job.track("Driving the model", zip(probes, rollouts, strict=True), len(probes)):
        write_video(folder / f"{probe.name}.mp4", frames, probe.fps)
        _write_script(folder, probe)


def _rollout(model: WorldModel, probe: Probe) -> Iterator[np.ndarray]:
    """Frame 0 is the last real one."""
    frames = probe.context_frames()
    model.reset(frames, probe.context_actions())
    for number, action in enumerate(probe.actions()[:-1]):
        frame = checked_frame(model.step(probe.for_model(action)))
        if not number:
            yield cv2.resize(frames[-1], frame.shape[1::-1], interpolation=cv2.INTER_AREA)
        yield frame


def checked_frame(made: Any) -> np.ndarray:
    """A copy, as a model may draw its next frame over this one."""
    frame = np.array(np.asarray(made), order="C")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3 or min(frame.shape[:2]) < 2:
        raise PlaymillError(f"`step` must return (height, width, 3) uint8 RGB, not {frame.shape} {frame.dtype}.")
    return frame


def _target(real: str | Path, out: str | Path) -> Path:
    folder = place(out)
    refuse_inside(place(real), folder, "The output")
    refuse_foreign_folder(folder, "a folder of probes or rollouts", [_MARKER])
    return folder


def _claim(folder: Path, probes: list[Probe]) -> None:
    """Refuse a folder with rollouts of other probes, which would be scored along with these."""
    plan = fingerprint([(probe.name, probe.description, probe.script.actions) for probe in probes])
    mark = folder / _MARKER
    if mark.exists() and mark.read_bytes() != plan.encode():
        raise PlaymillError(f"{folder} holds other probes or their rollouts. Remove it, or name another folder.")
    write_text(mark, plan)


def _list_scripts(folder: Path, probes: list[Probe]) -> None:
    scripts = {}
    for probe in probes:
        inputs = dict(zip(probe.controls, probe.script.actions.T, strict=True))
        scripts[probe.name] = StoredScript.of(inputs, float(probe.fps))
    write_scripts(folder, scripts)


def _write_script(folder: Path, probe: Probe) -> None:
    write_rollout_log(folder / probe.name, probe.actions(), {**probe.description, "fps": float(probe.fps)})

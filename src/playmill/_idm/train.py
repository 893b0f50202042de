"""`idm train`: from captured play to a model's folder."""

import math
import shutil
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playmill._audit.corpus import open_source
from playmill._errors import PlaymillError
from playmill._idm import team
from playmill._idm.about import MOST_CONTROLS, About, by_title, describe
from playmill._idm.batches import Take, stored_sight
from playmill._idm.corpus import held_out, shuffled, sound_play, takes_of, within_time
from playmill._idm.fit import Job, carried_over, fit, read_notes
from playmill._idm.predict import Chances, chances_of, joined
from playmill._idm.presets import PRESETS
from playmill._idm.results import Training
from playmill._idm.scoring import Trial, calibrated, scores_of
from playmill._idm.store import ABOUT, UNFINISHED, Model, load_model, read_about, read_weights, save_model
from playmill._idm.truth import Truth
from playmill._run.files import blaming, remove
from playmill._run.lock import locked
from playmill._run.memo import fingerprint
from playmill._run.places import is_local, place, refuse_inside
from playmill._run.pool import Pool, Progress, Workers, no_progress

CHECKPOINT = f"{UNFINISHED}/checkpoint.safetensors"
_PREPARING = 0.4  # the most of its time that a run spends on that
_SCORED = 1800  # seconds of each title's held-out play


@dataclass(frozen=True)
class Settings:
    preset: str = "small"
    minutes: float | None = None
    steps: int | None = None
    held_out: float = 0.05
    seed: int = 0
    sees: str = "both"
    causal: bool = False

    def __post_init__(self) -> None:
        for name, right, needs in (
            ("preset", self.preset in PRESETS, " or ".join(PRESETS)),
            ("minutes", self.minutes is None or 0 < self.minutes < math.inf, "above 0"),
            ("steps", self.steps is None or self.steps >= 1, "1 or more"),
            ("held_out", 0 <= self.held_out < 1, "a share from 0 to under 1"),
            ("seed", 0 <= self.seed < 2**63, "0 or more"),
            ("sees", self.sees in ("both", "pixels", "motion"), "both, pixels or motion"),
        ):
            if not right:
                raise PlaymillError(f"{name} must be {needs}, not {getattr(self, name)!r}.")

    @property
    def seconds(self) -> float | None:
        minutes = self.minutes or (None if self.steps else PRESETS[self.preset].minutes)
        return minutes and 60 * minutes


def train(
    source: str | Path,
    model: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str = "small",
    base: str | Path | None = None,
    held_out: float = 0.05,
    seed: int = 0,
    sees: str = "both",
    causal: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    workers: Workers = None,
    progress: Progress | None = None,
) -> Training:
    """Train an action-inference model on the captured play in `source` that passes the audit.

    It stops at `minutes` on the clock, preparation included, or at `steps`. A run that was stopped goes on, and a
    finished one changes nothing. `base` is a model to fine-tune. `held_out` is the share of each title, in whole
    contributors, that is kept for calibrating and scoring. `sees` and `causal` are for ablations.
    """
    began, folder, progress = time.monotonic(), place(model), progress or no_progress
    settings = Settings(preset, minutes, steps, held_out, seed, sees, causal)
    refuse_inside(place(source), folder, "The model")
    start = load_model(place(base)) if base is not None else None

    def gather(pool: Pool, earlier: dict[str, Any] | None) -> tuple[list[Truth], list[str]]:
        recordings, warnings = open_source(source), list[str]()
        if earlier:
            used = set(earlier["recordings"])
            recordings = [recording for recording in recordings if recording.id in used] or recordings
        elif settings.seconds:
            patch = (start.about if start else PRESETS[preset]).shape.patch
            recordings, warnings = within_time(recordings, patch, began + _PREPARING * settings.seconds, pool, progress)
        truths, more = sound_play(recordings, pool, progress)
        return truths, warnings + more

    return train_on(gather, folder, settings, start, device, overwrite, workers, progress, began)


def train_on(
    gather: Callable[[Pool, dict[str, Any] | None], tuple[list[Truth], list[str]]],
    folder: Path,
    settings: Settings,
    base: Model | None,
    device: str | None,
    overwrite: bool,
    workers: Workers,
    progress: Progress,
    began: float,
) -> Training:
    """`gather` gives the play and warnings about it. It is told the notes of an unfinished run."""
    where = team.device_named(device)
    if team.rank():
        with team.gathered(where):
            if job := team.from_first(None):
                fit(job, where, no_progress)
        return Training(folder, False, [], [])
    _check_folder(folder)
    with ExitStack() as stack:
        with blaming(folder):
            (folder / UNFINISHED).mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(folder / UNFINISHED / "lock", folder))
        stack.callback(_tidy, folder)
        earlier = read_notes(folder / CHECKPOINT)
        with Pool(workers) as pool:
            truths, warnings = gather(pool, earlier if earlier and earlier["settings"] == asdict(settings) else None)
            data = [(t.case.result.id, t.case.digest, t.case.sources, t.case.recording.meta, t.seconds) for t in truths]
            identity = fingerprint((asdict(settings), base and base.about.weights_sha256, data))
            finished = _finished(folder, identity, earlier, overwrite)
            shape = base.about.shape if base else PRESETS[settings.preset].shape
            takes = [] if finished else takes_of(truths, shape.patch, pool, progress)
        stack.enter_context(team.gathered(where))
        if finished:
            team.from_first(None)
            return Training(folder, False, finished.training["scores"], finished.training["warnings"])
        learned, scored = _split(truths, settings, warnings)
        if len({name for truth in learned for name in truth.inputs}) > MOST_CONTROLS:
            raise PlaymillError(f"The play has more than the limit of {MOST_CONTROLS} controls. Train on fewer titles.")
        rate = base.about.rate if base else float(np.median([take.truth.fps / take.stride for take in takes]))
        shape = shape if base else shape.model_copy(update={"sees": settings.sees, "causal": settings.causal})
        about = describe(learned, shape, rate)
        if not about.keys and not about.axes:
            raise PlaymillError("No control is used in the play that passes the audit, so there is nothing to learn.")
        spent = time.monotonic() - began + (read_notes(folder / CHECKPOINT) or {}).get("spent", 0)
        job = Job(
            about=about,
            takes=_of(takes, learned),
            preset=PRESETS[settings.preset],
            seed=settings.seed,
            steps=settings.steps,
            # Starting and ending the program count too.
            seconds=settings.seconds and settings.seconds - min(0.1 * settings.seconds, 12) - spent,
            spent=spent,
            scored=sum(take.end - take.start for take in _of(takes, scored)),
            start=carried_over(base.network, base.about, about) if base else None,
            checkpoint=folder / CHECKPOINT,
            notes={
                "identity": identity,
                "settings": asdict(settings),
                "recordings": [t.case.result.id for t in truths],
            },
        )
        network, steps = fit(team.from_first(job), where, progress)
        if steps < 100:
            warnings.append(f"The model is trained for only {steps} steps, and will be poor. Give it more time.")
        trials = trials_of(Model(about, network), _of(takes, scored))
        about = calibrated(trials, about)
        apart = {truth.group for truth in scored} - {truth.group for truth in learned}
        scores = scores_of([trial for trial in trials if trial.truth.group in apart], about)
        training = {"identity": identity, "settings": asdict(settings), "steps": steps, "device": where.type}
        training |= {"data": _data(learned), "trained_on": sorted({truth.mark for truth in learned})}
        training |= {"base": base and base.about.training, "scores": scores, "warnings": warnings}
        save_model(folder, Model(about.model_copy(update={"training": training}), network))
        remove(folder / CHECKPOINT)
    return Training(folder, True, scores, warnings)


def trials_of(model: Model, takes: list[Take]) -> list[Trial]:
    pieces: dict[int, list[Take]] = {}
    for take in takes:
        pieces.setdefault(id(take.truth), []).append(take)
    return [Trial(own[0].truth, joined([_chances(model, take) for take in own])) for own in pieces.values()]


def _chances(model: Model, take: Take) -> Chances:
    steps = stored_sight(take.path)
    blocks = (steps[first : first + 256] for first in range(0, len(steps), 256))
    return chances_of(model, blocks, take.truth.title, take.truth.fps / take.stride)


def _of(takes: list[Take], truths: list[Truth]) -> list[Take]:
    wanted = set(map(id, truths))
    return [take for take in takes if id(take.truth) in wanted]


def _tidy(folder: Path) -> None:
    if not (folder / CHECKPOINT).exists():
        shutil.rmtree(folder / UNFINISHED, ignore_errors=True)


def _check_folder(folder: Path) -> None:
    if not is_local(folder):
        raise PlaymillError(f"A model is trained into a folder on a disk, not {folder}. Copy it there afterwards.")
    ours = (folder / ABOUT).exists() or (folder / UNFINISHED).exists()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise PlaymillError(f"{folder} exists and is not a playmill model. Name a new or empty folder.")


def _finished(folder: Path, identity: str, earlier: dict[str, Any] | None, overwrite: bool) -> About | None:
    """The model in the folder, if it is this very one. Any other is replaced only when asked."""
    other = earlier is not None and earlier["identity"] != identity
    if (folder / ABOUT).exists() and (earlier is None or other):
        try:
            if (about := read_about(folder)).training.get("identity") == identity and read_weights(folder, about):
                return about
        except PlaymillError:
            if not overwrite:
                raise
        other = True
    if other and not overwrite:
        raise PlaymillError(
            f"{folder} holds a model from other play or settings. Name another folder, or replace it with --overwrite."
        )
    if other:
        remove(folder / CHECKPOINT)
    return None


def _split(truths: list[Truth], settings: Settings, warnings: list[str]) -> tuple[list[Truth], list[Truth]]:
    """What is learned from, and what calibrates the model. A title that has no contributor to spare does both."""
    held = held_out(truths, settings.held_out, settings.seed)
    scored = []
    for title, own in by_title(truths).items():
        if not (apart := [truth for truth in own if truth.group in held]):
            warnings.append(
                f"No contributor of {title} is held out, so it has no scores, and its confidence is calibrated on "
                "training play and runs too high."
            )
        chosen = sorted(apart or own, key=lambda truth: shuffled(truth.case.result.id))
        before = np.cumsum([0, *(truth.seconds for truth in chosen)])
        scored += chosen[: np.searchsorted(before, _SCORED if apart else 60)]
    return [truth for truth in truths if truth.group not in held], scored


def _data(truths: list[Truth]) -> list[dict[str, Any]]:
    """Seconds of each kind of play. It names nobody."""
    seconds, groups = Counter[tuple](), dict[tuple, set[str]]()
    regimes: dict[tuple[str, str], str] = {}
    for truth in truths:
        regimes[truth.title, truth.group] = max(regimes.get((truth.title, truth.group), ""), truth.regime, key=len)
    for truth in truths:
        terms = map(truth.case.recording.text, ("licence", "consent", "credit"))
        kind = truth.title, regimes[truth.title, truth.group], truth.player, *terms
        seconds[kind] += round(truth.seconds)
        groups.setdefault(kind, set()).add(truth.group)
    names = "title", "regime", "player", "licence", "consent", "credit"
    return [
        dict(zip(names, kind, strict=True)) | {"contributors": len(groups[kind]), "seconds": total}
        for kind, total in seconds.most_common()
    ]

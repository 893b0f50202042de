"""`idm train`: from captured play to a model's folder."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from playmill._audit.corpus import open_source
from playmill._core import devices
from playmill._core.errors import PlaymillError
from playmill._core.files import remove
from playmill._core.job import Job, Progress, Workers
from playmill._core.memo import fingerprint
from playmill._core.places import place, refuse_inside
from playmill._core.words import count, duration
from playmill._models.idm.batches import CachedSegment, IdmBatches
from playmill._models.idm.blend import blend_by_epochs, blend_by_trial
from playmill._models.idm.calibration import calibrated, familiar_titles
from playmill._models.idm.config import MAX_CONTROLS, IdmArchitecture, IdmConfig, IdmHistory
from playmill._models.idm.corpus import cache_features
from playmill._models.idm.fit import IdmTrainingTask, fit, inherited_weights
from playmill._models.idm.heads import config_for
from playmill._models.idm.labels import LabelledEpisode, PlayWarning, by_title, total_seconds
from playmill._models.idm.preparing import PartlyPrepared, Portion, portion_of, prepare_again, prepare_in_time
from playmill._models.idm.presets import PRESETS, IdmSettings
from playmill._models.idm.results import PlayScores, Training
from playmill._models.idm.scoring import predict_cached, scores_of
from playmill._models.idm.selection import PlayRoles, assign_roles, summarise_play, without_seen_test
from playmill._models.idm.store import GENERALIST, STORE, IdmModel, load_model, model_folder
from playmill._models.idm.trivial import shortcomings
from playmill._models.training import distributed
from playmill._models.training.loop import TrainingRun, amend_notes, plan_run, read_notes
from playmill._models.training.store import CHECKPOINT, CheckpointNotes, claimed, means

_MIN_USEFUL_STEPS = 100
_SCORED_SECONDS = 1800  # of each title's play, for calibrating and again for scoring
_SCORED_PER_SECOND = 10  # and no more of all titles' play than this, for each second of a time limit

# Gives the play, and warnings about it. It is given what an earlier run with the same settings had time to prepare.
GatherPlay = Callable[[Portion | None], tuple[list[LabelledEpisode], list[PlayWarning]]]


@dataclass(frozen=True)
class IdmRequest:
    """A model that is to be trained."""

    folder: Path
    settings: IdmSettings
    base: IdmModel | None
    device: str | None
    overwrite: bool
    began: float = field(default_factory=time.monotonic)
    keep_poor: bool = True  # a study reports a poor model as its result
    shape: IdmArchitecture | None = None  # in place of the preset's, to compare with a base of another size

    @property
    def architecture(self) -> IdmArchitecture:
        if self.base:
            return self.base.config.shape
        ablations = {"sees": self.settings.sees, "causal": self.settings.causal}
        return self.shape or PRESETS[self.settings.preset].shape.model_copy(update=ablations)


@dataclass(frozen=True)
class _PreparedPlay:
    episodes: list[LabelledEpisode]
    segments: list[CachedSegment]
    identity: str  # a fingerprint of all that decides the weights
    warnings: list[PlayWarning]

    @property
    def portion(self) -> Portion:
        """Empty if there was time for all of the source."""
        is_partial = any(isinstance(warning, PartlyPrepared) for warning in self.warnings)
        return portion_of(self.episodes) if is_partial else {}

    def segments_of(self, episodes: list[LabelledEpisode]) -> list[CachedSegment]:
        """Of these parts of its episodes, up to the last usable frame of each."""
        parts = {episode.id: episode for episode in episodes}
        last_frames = {name: np.flatnonzero(part.usable).max(initial=-1) for name, part in parts.items()}
        return [
            replace(segment, episode=parts[segment.episode.id])
            for segment in self.segments
            if segment.start * segment.stride <= last_frames.get(segment.episode.id, -1)
        ]


def train(
    source: str | Path,
    model: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str = "small",
    base: str | Path | None = None,
    test: float = 0.05,
    seed: int = 0,
    sees: str = "both",
    causal: bool = False,
    device: str | None = None,
    overwrite: bool = False,
    keep_poor: bool | None = None,
    workers: Workers = None,
    progress: Progress | None = None,
) -> Training:
    """Train an inverse dynamics model, which infers a player's inputs from video.

    It stops at `minutes` or at `steps`, whichever comes first. A stopped run goes on where it was, and a finished one
    changes nothing. A model that does not beat a trivial guess is refused, and a later run goes on from its weights.

    Args:
        source: Recordings with captured inputs. Only play that passes the audit is used.
        model: The folder for the model.
        minutes: A limit on the clock, preparation included. With neither limit, the preset's default.
        steps: A limit on the number of updates.
        preset: The size of a model that starts from scratch: `small`, `medium` or `large`.
        base: The model to fine-tune: `generalist`, a folder, or `none` to start from scratch. By default `generalist`,
            unless `preset`, `sees` or `causal` asks for another network.
        test: The share of the contributors that is held out for scoring. They are those that `curate`
            holds out, as far as each title keeps some play for training and gets some for testing.
        seed: For the split, the first weights and the batches.
        sees: For ablations: `both`, `pixels` or `motion`.
        causal: For ablations: whether the model sees nothing after a row's frame.
        device: `cpu`, `cuda` or `cuda:N`. By default a GPU, if there is one.
        overwrite: Whether to replace a model that came from other play or settings.
        keep_poor: Whether to write a model that does not beat a trivial guess, marked as such. By default only if
            `steps` is given, as for a smoke test.
        workers: The number of processes, or a Ray address. By default one process for each core.
        progress: Called with a stage's name, the work done and the total.

    Returns:
        The model's folder, and its scores on the held-out contributors.

    Raises:
        PlaymillError: If a setting is wrong, no captured play passes the audit, the folder holds something else, or
            the model is too poor.
    """
    began = time.monotonic()
    job = Job(workers, progress)
    folder = place(model)
    settings = IdmSettings(preset, minutes, steps, test, seed, sees, causal)
    refuse_inside(place(source), folder, "The model")
    base_model = _base_model(base, settings)
    keep_poor = steps is not None if keep_poor is None else keep_poor
    request = IdmRequest(folder, settings, base_model, device, overwrite, began, keep_poor)
    return train_from_source(source, request, job)


def _base_model(base: str | Path | None, settings: IdmSettings) -> IdmModel | None:
    if base is None:
        return None if settings.asks_for_network else load_model(GENERALIST)
    return None if means(base, "none") else load_model(model_folder(base))


def train_from_source(source: str | Path, request: IdmRequest, job: Job) -> Training:
    return train_on(partial(_gather_play, source, request, job), request, job)


def _gather_play(
    source: str | Path, request: IdmRequest, job: Job, portion: Portion | None
) -> tuple[list[LabelledEpisode], list[PlayWarning]]:
    """What an earlier run was trained on, or else as much of the source as there is time to prepare."""
    episodes = open_source(source)
    seconds = request.settings.seconds
    if portion is not None or not seconds:
        return prepare_again(episodes, portion or {}, job)
    return prepare_in_time(episodes, request.architecture.patch, request.began, seconds, job)


def train_on(gather: GatherPlay, request: IdmRequest, job: Job) -> Training:
    """Train a model, unless its folder already holds one of the same play and settings."""
    folder = request.folder
    device = devices.device_named(request.device)
    if not distributed.is_main_process():
        distributed.join_training(device, partial(fit, device=device, job=job))
        return Training(folder, written=False, scores=[], warnings=[])
    with claimed(folder):
        earlier = _notes_to_resume(request)
        episodes, warnings = gather(_earlier_portion(request, earlier))
        identity = _identity(request, episodes)
        finished = STORE.finished(folder, identity, earlier, request.overwrite)
        with job:
            segments = [] if finished else cache_features(episodes, request.architecture.patch, job)
        with distributed.process_group(device):
            if finished:
                distributed.broadcast(None)  # the other processes wait for a task
                history = finished.training
                return Training(folder, written=False, scores=history["scores"], warnings=history["warnings"])
            return _fit_and_save(request, _PreparedPlay(episodes, segments, identity, warnings), device, job)


def _notes_to_resume(request: IdmRequest) -> CheckpointNotes | None:
    """Those of an unfinished run. A refused one is trained further as a new run, unless it is now to be kept."""
    notes = read_notes(request.folder / CHECKPOINT)
    if notes and notes.get("refused"):
        return notes if request.keep_poor and notes["settings"] == asdict(request.settings) else None
    return notes


def _earlier_portion(request: IdmRequest, earlier: CheckpointNotes | None) -> Portion | None:
    """A second run has time for more play than the first, and must not count that as other play."""
    done: CheckpointNotes | IdmHistory | None = earlier
    if done is None and not request.overwrite:
        with suppress(PlaymillError):
            done = STORE.read_config(request.folder).training
    return done.get("prepared") if done and done.get("settings") == asdict(request.settings) else None


def _identity(request: IdmRequest, episodes: list[LabelledEpisode]) -> str:
    data = [(episode.id, episode.digest, episode.sources, episode.meta, episode.seconds) for episode in episodes]
    base_weights = request.base.config.weights_sha256 if request.base else None
    return fingerprint((asdict(request.settings), base_weights, data))


def _fit_and_save(request: IdmRequest, play: _PreparedPlay, device: torch.device, job: Job) -> Training:
    settings = request.settings
    most_seconds = _SCORED_PER_SECOND * (settings.seconds or math.inf) / len(by_title(play.episodes))
    roles = assign_roles(play.episodes, settings.test, settings.seed, min(most_seconds, _SCORED_SECONDS))
    if request.base:
        roles = without_seen_test(roles, request.base.config.trained_on())
    task = _training_task(request, play, roles)
    network, steps = fit(distributed.broadcast(task), device, job)
    if task.initial_weights and settings.test:
        unseen = IdmBatches(play.segments_of(roles.calibration), task.config, task.preset.windows, settings.seed)
        blend_by_trial(network, task.initial_weights, unseen)
    elif task.initial_weights:
        blend_by_epochs(network, task.initial_weights, task.epochs_after(steps))
    config, scores, flaws = _calibrate_and_score(IdmModel(task.config, network), play, roles)
    warnings = play.warnings + roles.warnings
    if flaws and not request.keep_poor:
        amend_notes(request.folder / CHECKPOINT, CheckpointNotes(refused=True))
        raise PlaymillError(_refusal(request.folder, steps, roles, flaws, warnings))
    if flaws:
        warnings.append(PlayWarning(f"The model is too poor to label video with. {' '.join(flaws)}"))
    elif steps < _MIN_USEFUL_STEPS:
        warnings.append(PlayWarning(f"The model is trained for only {count(steps, 'step')}. Give it more time."))
    trained_ids = {episode.id for episode in roles.training}
    history = IdmHistory(
        identity=play.identity,
        settings=asdict(settings),
        steps=steps,
        device=device.type,
        data=summarise_play([episode for episode in play.episodes if episode.id in trained_ids]),
        trained_on=task.run.notes["trained_on"],
        prepared=play.portion,
        base=request.base.config.training if request.base else None,
        scores=scores,
        shortcomings=flaws,
        warnings=[warning.anonymous for warning in warnings],
    )
    STORE.save(request.folder, config.model_copy(update={"training": history}), network)
    remove(request.folder / CHECKPOINT)
    return Training(request.folder, written=True, scores=scores, warnings=[warning.text for warning in warnings])


def _calibrate_and_score(
    model: IdmModel, play: _PreparedPlay, roles: PlayRoles
) -> tuple[IdmConfig, list[PlayScores], list[str]]:
    """With its shortcomings. A title that has no test play is judged on that which calibrates it."""
    config = model.config.model_copy(update={"familiar": familiar_titles(play.segments_of(roles.training))})
    calibration = predict_cached(model, play.segments_of(roles.calibration))
    config = calibrated(calibration, config)
    scores = scores_of(predict_cached(model, play.segments_of(roles.test)), config)
    tested = by_title(roles.test)
    untested = [prediction for prediction in calibration if prediction.episode.title not in tested]
    return config, scores, shortcomings(scores + scores_of(untested, config))


def _refusal(folder: Path, steps: int, roles: PlayRoles, flaws: list[str], warnings: list[PlayWarning]) -> str:
    return " ".join(
        [
            f"No model is written to {folder}: after {count(steps, 'step')} on "
            f"{duration(total_seconds(roles.training))} of play, it does not beat a trivial guess.",
            *flaws,
            *(warning.text for warning in warnings),
            "Run the command again with more --minutes or --steps, or with more play: it goes on from these weights. "
            "To write it as it is, such as to try the other commands, add --keep-poor.",
        ]
    )


def _training_task(request: IdmRequest, play: _PreparedPlay, roles: PlayRoles) -> IdmTrainingTask:
    training = roles.training
    settings = request.settings
    base = request.base
    if len({name for episode in training for name in episode.inputs}) > MAX_CONTROLS:
        raise PlaymillError(f"The play has more than the limit of {MAX_CONTROLS} controls. Train on fewer titles.")
    rate = base.config.rate if base else float(np.median([segment.steps_per_second for segment in play.segments]))
    config = config_for(training, request.architecture, rate)
    if not config.keys and not config.axes:
        raise PlaymillError("No control is used in the play that passes the audit, so there is nothing to learn.")
    return IdmTrainingTask(
        config=config,
        segments=play.segments_of(training),
        preset=PRESETS[settings.preset],
        steps_to_score=sum(
            segment.steps for segment in play.segments_of(roles.calibration) + play.segments_of(roles.test)
        ),
        initial_weights=inherited_weights(base.network, base.config, config) if base else None,
        run=_plan(request, play, roles, config),
    )


def _plan(request: IdmRequest, play: _PreparedPlay, roles: PlayRoles, config: IdmConfig) -> TrainingRun:
    settings = request.settings
    checkpoint = request.folder / CHECKPOINT
    base_weights = request.base.config.weights_sha256 if request.base else None
    notes = CheckpointNotes(
        identity=play.identity,
        settings=asdict(settings),
        prepared=play.portion,
        layout=fingerprint((config.shape.model_dump(), config.keys, [*config.axes], [*config.titles], base_weights)),
        trained_on=sorted({episode.contributor_hash for episode in roles.training}),
    )
    refused = read_notes(checkpoint) if _notes_to_resume(request) is None else None
    # Its weights must fit, and must not have seen the play that this run is scored on.
    if refused and refused["layout"] == notes["layout"] and set(refused["trained_on"]) <= set(notes["trained_on"]):
        done = refused["step"] / settings.steps if settings.steps else 0
        amend_notes(checkpoint, notes | CheckpointNotes(refused=False, done=done, spent=0))
    elif refused:
        remove(checkpoint)
    run = plan_run(
        seed=settings.seed,
        steps=settings.steps,
        seconds=settings.seconds,
        began=request.began,
        checkpoint=checkpoint,
        notes=notes,
    )
    return replace(run, saves_at_end=not request.keep_poor)

"""Rows whose inputs a model cannot know. They get none, and a confidence of 0."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from playmill._core.series import runs
from playmill._episode.decisions import Decisions
from playmill._episode.timeline import frame_edges
from playmill._media.index import VideoIndex
from playmill._models.idm.aiming import lacks_aiming
from playmill._models.idm.config import IdmConfig
from playmill._models.idm.familiarity import FamiliarityVerdict, judge
from playmill._models.idm.predict import InferredRows, VideoPrediction

KIND = "unknown_inputs"  # of the audit's finding
# Calm footage passes only if it is this like its declared title. Held-out play stays below, and films lie above 0.7.
_USUAL_NOVELTY = 0.65


def find_unknown(
    prediction: VideoPrediction, config: IdmConfig, title: str | None, is_reframed: bool
) -> FamiliarityVerdict:
    """`is_reframed` says that a reviewer cropped or blanked the video, which changes its style."""
    index, steps, beats = prediction
    verdict = judge(beats, config.familiar_to(title), None if is_reframed else title, index.frames)
    is_foreign = verdict.is_foreign.copy()
    for start, end in runs(lacks_aiming(steps, config, title, index)):
        is_foreign[start:end] |= title not in config.titles or np.median(verdict.novelty[start:end]) > _USUAL_NOVELTY
    return verdict._replace(is_foreign=is_foreign)


def without_guesses(rows: InferredRows, judgement: FamiliarityVerdict) -> InferredRows:
    inputs = {name: values * ~judgement.is_foreign for name, values in rows.inputs.items()}
    log_odds = np.where(judgement.is_foreign, np.nan, logit(expit(rows.log_odds) * judgement.trust))
    return replace(rows, inputs=inputs, log_odds=log_odds)


def overruling(decisions: Decisions) -> Decisions:
    """The part that can say that such rows are play. It is empty if nothing does."""
    findings = tuple(decision for decision in decisions.findings if decision.kind == KIND)
    keeps_some = any(decision.keep for decision in decisions.spans)
    return Decisions(spans=decisions.spans if keeps_some else (), findings=findings)


def overruled(judgement: FamiliarityVerdict, decisions: Decisions, index: VideoIndex) -> FamiliarityVerdict:
    """Where a reviewer rejected the finding or kept its frames, the model guesses after all. Its low trust stays."""
    edges = frame_edges(index.times, float(index.fps))
    is_foreign = judgement.is_foreign.copy()
    for start, end in runs(judgement.is_foreign):
        for decision in decisions.findings:
            first, last = decision.span.frames(edges)
            if first < end and start < last:
                is_foreign[start:end] = decision.accept
    is_kept, _ = decisions.kept_and_dropped(edges)
    return judgement._replace(is_foreign=is_foreign & ~is_kept)

"""The action-inference model: it infers inputs from video that has no log. They never equal captured ones.

It needs the extra `idm`. docs/idm.md is its manual.
"""

from playmill._errors import needs_extra

with needs_extra("idm", "The action-inference model"):
    from playmill._idm.adapt import adapt
    from playmill._idm.evaluate import evaluate
    from playmill._idm.infer import infer
    from playmill._idm.results import Adaptation, Evaluation, Inference, Training
    from playmill._idm.serve import serve
    from playmill._idm.train import train

__all__ = ["Adaptation", "Evaluation", "Inference", "Training", "adapt", "evaluate", "infer", "serve", "train"]

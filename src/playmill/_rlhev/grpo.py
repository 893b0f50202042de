"""The reward as a function that TRL's GRPO trainer takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from playmill._rlhev.answers import as_source
from playmill._rlhev.rewards import Verdict, survives, weighed
from playmill._scene.layout import parse_layout
from playmill._scene.profile import Profile, ProfileSource, load_profile
from playmill._scene.result import Scene
from playmill._scene.verify import checked

Reviewer = Callable[[str, dict[str, Any], Scene], Verdict]


def reward_function(
    reviewer: Reviewer | None = None, *, profile: ProfileSource = None, context: str | None = None
) -> Callable[..., list[float | None]]:
    """Make a function of `prompts` and `completions` that gives each completion's layout its reward.

    `reviewer(brief, layout, scene)` is asked about those that pass the gates. Without one, the verdict's term is left
    out. A dataset's column `context` picks the weights, and the cost is in thousands of tokens.
    """
    (own := load_profile(profile)).weights(context)
    return _Reward(reviewer, own, context)


@dataclass
class _Reward:
    reviewer: Reviewer | None
    profile: Profile
    context: str | None
    __name__ = "playmill_reward"  # under which TRL logs it

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **more: Any
    ) -> list[float | None]:
        def column(values: Sequence[Any] | None, default: Any) -> Sequence[Any]:
            return [default] * len(completions) if values is None else values

        rewards, contexts, tokens = [], column(more.get("context"), None), column(more.get("completion_ids"), ())
        for prompt, completion, context, ids in zip(column(prompts, ""), completions, contexts, tokens, strict=True):
            weights, source = self.profile.weights(context or self.context), as_source(_text(completion, "assistant"))
            assert isinstance(source, bytes)
            scene, verdict = checked(("completion", source), self.profile), None
            if self.reviewer is None:
                weights = weights.model_copy(update={"human": 0})
            elif survives(scene, weights):
                verdict = self.reviewer(_text(prompt, "user"), parse_layout(source).to_dict(), scene)
            rewards.append(weighed(scene, verdict, len(ids) / 1000, weights))
        return rewards


def _text(given: Any, role: str) -> str:
    """In a chat, that role's last message."""
    if isinstance(given, str):
        return given
    content = next((own.get("content") for own in reversed(given) if own.get("role", role) == role), None) or ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)

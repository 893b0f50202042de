"""Who grades a policy's rooms: the engine, a reviewer, and a fuzzy measure of looks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from playmill._rlhev.acceptance import Acceptance, detour, features
from playmill._rlhev.policy import SIDE, Room
from playmill._rlhev.rewards import survives, weighed
from playmill._scene.engines import judge
from playmill._scene.level import outline
from playmill._scene.profile import Profile
from playmill._scene.result import Scene
from playmill._scene.sources import read_level
from playmill._scene.verify import layout_bytes

REWARDS = ("engine", "reviewer", "proxy", "fused")
_WINDING, _GLARING = 1.12, 0.3


def scripted_verdict(scene: Scene) -> str:
    """It wants a route that winds. Like a person with a picture, it notices only defects of over 30 cm."""
    glaring = any((check.value or 0) > _GLARING for check in scene.problems)
    return "reject" if detour(scene) < _WINDING else "revise" if glaring else "accept"


class Grade(NamedTuple):
    scene: Scene
    verdict: float | None  # None if it failed a gate
    look: np.ndarray

    @property
    def liked(self) -> bool:
        return (self.verdict or 0) > 0.5

    @property
    def good(self) -> bool:
        return self.scene.passed and self.liked


@dataclass
class Graders:
    profile: Profile
    acceptance: Acceptance | None  # stands in for the scripted reviewer
    ideal: np.ndarray | None = None  # the mean look of good rooms

    def grade(self, room: Room) -> Grade:
        """In this process, as a policy's room cannot hang the engine."""
        checks, route = judge("mujoco", source := layout_bytes(room.layout()), self.profile)
        scene, verdict = Scene("room", checks, "mujoco", None, route), None
        if survives(scene, self.profile.reward):
            if self.acceptance:
                verdict = float(
                    self.acceptance.chances([features(scene, outline(read_level(source, self.profile)))])[0]
                )
            else:
                verdict = {"accept": 1, "revise": self.profile.reward.revise, "reject": 0}[scripted_verdict(scene)]
        look = gaussian_filter((room.gaps() < 0.25).sum(0).reshape(SIDE, SIDE).astype(float), 1).ravel()
        return Grade(scene, verdict, look / max(np.linalg.norm(look), 1e-9))

    def reward(self, grade: Grade, kind: str) -> float:
        if kind == "proxy":
            assert self.ideal is not None
            return float(grade.look @ self.ideal / np.linalg.norm(self.ideal))
        changes = {"engine": {"human": 0, "engine": 1}, "reviewer": {"human": 1, "engine": 0}, "fused": {}}[kind]
        return weighed(grade.scene, grade.verdict, 0, self.profile.reward.model_copy(update=changes)) or 0

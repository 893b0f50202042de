"""Playability where no control moves the camera."""

import cv2
import numpy as np
import pytest
from tiny_game import FPS, Game, texture

import playmill

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fixed camera")]
SIZE = np.array([128, 72])


class Yard:
    """Two keys move a yellow block, `space` lights a lamp, and a red ball bounces about. Rain falls.

    Every four seconds, the block and the ball are put back.
    """

    fps = FPS

    def __init__(self, seed=0, lamp=True, ball=True):
        self.rng, self.lamp, self.ball = np.random.default_rng(seed), lamp, ball
        self.ground = np.dstack([cv2.resize(texture(0), SIZE, interpolation=cv2.INTER_AREA) // 2] * 3)
        self.reset()

    def reset(self, *_):
        self.x, self.flown = self.rng.uniform(30, 100), self.rng.uniform(0, 1000, 2)
        self.time = int(self.rng.integers(1000))

    def step(self, action):
        self.time += 1
        if self.time % (4 * FPS) == 0:
            self.x, self.flown = 64, self.flown * (not self.ball)
        self.x = np.clip(self.x + 2 * (action["right"] - action["left"]), 6, 122)
        self.flown += self.ball * np.array([1.7, 1.1])
        frame = self.ground.copy()
        frame[self.time * self.ball % SIZE[1] :][:5, 110:114] = 60, 120, 250
        frame[58:66, round(self.x) - 5 : round(self.x) + 5] = 240, 220, 40
        frame[4:12, 4:16] = 250 if action["space"] and self.lamp else 60
        return cv2.circle(frame, np.abs(self.flown % (2 * SIZE) - SIZE).astype(int), 4, (230, 40, 40), -1)

    def play(self, frames):
        columns = {name: np.repeat(self.rng.random(frames // 6) < 0.4, 6) * 1.0 for name in ("left", "right", "space")}
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return Game(np.array([self.step(row) for row in [dict.fromkeys(columns, 0), *rows[:-1]]]), columns)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    for seed in range(3):
        Yard(seed).play(720).write(folder / f"run{seed}", {"title": "Yard"})
    return folder


@pytest.fixture(scope="module")
def rollouts(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollouts")
    sound, other = Yard(5).play(240), Yard(6).play(240)
    sound.write(folder / "sound")
    sound.with_columns(**other.columns).write(folder / "deaf")
    sound.pictures((np.arange(240) - 6).clip(0)).write(folder / "late")
    Yard(5, lamp=False).play(240).write(folder / "no lamp")
    Yard(5, ball=False).play(240).write(folder / "lifeless")
    numbers = np.arange(240)
    fades = np.convolve(numbers // 40 % 2, np.ones(11) / 11, "same")
    for name, shares in {"dissolving": fades, "ghosts": np.full(240, 0.4), "spliced": numbers // 70 % 2 * 1.0}.items():
        share = shares[:, None, None, None]
        is_other = shares > 0.5
        columns = {key: np.where(is_other, other.columns[key], held) for key, held in sound.columns.items()}
        Game((sound.frames * (1 - share) + other.frames * share).astype(np.uint8), columns).write(folder / name)
    halves = sound.frames[numbers // 2] // 2 + sound.frames[(numbers + 1) // 2] // 2
    Game(halves, {key: held[numbers // 2] for key, held in sound.columns.items()}).write(folder / "slow")
    right, left, space = (np.roll(held[::-1], -1) for held in sound.columns.values())
    Game(sound.frames[::-1], {"left": left, "right": right, "space": space}).write(folder / "reversed")
    return {entry["id"]: entry for entry in playmill.world.score(folder, real, workers=1).rollouts}


@pytest.mark.parametrize(
    ("name", "part", "kind"),
    [
        ("deaf", "controls", "ignored_controls"),
        ("late", "timing", "late_response"),
        ("no lamp", "effects", "missing_effect"),
        ("lifeless", "novelty", "wrong_novelty"),
        ("dissolving", "memory", "wrong_persistence"),
        ("ghosts", "look", "wrong_look"),
        ("spliced", "continuity", "teleportation"),
        ("slow", "physics", "wrong_motion"),
        ("reversed", "physics", "wrong_motion"),
    ],
)
def test_each_flaw_sinks_its_part(rollouts, name, part, kind):
    assert rollouts[name]["parts"][part] < 0.65 < 0.95 < rollouts["sound"]["playability"]
    assert rollouts[name]["severities"][kind] > max(rollouts["sound"]["severities"][kind], 0.8)


def test_a_region_that_lacks_its_fixture_is_named(real, tmp_path):
    play = Yard(5).play(240)
    play.frames[:, 24:36, 48:64] = 64
    result = playmill.world.score(play.write(tmp_path / "patched"), real, workers=1)
    assert result.parts["look"] < 0.65 and "44% across and 42% down shows too little" in " ".join(result.warnings)


def test_a_band_of_the_screen_that_stands_still_is_named(real, tmp_path):
    for seed in range(5, 9):
        play = Yard(seed).play(240)
        play.frames[:, 24:48] = play.frames[0, 24:48]
        play.write(tmp_path / str(seed))
    result = playmill.world.score(tmp_path, real, workers=1)
    assert result.parts["look"] < 0.8 and "% down shows too little motion" in " ".join(result.warnings)


def test_the_game_itself_passes_its_probes(real, tmp_path):
    names = playmill.world.drive(Yard(), real, tmp_path, probes=2, workers=1)
    result = playmill.world.score(tmp_path, real, workers=1)
    assert names == ["000-replay", "001-replay"] and not result.controls
    assert result.effects == pytest.approx({"left": 1, "right": 1, "space": 1}, abs=0.5)
    assert result.parts["controls"] > 0.95 and result.parts["depth"] is None


@pytest.mark.parametrize(
    ("change", "remark"),
    [
        (lambda frame: np.pad(frame, [(0, 24), (0, 0), (0, 0)]), "black borders"),
        (lambda frame: np.pad(frame, [(0, 0), (16, 16), (0, 0)]), "black borders"),
        (lambda frame: cv2.convertScaleAbs(frame, alpha=219 / 255, beta=16), "16 to 235"),
    ],
)
def test_padding_and_video_levels_cost_a_sound_model_nothing(real, tmp_path, change, remark):
    sound = Yard(5).play(240)
    Game(np.array(list(map(change, sound.frames))), sound.columns).write(tmp_path / "sound")
    result = playmill.world.score(tmp_path, real, workers=1)
    assert result.playability > 0.85
    assert [remark in warning for warning in result.warnings if "are judged" in warning] == [True]


def test_a_picture_that_goes_black_at_its_edge_is_not_cropped(real, tmp_path):
    play = Yard(5).play(240)
    play.frames[:, 48:] = 0
    play.write(tmp_path / "no floor")
    result = playmill.world.score(tmp_path, real, workers=1)
    assert result.playability < 0.5 and not any("borders" in warning for warning in result.warnings)

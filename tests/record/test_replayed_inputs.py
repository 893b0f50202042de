"""People's inputs, replayed in Freedoom."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import playmill
from playmill import PlaymillError
from playmill._audit.corpus import audit_episodes, open_source
from playmill._core.job import Job
from playmill._corpus.split import assign_splits, group_of, held_out_groups
from playmill._record.replay.improvise import improvised
from playmill._record.replay.replayer import DIRECTIONS, Replayer
from playmill._record.replay.source import InputSequence, read_sequences

pytest.importorskip("vizdoom")

BRIEF = {"episodes": 1, "seconds": 4, "size": (160, 120), "workers": 1, "maps": ["map01"]}
OPEN_FLOOR = np.full(DIRECTIONS, 9.0)


def describe(stem, **fields):
    stem.with_suffix(".json").write_text(json.dumps({"title": "freedoom", "mouse_degrees_per_count": 0.132} | fields))


@pytest.fixture(scope="module")
def bot_play(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bots")
    playmill.record("freedoom", folder, episodes=1, seconds=12, size=(160, 120), workers=1)
    return folder


@pytest.fixture
def person(bot_play, tmp_path):
    """The stem of a recording that is declared as a person's."""
    stem = shutil.copytree(bot_play, tmp_path / "people") / "freedoom-s0-000"
    describe(stem, contributor="Ana", licence="CC-BY-4.0", consent="yes")
    return stem


def sequence(frames=700):
    """Runs forward or strafes in turn, and each frame has a turn of its own."""
    phase = np.arange(frames) // 35 % 2
    keys = {"w": phase == 0, "a": phase == 1, "s": phase < 0, "d": phase < 0}
    turns = np.column_stack([np.arange(frames) / 1000, np.ones(frames)])
    return InputSequence(keys, turns, np.arange(frames, 0, -1), 35, 0.001, {})


@pytest.mark.parametrize("seed", range(3))
def test_on_an_open_floor_the_inputs_are_followed_and_the_view_stays_near_level(seed):
    replayer = Replayer(sequence(7000), 0.001, 1, np.random.default_rng(seed))
    actions = [replayer.act(OPEN_FLOOR) for _ in range(100)]
    assert set(np.diff([abs(action.mouse_dx) for action in actions])) == {1}
    assert sum(action.mouse_dy for action in actions) == 25_000


def test_a_wall_ahead_is_not_run_into():
    room = np.where(np.cos(np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS) > 0.5, 0, 9)
    replayer = Replayer(sequence(), 0.001, 1, np.random.default_rng(0))
    assert np.mean([replayer.act(room).w for _ in range(1000)]) < 0.2  # it is half of the sequence


@pytest.mark.parametrize("seed", range(20))
def test_an_improvised_sequence_has_other_timing_and_the_same_habits(seed):
    played = replace(sequence(1400), frames_left=np.r_[500:0:-1, 900:0:-1])
    new = improvised(played, np.random.default_rng(seed))
    moving = new.keys["w"] | new.keys["s"]
    assert np.mean(moving != played.keys["w"]) > 0.15 and moving.mean() == pytest.approx(0.5, abs=0.1)
    assert not (new.keys["w"] & new.keys["s"]).any() and not new.keys["d"].any()
    (seam,) = np.flatnonzero(np.diff(new.frames_left) != -1)
    assert new.frames_left[seam] == new.frames_left[-1] == 1


@pytest.mark.slow
def test_improvised_episodes_differ_and_say_so(person, tmp_path):
    options = BRIEF | {"inputs_from": person.parent, "episodes": 2, "seconds": 1}
    names = playmill.record("freedoom", tmp_path / "out", improvise=True, **options)
    first, second = (json.loads((tmp_path / "out" / f"{name}.json").read_text()) for name in names)
    assert first["improvised"] and first["replayed_sha256"] != second["replayed_sha256"]
    with pytest.raises(PlaymillError, match="Add inputs_from"):
        playmill.record("freedoom", tmp_path / "bots", improvise=True, **BRIEF)


@pytest.mark.slow
def test_a_replay_is_exact_seeded_and_says_whose_inputs_they_were(person, tmp_path):
    options = BRIEF | {"inputs_from": person.parent, "vary": True}
    (name,) = playmill.record("freedoom", tmp_path / "out", **options)
    stem = tmp_path / "out" / name
    about = json.loads(stem.with_suffix(".json").read_text())
    whose = {"player": "replay", "contributor": "Ana", "consent": "yes", "origin_episode": person.name}
    assert about.items() >= (whose | {"licence": "BSD-3-Clause AND CC-BY-4.0"}).items()
    assert about["horizontal_fov_degrees"] == about["variation"]["fov"]
    assert {"shift", "mouse_dy"} <= set(about["logged_controls"])
    log = np.genfromtxt(stem.with_suffix(".csv"), delimiter=",", names=True)
    turned = (np.diff(log["yaw"]) + 180) % 360 - 180
    assert log["mouse_dx"].any()
    assert turned == pytest.approx(-log["mouse_dx"][:-1] * about["mouse_degrees_per_count"], abs=0.01)

    video = stem.with_suffix(".mp4").read_bytes()
    stem.with_suffix(".mp4").unlink()
    playmill.record("freedoom", tmp_path / "out", **options)
    assert stem.with_suffix(".mp4").read_bytes() == video


@pytest.mark.slow
@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"consent": "no"}, "consent says no"),
        ({"player": "bot"}, "no person"),
        ({"provenance": "inferred"}, "inferred"),
    ],
)
def test_inputs_that_may_not_be_used_are_not_replayed(person, tmp_path, declared, cause):
    describe(person, **declared)
    with pytest.raises(PlaymillError, match=f"no inputs to replay.*{cause}"):
        playmill.record("freedoom", tmp_path / "out", inputs_from=person.parent, **BRIEF)


@pytest.mark.slow
def test_frames_that_a_reviewer_dropped_are_not_replayed(person, tmp_path):
    (tmp_path / "people.decisions.yaml").write_text(f"version: 1\nrecordings:\n  {person.name}:\n    drop: [0-139]\n")
    (inputs,) = read_sequences(person.parent, 35, 0, Job(1))
    log = np.genfromtxt(person.with_suffix(".csv"), delimiter=",", names=True)
    assert len(inputs.turns) == 280
    assert inputs.turns[:, 0] == pytest.approx(log["mouse_dx"][140:] * 0.132)
    assert inputs.keys["w"].tolist() == (log["w"][140:] == 1).tolist()


@pytest.mark.slow
def test_a_replay_stays_on_the_side_of_its_recording_under_any_folder(person, tmp_path):
    describe(person)
    playmill.record("freedoom", tmp_path / "replayed", inputs_from=person.parent, **BRIEF)
    playmill.record("freedoom", tmp_path / "bots", seed=1, **BRIEF)
    episodes = audit_episodes(open_source(tmp_path), Job(1))
    _, real, replayed = map(group_of, episodes)
    for seed in range(20):
        held_out = held_out_groups([episodes], 0.1, seed)
        assert held_out and (real in held_out) == (replayed in held_out)
        sides = assign_splits(episodes, [True] * 3, 0.1, seed, {}, {}).of_episodes
        assert sides[1] == sides[2]


@pytest.mark.slow
def test_the_same_inputs_walk_a_generated_level(person, tmp_path):
    pytest.importorskip("mujoco")
    if not (shutil.which("godot3") and shutil.which("Xvfb")):
        pytest.skip("needs godot3 and Xvfb")
    store = playmill.scene.propose(tmp_path / "t.db", "a large room with 2 crates and a pillar", count=1)
    store.judge(1, "accept", judged_by="scripted")
    options = BRIEF | {"maps": [store.path], "judged_by": "scripted", "inputs_from": person.parent, "seconds": 8}
    (name,) = playmill.record("scene", tmp_path / "out", **options)
    log = np.genfromtxt(tmp_path / f"out/{name}.csv", delimiter=",", names=True)
    is_pushing = ((log["w"] != log["s"]) | (log["a"] != log["d"]))[:-1]
    speeds = 35 * np.hypot(np.diff(log["pos_x"]), np.diff(log["pos_y"]))
    assert is_pushing.mean() > 0.3
    assert np.mean(speeds[is_pushing] < 0.2) < 0.15

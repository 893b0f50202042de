"""Altered re-uploads are duplicates, and play that only looks alike is not."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import curate, samples
from numbered_frames import reel
from tiny_game import FPS, HEIGHT, WIDTH, Game, game, inputs, simulate, texture, write_video

import playmill
from playmill._audit.same_play import _compare_logs
from playmill._vision.duplicates.landmarks import candidates

pytestmark = pytest.mark.slow
FRAMES = 450


def cropped(frames, left, top, right, bottom):
    part = frames[:, round(top * HEIGHT) : round(bottom * HEIGHT), round(left * WIDTH) : round(right * WIDTH)]
    return np.array([cv2.resize(frame, (WIDTH, HEIGHT)) for frame in part])


def boxed(frames, down=0, across=0):
    return np.pad(frames, [(0, 0), (down, down), (across, across)])


def overlaid(frames):
    """A logo, and a webcam whose picture moves more than the game's."""
    frames = frames.copy()
    frames[:, 4:22, 4:44] = 240
    frames[:, -38:, -56:] = game(3).frames[: len(frames), 10:48, 60:116]
    return frames


def duplicates(folder):
    return {
        episode.id: [(f.subject, f.start_frame, f.end_frame) for f in episode.faults if f.kind == "duplicate"]
        for episode in playmill.audit(folder, workers=1).episodes
    }


def write_bare(folder, **videos):
    (folder / "playmill.json").write_text('{"inputs": "none"}')
    for name, frames in videos.items():
        write_video(folder / f"{name}.mp4", frames)


def arcade(seed):
    """Traffic that is the same in every run, and one small player."""
    keys = np.repeat(np.random.default_rng(seed).integers(-1, 2, FRAMES // 10), 10)
    places = np.abs((np.cumsum(2 * keys) + 80) % 320 - 160) + 12
    frames = np.repeat(cv2.resize(texture(0), (WIDTH, HEIGHT))[None] // 4 + 20, FRAMES, axis=0)
    for number, frame in enumerate(frames):
        for lane in range(6):
            x = round(WIDTH / 2 + 80 * np.sin(number / (9 + 5 * lane) + lane))
            frame[6 + 17 * lane : 18 + 17 * lane, x - 12 : x + 12] = 200
        frame[52:58, places[number] : places[number] + 6] = 255
    return Game(frames, {"a": 1.0 * (keys < 0), "d": 1.0 * (keys > 0)})


ALTERATIONS = {
    "cropped on each side": lambda frames: cropped(frames, 0.1, 0.1, 0.9, 0.9),
    "letterboxed": lambda frames: boxed(frames, down=18),
    "all at once": lambda frames: boxed(overlaid(cropped(frames, 0.1, 0, 1, 0.9)), across=32) // 10 * 9 + 15,
}


@pytest.mark.parametrize("name", ALTERATIONS)
def test_an_altered_part_with_a_shifted_log_is_a_duplicate(tmp_path, name):
    game().write(tmp_path / "a")
    part = game().offset(4).pictures(slice(70, 400)).rows(slice(70, 400))
    replace(part, frames=ALTERATIONS[name](part.frames)).write(tmp_path / "upload", options={"crf": "32"})
    assert duplicates(tmp_path) == {"a": [], "upload": [("a", 0, 330)]}


def test_a_copy_at_another_rate_keeps_its_own_ends(tmp_path):
    write_bare(tmp_path, a=game().frames)
    frames = np.concatenate([game(1).frames[:60], game().frames[100:340], game(1).frames[200:260]])
    shown = np.arange(0, len(frames), FPS / 24).astype(int)
    write_video(tmp_path / "upload.mp4", overlaid(cropped(frames[shown], 0, 0.1, 0.9, 1)), fps=24)
    found = duplicates(tmp_path)
    assert found == {"a": [], "upload": [("a", pytest.approx(48, abs=12), pytest.approx(240, abs=12))]}


def test_curate_ships_the_footage_once(tmp_path):
    game().write(tmp_path / "src/a", {"contributor": "ana"})
    replace(game(), frames=boxed(game().frames, down=18)).write(tmp_path / "src/upload", {"contributor": "ben"})
    game(1).write(tmp_path / "src/other", {"contributor": "ben"})
    manifest = curate(tmp_path / "src", tmp_path / "out", pinned={"ana": "train", "ben": "test"}).manifest
    assert sorted(len(episode["copy_of"]) for episode in manifest["episodes"]) == [0, 0, 1]
    shipped = [sample["episode"] for split in ("train", "test") for sample in samples(tmp_path / "out", split)]
    assert set(shipped) in ({"a", "other"}, {"upload", "other"})


def test_other_play_in_the_same_room_under_the_same_overlay_is_no_duplicate(tmp_path):
    write_bare(tmp_path, a=overlaid(game().frames), b=overlaid(simulate(0, inputs(1, FRAMES)).frames))
    assert duplicates(tmp_path) == {"a": [], "b": []}


@pytest.mark.parametrize("has_logs", [True, False])
def test_runs_with_the_same_enemies_differ_and_a_copy_names_its_own_run(tmp_path, has_logs):
    runs = {"a": arcade(0), "b": arcade(1)}
    copy = Game(boxed(runs["b"].frames[:400], across=32), {k: v[:400] for k, v in runs["b"].columns.items()})
    if has_logs:
        for name, run in (runs | {"upload": copy}).items():
            run.write(tmp_path / name)
    else:
        write_bare(tmp_path, **{name: run.frames for name, run in runs.items()}, upload=copy.frames)
    assert duplicates(tmp_path) == {"a": [], "b": [], "upload": [("b", 0, 400)]}


def test_a_shared_intro_is_no_duplicate(tmp_path):
    intro = game(2).frames[:200]
    write_bare(tmp_path, a=np.concatenate([intro, game().frames]), b=np.concatenate([intro, game(1).frames]))
    assert duplicates(tmp_path) == {"a": [], "b": []}


def test_a_shared_cutscene_in_which_nobody_plays_is_no_duplicate(tmp_path):
    for seed, name in enumerate("ab"):
        frames = np.concatenate([game(seed).frames[:150], game(2).frames[:200], game(seed).frames[150:]])
        columns = {key: np.insert(values, 150, np.zeros(200)) for key, values in game(seed).columns.items()}
        Game(frames, columns).write(tmp_path / name)
    assert duplicates(tmp_path) == {"a": [], "b": []}


def test_a_copy_is_a_candidate_among_many_recordings():
    rng = np.random.default_rng(0)
    by_rank = {rank: np.column_stack([rng.integers(2**60, size=60), 15 * np.arange(60)]) for rank in range(1000)}
    flips = (1 << rng.integers(60, size=(40, 6))).sum(1)
    by_rank[1000] = np.column_stack([by_rank[7][20:, 0] ^ flips, 15 * np.arange(40)])
    assert [(each.copy, each.original, each.shift) for each in candidates(by_rank)] == [(1000, 7, 10)]


def test_two_scenes_that_share_only_an_animated_overlay_are_no_copies(tmp_path):
    for seed in range(2):
        reel(seed, 1000).write(tmp_path / f"reel{seed}")
    assert not playmill.audit(tmp_path, workers=1).faulty


def test_one_key_that_agrees_does_not_make_two_runs_the_same_play(tmp_path):
    fire = np.repeat(np.random.default_rng(0).random(FRAMES // 10) < 0.5, 10) * 1.0
    for seed, name in enumerate("ab"):
        arcade(seed).with_columns(space=fire).write(tmp_path / name)
    assert duplicates(tmp_path) == {"a": [], "b": []}


@pytest.mark.parametrize(("seed", "lost", "logs"), [(0, 100, "SAME"), (1, 100, "DIFFERENT"), (1, 300, "UNKNOWN")])
def test_logs_are_compared_beside_a_fault(seed, lost, logs):
    def recording(columns, unrepaired):
        def actions(span):
            return {name: values[slice(*span)] for name, values in columns.items()}

        return SimpleNamespace(
            fps=FPS, has_captured_log=True, is_confirmed=True, unrepaired=unrepaired, actions=actions
        )

    damaged = recording(arcade(seed).set(("a", "d"), slice(lost)).columns, [(0, lost)])
    assert _compare_logs(damaged, recording(arcade(0).columns, []), (0, FRAMES), np.arange(FRAMES)).name == logs

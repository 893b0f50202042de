"""Video that is blank, is hardly ever renewed, or changes while it is being read."""

import shutil
from dataclasses import replace

import av
import numpy as np
import pytest
from helpers import audit_one, curate, kinds, samples, share_in_step
from tiny_game import game, write_video

import playmill

PLAY = game(0, 300)


def faults(recording, folder, **meta):
    return [(f.kind, f.start_frame, f.end_frame) for f in audit_one(recording.write(folder / "run", meta)).faults]


def dimmed(gains):
    return replace(PLAY, frames=(PLAY.frames * np.reshape(gains, (-1, 1, 1))).astype(np.uint8))


@pytest.mark.parametrize("span", [(0, 300), (170, 300), (0, 60), (100, 130)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (0, 135, 0)])
@pytest.mark.slow
def test_blank_video(span, colour, tmp_path):
    frames = np.repeat(PLAY.frames[..., None], 3, axis=3)
    frames[slice(*span)] = colour
    frames[slice(*span), 50:53, 90:92] = 255  # the cursor
    ((kind, start, end),) = faults(replace(PLAY, frames=frames), tmp_path)
    assert kind == "blank_video" and span[0] - 1 <= start <= span[0] and span[1] <= end <= span[1] + 1


@pytest.mark.parametrize("over", ["noise", "status bar", "side bars"])
def test_blank_video_is_seldom_pure(over, tmp_path):
    frames = PLAY.frames.copy()
    if over == "noise":
        frames[150:] = np.random.default_rng(0).normal(20, 6, frames[150:].shape).clip(0)
    elif over == "status bar":
        frames[150:, :-12] = 0
    else:
        frames[150:], frames[150:, :, 24:-24] = 0, 128
    ((kind, start, end),) = faults(replace(PLAY, frames=frames), tmp_path)
    assert kind == "blank_video" and 148 <= start <= 150 and end == 300


@pytest.mark.slow
def test_fades_and_dark_rooms_are_no_fault(tmp_path):
    fade = np.interp(np.arange(300), [100, 115, 145, 160], [1, 0, 0, 1])
    assert "blank_video" not in {kind for kind, *_ in faults(dimmed(fade), tmp_path / "fade")}
    assert not faults(dimmed([0.07]), tmp_path / "dark")


def test_a_game_that_blanks_its_still_screen_for_a_moment(tmp_path):
    board = PLAY.pictures(np.arange(300) // 130 * 130)
    board.frames[110:130] = 0
    assert "blank_video" not in {kind for kind, *_ in faults(board, tmp_path)}


def test_a_board_that_goes_blank_while_the_game_thinks_is_no_slideshow(tmp_path):
    frames = np.repeat(PLAY.frames[:1], 300, axis=0)
    frames[100:, 20:40, 20:40] = frames[180:, 60:80, 20:40] = 255
    frames[116:132], frames[132:148], frames[148:164] = 0, 200, 60
    assert "frozen_video" not in {kind for kind, *_ in faults(replace(PLAY, frames=frames), tmp_path)}


def test_a_fade_that_never_ends_is_one(tmp_path):
    assert [kind for kind, *_ in faults(dimmed(np.interp(np.arange(300), [100, 115], [1, 0])), tmp_path)] == [
        "blank_video"
    ]


@pytest.mark.parametrize("first", [0, 120])
@pytest.mark.parametrize("meta", [{}, {"inputs": "none"}])
def test_one_new_frame_a_second(first, meta, tmp_path):
    numbers = np.arange(300)
    found = faults(PLAY.pictures(np.where(numbers < first, numbers, numbers // 30 * 30)), tmp_path, **meta)
    ((kind, start, end),) = found
    assert kind == "frozen_video" and first - 3 <= start <= first + 1 and end == 300


def test_a_board_that_changes_move_by_move_is_no_slideshow(tmp_path):
    rng, frames = np.random.default_rng(0), np.repeat(PLAY.frames[:1], 300, axis=0)
    for move in np.cumsum(rng.choice([21, 25, 29, 33], 11)):
        top, left = rng.integers(90), rng.integers(170)
        frames[move:, top : top + 12, left : left + 12] ^= 128
    assert faults(replace(PLAY, frames=frames), tmp_path) == []


def test_cards_that_are_dealt_at_a_steady_beat_are_no_slideshow(tmp_path):
    frames = np.repeat(PLAY.frames[:1], 600, axis=0)
    for card, frame in enumerate([*range(30, 270, 26), 330, 345, 420, 440, 520, 535, 590]):
        frames[frame:, 20:40, 11 * card : 11 * card + 10] ^= 128
    assert faults(replace(PLAY.rows(np.arange(600) % 300), frames=frames), tmp_path) == []


def test_a_slow_game_whose_sprites_move_between_its_scrolls_is_no_slideshow(tmp_path):
    numbers = np.arange(300)
    frames = PLAY.frames[np.where(numbers < 150, numbers // 4 * 4, numbers // 28 * 28)]
    for number, frame in enumerate(frames):
        frame[50:54, (number // 4 - number // 12) * 2 :][:, :4] = 255  # it rests in a third of the steps
    found = audit_one(replace(PLAY, frames=frames).write(tmp_path / "run")).faults
    assert not any("a new picture comes only every" in fault.message for fault in found)


def test_timestamps_that_fall_to_one_a_second(tmp_path):
    kept = np.r_[0:60, 60:300:30]
    source = PLAY.pictures(kept).write(tmp_path / "source/run", times=np.arange(300) / 30, pts=kept)
    curate(source, tmp_path / "out", window=4)
    assert max(sample["numbers"].max() for sample in samples(tmp_path / "out")) <= 60


@pytest.mark.slow
def test_a_real_robot_whose_camera_slows_down(shared, tmp_path):
    robot = shared / "other-play/g1"
    with av.open(robot / "a.mp4") as container:
        frames = np.array([frame.to_ndarray(format="rgb24")[::2, ::2] for frame in container.decode(video=0)])
    numbers = np.arange(len(frames))
    write_video(tmp_path / "a.mp4", frames[np.where(numbers < 150, numbers, numbers // 30 * 30)])
    shutil.copy(robot / "a.csv", tmp_path)
    (fault,) = audit_one(tmp_path).faults
    assert (fault.kind, fault.end_frame) == ("frozen_video", len(frames)) and 120 <= fault.start_frame <= 152


@pytest.mark.parametrize("stage", ["Measuring motion", "Checking inputs", "Measuring windows"])
@pytest.mark.parametrize("suffix", [".mp4", ".csv"])
@pytest.mark.slow
def test_a_source_that_changes_during_a_run(stage, suffix, tmp_path):
    source, old, new = tmp_path / "source", game(1, 90), game(2, 90)
    old.write(source / "a")
    game(3, 90).write(source / "b")
    spare = new.write(tmp_path / "spare/a")

    def progress(now, done, total):
        if now == stage and done == total and (spare / f"a{suffix}").exists():
            (spare / f"a{suffix}").replace(source / f"a{suffix}")

    result = playmill.curate(source, tmp_path / "out", window=30, test=0, workers=1, progress=progress)
    changed = result.audit.episodes[0]
    if (stage, suffix) != ("Measuring motion", ".csv"):
        assert kinds(changed.faults) == ["unreadable"] and "changed while" in changed.faults[0].message
        assert {sample["episode"] for sample in samples(tmp_path / "out")} == {"b"}
    new.write(source / "a")
    for path in source.glob("b.*"):
        path.unlink()
    curate(source, tmp_path / "out", overwrite=True)
    assert share_in_step(tmp_path / "out", new) == 1


def test_consent_that_is_withdrawn_during_a_run(tmp_path):
    source = game(1, 90).write(tmp_path / "source/a")

    def progress(stage, *_):
        if stage == "Writing clips":
            (source / "a.json").write_text('{"consent": "withdrawn"}')

    with pytest.raises(playmill.PlaymillError, match="description of a, or a decision on it, changed"):
        playmill.curate(source, tmp_path / "out", workers=1, progress=progress)
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_new_disk_is_an_empty_folder(tmp_path):
    (tmp_path / "out/lost+found").mkdir(parents=True)
    curate(game(1, 90).write(tmp_path / "source/a"), tmp_path / "out")
    assert not playmill.check(tmp_path / "out") and (tmp_path / "out/lost+found").is_dir()


def test_a_player_who_is_stuck_and_stirs_once_is_no_slideshow(tmp_path):
    frames = PLAY.frames[np.r_[:100, [100] * 80, 100:220]]
    frames[140:180, 40:60, 80:100] ^= 128
    found = audit_one(replace(PLAY, frames=frames).write(tmp_path / "run")).faults
    assert not any("a new picture comes only every" in fault.message for fault in found)

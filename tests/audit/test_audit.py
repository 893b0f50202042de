"""Each fault is found, named once, and repaired; what happens in a game is not a fault."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import audit_one, curate, kinds, samples, share_in_step
from tiny_game import FPS, KEYS, Game, game, inputs, simulate, texture, write_video

import playmill


def only_fault(folder, kind):
    episode = audit_one(folder)
    assert kinds(episode.faults) == [kind]
    assert episode.faults[0].message
    assert episode.faults[0].repair
    return episode, episode.faults[0]


def written_frames(out):
    return set(np.concatenate([clip["numbers"] for clip in samples(out)]).tolist())


@pytest.mark.parametrize("seed", range(4))
def test_a_sound_recording(tmp_path, seed):
    episode = audit_one(game(seed).write(tmp_path / "a"))
    assert (episode.offset_frames, episode.drift, episode.faults) == (0, 0, [])
    assert {window["verdict"] for window in episode.windows} == {"consistent"}
    expected = {"mouse_dx": "turns right", "mouse_dy": "looks down", "w": "moves forward", "s": "moves back"}
    assert expected.items() <= episode.effects.items()


@pytest.mark.parametrize("offset", [-60, -9, -1, 1, 2, 60])
@pytest.mark.slow
def test_an_offset_is_exact_and_repaired(tmp_path, offset):
    source = game().offset(offset).write(tmp_path / "src/a")
    episode, fault = only_fault(source, "sync_offset")
    assert episode.offset_frames == offset
    assert ("picture trails" in fault.message) == (offset > 0)
    manifest = curate(source, tmp_path / "out").manifest
    assert manifest["episodes"][0]["repairs"][0]["offset_frames"] == offset
    assert share_in_step(tmp_path / "out", game()) == 1
    for clip in samples(tmp_path / "out"):
        np.testing.assert_array_equal(clip["state"]["yaw"], game().columns["yaw"][clip["numbers"]])


@pytest.mark.slow
def test_a_declared_lag_is_reported_and_kept(tmp_path):
    source = game().offset(2).write(tmp_path / "src/a", {"input_lag_frames": 2})
    episode = audit_one(source)
    assert (episode.offset_frames, episode.faults) == (2, [])
    game().offset(7).write(source / "a")
    assert only_fault(source, "sync_offset")[0].offset_frames == 7
    curate(source, tmp_path / "out")
    assert share_in_step(tmp_path / "out", game().offset(2)) == 1


@pytest.mark.parametrize("stretch", [1.025, 0.975, 1.006])
@pytest.mark.slow
def test_drift_is_a_rate_and_both_ends_line_up(tmp_path, stretch):
    source = game().write(tmp_path / "src/a", times=np.arange(450) / FPS * stretch)
    episode, _ = only_fault(source, "clock_drift")
    assert episode.drift == pytest.approx(1 - stretch, abs=0.002)
    curate(source, tmp_path / "out")
    assert share_in_step(tmp_path / "out", game()) > 0.97


@pytest.mark.slow
def test_drift_and_a_dropped_stretch_are_two_findings(tmp_path):
    source = game().pictures(np.r_[:220, 245:450]).write(tmp_path / "src/a", times=np.arange(450) / FPS * 1.02)
    episode = audit_one(source)
    assert kinds(episode.faults) == ["clock_drift", "dropped_frames"]
    assert episode.drift == pytest.approx(-0.02, abs=0.003)
    curate(source, tmp_path / "out")
    assert share_in_step(tmp_path / "out", game()) > 0.95


@pytest.mark.slow
def test_a_drift_far_beyond_the_search_is_followed(tmp_path):
    long = game(5, 4000)
    source = long.write(tmp_path / "src/a", times=np.arange(4000) / FPS * 1.04)
    assert only_fault(source, "clock_drift")[0].drift == pytest.approx(-0.04, abs=2e-4)
    curate(source, tmp_path / "out", budget=20)
    assert share_in_step(tmp_path / "out", long) > 0.99


@pytest.mark.parametrize("lost", [2, 15, 120])
@pytest.mark.slow
def test_dropped_frames(tmp_path, lost):
    source = game().pictures(np.r_[:200, 200 + lost : 450]).write(tmp_path / "src/a")
    episode, fault = only_fault(source, "dropped_frames")
    assert (episode.offset_frames, f"lost {lost} frames" in fault.message) == (0, True)
    assert 185 < fault.start_frame < 200 < fault.end_frame < 215
    curate(source, tmp_path / "out", stride=5)
    assert share_in_step(tmp_path / "out", game()) == 1
    assert all(np.all(np.diff(clip["numbers"]) == 1) for clip in samples(tmp_path / "out"))


@pytest.mark.parametrize("renumbered", [True, False])
@pytest.mark.slow
def test_lost_rows(tmp_path, renumbered):
    kept = np.r_[:200, 230:450]
    source = game().rows(kept).write(tmp_path / "src/a", times=None if renumbered else kept / FPS)
    _, fault = only_fault(source, "missing_input")
    assert fault.start_frame <= 200 < 230 <= fault.end_frame
    curate(source, tmp_path / "out", stride=5)
    assert share_in_step(tmp_path / "out", game()) == 1


@pytest.mark.parametrize("lost", [KEYS, ["mouse_dx", "mouse_dy"], [*KEYS, "mouse_left", "mouse_dx", "mouse_dy"]])
@pytest.mark.slow
def test_missing_input_is_kept_out_of_training(tmp_path, lost):
    source = game().set(lost, slice(150, 300)).write(tmp_path / "src/a")
    _, fault = only_fault(source, "missing_input")
    assert 135 < fault.start_frame <= 150 < 300 <= fault.end_frame < 315
    curate(source, tmp_path / "out", stride=5)
    assert not written_frames(tmp_path / "out") & set(range(150, 300))


@pytest.mark.slow
def test_a_real_idle_stretch_is_kept(tmp_path):
    idle = Game(None, inputs(0, 450)).set(inputs(0, 450), slice(150, 300)).columns
    source = simulate(0, idle).write(tmp_path / "src/a")
    episode = audit_one(source)
    assert (episode.faults, episode.windows[3]["verdict"]) == ([], "inconclusive")
    curate(source, tmp_path / "out")
    assert written_frames(tmp_path / "out") == set(range(450))


@pytest.mark.parametrize("axis", ["mouse_dx", "mouse_dy"])
@pytest.mark.slow
def test_an_inverted_axis(tmp_path, axis):
    inverted = game().with_columns(**{axis: -game().columns[axis]})
    source = inverted.write(tmp_path / "src/a")
    assert axis in only_fault(source, "inverted_axis")[1].message
    curate(source, tmp_path / "out")
    assert share_in_step(tmp_path / "out", game(), axis) == 1
    assert audit_one(inverted.write(source / "a", {"inverted": [axis]})).faults == []


def test_a_controller_and_other_keys(tmp_path):
    columns = game().columns
    stick = {
        "pad_rx": columns["mouse_dx"] / 70,
        "pad_ly": columns["s"] - columns["w"],
        "left": columns["a"],
        "right": columns["d"],
    }
    episode, _ = only_fault(
        Game(game().frames, stick).pictures(np.s_[:]).write(tmp_path / "a", times=np.arange(3, 453) / FPS),
        "sync_offset",
    )
    assert (episode.offset_frames, episode.effects["pad_ly"]) == (-3, "moves back")
    source = Game(game().frames, stick | {"pad_rx": -stick["pad_rx"]}).write(tmp_path / "a")
    assert "pad_rx" in only_fault(source, "inverted_axis")[1].message


@pytest.mark.parametrize("frames", [np.r_[:200, [200] * 30, 230:450], np.r_[:200, [200] * 30, 200:420]])
@pytest.mark.slow
def test_a_freeze_whether_it_skips_ahead_or_resumes(tmp_path, frames):
    source = game().pictures(frames).write(tmp_path / "src/a")
    _, fault = only_fault(source, "frozen_video")
    assert 185 < fault.start_frame <= 201 < 229 <= fault.end_frame < 270
    curate(source, tmp_path / "out", stride=5)
    assert share_in_step(tmp_path / "out", game()) == 1


def test_another_recordings_log(tmp_path):
    episode, _ = only_fault(replace(game(), columns=game(1).columns).write(tmp_path / "a"), "log_mismatch")
    assert episode.offset_frames is None
    assert {window["verdict"] for window in episode.windows} == {"inconsistent"}


@pytest.mark.parametrize(("seed", "frames", "dead"), [(1, 180, slice(40, 150)), (2, 300, slice(30, 260))])
def test_the_log_of_a_player_who_is_mostly_dead_is_not_anothers(tmp_path, seed, frames, dead):
    mostly_dead = simulate(seed, inputs(seed, frames), deaf=dead)
    assert audit_one(mostly_dead.write(tmp_path / "a")).faults == []


def test_a_log_that_is_wrong_only_in_part(tmp_path):
    mixed = {name: np.r_[values[:250], game(1).columns[name][250:]] for name, values in game().columns.items()}
    episode, fault = only_fault(Game(game().frames, mixed).write(tmp_path / "a"), "log_mismatch")
    assert 200 < fault.start_frame < 260
    assert [window["verdict"] for window in episode.windows[:4]] == ["consistent"] * 4
    assert "inconsistent" in [window["verdict"] for window in episode.windows[5:]]


@pytest.mark.parametrize(("rows", "offset"), [(slice(40, 140), 40), (slice(100), 0)])
@pytest.mark.slow
def test_a_video_longer_than_its_log(tmp_path, rows, offset):
    short = game().pictures(slice(140))
    source = short.rows(rows).write(tmp_path / "src/a")
    episode, fault = only_fault(source, "length_mismatch")
    assert episode.offset_frames == offset
    assert "140 frames and the log 100 rows" in fault.message
    curate(source, tmp_path / "out", window=20)
    assert share_in_step(tmp_path / "out", game()) == 1


@pytest.mark.slow
def test_lengths_that_differ_are_never_paired_blindly(tmp_path):
    source = game().pictures([0] * 140).rows(slice(100)).write(tmp_path / "src/a")
    only_fault(source, "length_mismatch")
    with pytest.raises(playmill.PlaymillError, match="140 length_mismatch"):
        curate(source, tmp_path / "out")
    assert curate(source, tmp_path / "out", window=20, offsets={"a": 40}).manifest["fates"]["train"] == 100


@pytest.mark.slow
def test_frames_lost_where_nothing_turns_are_found_by_the_keys(tmp_path):
    calm = Game(None, inputs(0, 450)).set(["mouse_dx", "mouse_dy", "a", "d"], slice(250, None)).columns
    played = simulate(0, calm)
    source = played.pictures(np.r_[:300, 310:450]).write(tmp_path / "src/a")
    _, fault = only_fault(source, "dropped_frames")
    assert fault.start_frame < 300 < fault.end_frame
    curate(source, tmp_path / "out")
    assert share_in_step(tmp_path / "out", played, "w") == 1


def test_one_row_fewer_than_frames_is_no_fault(tmp_path):
    assert audit_one(game().rows(slice(449)).write(tmp_path / "a")).faults == []


def flat_game(scroll, cursor=None, background=None):
    """A map that scrolls by (frames, 2) pixels, with a cursor at (frames, 2)."""
    board = np.tile(texture(3), (2, 2)) if background is None else np.full((1024, 1024), background, np.uint8)
    frames = np.array([board[y : y + 108, x : x + 192] for x, y in np.cumsum(scroll, 0).astype(int) % 512])
    for frame, (x, y) in zip(frames, [] if cursor is None else np.cumsum(cursor, 0) % (170, 90), strict=False):
        cv2.circle(frame, (int(x) + 10, int(y) + 8), 6, 255, -1)
    return frames


def mouse():
    return np.column_stack([game().columns["mouse_dx"], game().columns["mouse_dy"]]) / 4


@pytest.mark.parametrize(
    "make",
    [
        lambda: game().pictures([0] * 450),
        lambda: game().set(game().columns, slice(None)),
        lambda: replace(game(), frames=flat_game(np.tile([3, 0], (450, 1)))),
        lambda: replace(game(), frames=flat_game(np.outer(game(2).columns["mouse_dx"] / 4, [1, 0]))),
        lambda: game().pictures(slice(1)).rows(slice(1)),
    ],
    ids=["still", "no input", "scrolls steadily", "scrolls by itself", "one frame"],
)
def test_cannot_tell_is_no_fault(tmp_path, make):
    episode = audit_one(make().write(tmp_path / "a"))
    assert (episode.offset_frames, episode.faults) == (None, [])
    assert "cannot_tell" in kinds(episode.findings)
    assert {window["verdict"] for window in episode.windows} == {"inconclusive"}


@pytest.mark.parametrize("background", [None, 60])
@pytest.mark.parametrize("offset", [0, -8])
def test_a_cursor_shows_the_offset(tmp_path, background, offset):
    frames = flat_game(0 * mouse(), np.vstack([[0, 0], mouse()[:-1]]), background)
    episode = audit_one(replace(game(), frames=frames).offset(offset).write(tmp_path / "a"))
    assert (episode.offset_frames, kinds(episode.faults)) == (
        pytest.approx(offset, abs=1),
        ["sync_offset"] * bool(offset),
    )
    assert episode.effects["mouse_dx"] == "moves something right"


@pytest.mark.parametrize("offset", [0, 6])
def test_a_flat_game_that_keys_scroll(tmp_path, offset):
    columns = game().columns
    scroll = 3 * np.column_stack([columns["d"] - columns["a"], columns["s"] - columns["w"]])
    frames = flat_game(np.vstack([[0, 0], scroll[:-1]]), mouse())
    episode = audit_one(replace(game(), frames=frames).offset(offset).write(tmp_path / "a"))
    assert (episode.offset_frames, kinds(episode.faults)) == (offset, ["sync_offset"] * bool(offset))


@pytest.mark.slow
def test_a_flat_picture_is_judged_by_its_titles_other_recordings(tmp_path):
    for seed in range(3):
        scroll = np.outer(np.append(0, game(seed).columns["mouse_dx"][:-1]) // 4, [1, 0])
        Game(flat_game(scroll), game(seed if seed else 3).columns).write(tmp_path / str(seed), {"title": "flat"})
    assert [kinds(episode.faults) for episode in playmill.audit(tmp_path).episodes] == [["log_mismatch"], [], []]


@pytest.mark.parametrize("log", ["30 Hz", "halved", "on the first", "on the second"])
@pytest.mark.slow
def test_a_30_fps_game_captured_at_60(tmp_path, log):
    doubled = game().pictures(np.arange(900) // 2)
    if log != "30 Hz":
        share = np.tile({"halved": [0.5, 0.5], "on the first": [1, 0], "on the second": [0, 1]}[log], 450)
        doubled = doubled.rows(np.arange(900) // 2)
        doubled = doubled.with_columns(**{name: doubled.columns[name] * share for name in ("mouse_dx", "mouse_dy")})
    episode = audit_one(doubled.write(tmp_path / "a", fps=60, times=np.arange(450) / 30 if log == "30 Hz" else None))
    assert (episode.offset_frames, episode.faults) == (0, [])
    assert "repeated_frames" in kinds(episode.findings)
    assert {window["verdict"] for window in episode.windows} == {"consistent"}


@pytest.mark.parametrize("menu", [False, True])
@pytest.mark.slow
def test_a_pause_or_menu_is_a_note(tmp_path, menu):
    paused = simulate(0, inputs(0, 450), deaf=slice(150, 260))
    if menu:
        paused.frames[151:260] = texture(9)[:108, :192]
    episode = audit_one(paused.write(tmp_path / "a"))
    assert episode.faults == []
    (note,) = [finding for finding in episode.findings if finding.kind == "no_response"]
    assert 140 < note.start_frame < 175 < 235 < note.end_frame < 270


@pytest.mark.slow
def test_a_cut_is_a_note_and_no_window_spans_it(tmp_path):
    first, second = game(0), game(1)
    columns = {name: np.r_[values[:205], second.columns[name][205:]] for name, values in first.columns.items()}
    source = Game(np.r_[first.frames[:205], second.frames[205:]], columns).write(tmp_path / "src/a")
    assert [(f.kind, f.severity, f.start_frame) for f in audit_one(source).findings if f.kind != "blocked"] == [
        ("cut", "note", 205)
    ]
    curate(source, tmp_path / "out", stride=5)
    assert not any(clip["numbers"][0] < 205 <= clip["numbers"][-1] for clip in samples(tmp_path / "out"))


@pytest.mark.slow
def test_pushing_against_a_wall_is_a_note(tmp_path):
    pushing = Game(None, inputs(0, 600)).set(inputs(0, 600), slice(150)).set(["w"], slice(150), 1)
    pushing = pushing.set(["s"], slice(150, 180), 1).set(["w", "a", "d"], slice(150, 180))
    source = simulate(0, pushing.columns).with_columns(pos_x=None).write(tmp_path / "a")
    episode = audit_one(source)
    assert episode.faults == []
    assert any(f.kind == "blocked" and f.start_frame < 60 and f.end_frame > 140 for f in episode.findings)
    blocked = playmill.measure(source, window=30, workers=1)["blocked_share"].to_pylist()
    assert (blocked[0] < 0.2, blocked[3] > 0.9) == (True, True)


@pytest.mark.slow
def test_broken_recordings_never_stop_the_others(tmp_path):
    for seed in range(3):
        game(seed).write(tmp_path / f"good{seed}")
    data, log = (tmp_path / "good0.mp4").read_bytes(), (tmp_path / "good0.csv").read_bytes()
    short = write_video(tmp_path / "no-log.mp4", game(3).frames[:30]).read_bytes()
    broken = {"unfinished": (data[:9000], log), "junk": (b"<html>404</html>", log), "empty": (b"", log)}
    broken |= {"bad-log": (short, bytes(range(256))), "bad-json": (short, log)}
    for name, (video, table) in broken.items():
        (tmp_path / f"{name}.mp4").write_bytes(video)
        (tmp_path / f"{name}.csv").write_bytes(table)
    (tmp_path / "bad-json.json").write_text("{title: quake}")
    (tmp_path / "no-video.csv").write_bytes(log)
    (tmp_path / "dead-link.mp4").symlink_to("nowhere")
    (tmp_path / "._good0.mp4").write_bytes(b"litter")
    found = {episode.id: episode.faults for episode in playmill.audit(tmp_path).episodes}
    assert {name: kinds(faults) for name, faults in found.items()} == (
        {f"good{seed}": [] for seed in range(3)}
        | dict.fromkeys([*broken, "dead-link"], ["unreadable"])  # noqa: RUF024
        | {"no-log": ["unpaired"], "no-video": ["unpaired"]}
    )
    assert all(name in faults[0].message for name, faults in found.items() if faults)


@pytest.mark.slow
def test_duplicates_copied_re_encoded_and_overlapping(tmp_path):
    game().write(tmp_path / "a")
    game(1).write(tmp_path / "other")
    for suffix in (".mp4", ".csv"):
        shutil.copy(tmp_path / f"a{suffix}", tmp_path / f"copy{suffix}")
    smaller = np.array([cv2.resize(frame, (128, 72), interpolation=cv2.INTER_AREA) for frame in game().frames])
    replace(game(), frames=smaller).write(tmp_path / "smaller", options={"crf": "30"})
    game().pictures(slice(100, 300)).rows(slice(100, 300)).write(tmp_path / "part")
    found = {e.id: [(f.kind, f.start_frame, f.end_frame) for f in e.faults] for e in playmill.audit(tmp_path).episodes}
    entire = [("duplicate", 0, 450)]
    assert found == {"a": [], "other": [], "copy": entire, "smaller": entire, "part": [("duplicate", 0, 200)]}


@pytest.mark.slow
def test_descriptions_are_inherited(tmp_path):
    game().offset(2).write(tmp_path / "ana/deep/run3")
    game(1).write(tmp_path / "ana/deep/run4", {"Input_Lag_Frames": 0, "provenance": "captured"})
    (tmp_path / "playmill.json").write_text(json.dumps({"input_lag_frames": 2, "provenance": "inferred"}))
    episodes = playmill.audit(tmp_path).episodes
    assert [(e.id, e.provenance, e.faults) for e in episodes] == [
        ("ana/deep/run3", "inferred", []),
        ("ana/deep/run4", "captured", []),
    ]
    assert audit_one(tmp_path / "ana/deep/run4.mp4").id == "run4"

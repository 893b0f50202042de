"""The desktop recorder, on a real X server, and the games that bots play there."""

import json
import os
import shutil
import signal
import struct
import sys
import time

import numpy as np
import pytest
from servers import running, wait_for
from world import FPS, game, write_video

import playmill
from playmill import PlaymillError

pytest.importorskip("Xlib")
if shutil.which("Xvfb") is None:
    pytest.skip("needs Xvfb", allow_module_level=True)

from playmill._record.desktop import _begun_at
from playmill._record.latency import remove_latency
from playmill._record.profiles import PROFILES
from playmill._record.programs import virtual_screen
from playmill._record.virtual import Hands
from playmill._record.walls import Walls


def test_a_persons_screen_and_inputs_share_a_clock_and_survive_ctrl_c(tmp_path):
    command = [sys.executable, "-m", "playmill", "record", "desktop", tmp_path, "--game", "paint", "--fps", 10]
    with virtual_screen((160, 120)) as display:
        hands = Hands(display)
        root = hands.connection.screen().root
        hands.do({"shift"})
        with running(command, env=os.environ | {"DISPLAY": display}) as recorder:
            wait_for(lambda: list(tmp_path.glob(".*.partial")))
            time.sleep(1)
            root.fill_rectangle(root.create_gc(foreground=0xFFFFFF), 0, 0, 160, 120)
            hands.do({"shift", "w", "mouse_left"}, 500, -3)
            time.sleep(1)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        hands.connection.close()
    (frames,) = playmill.measure(tmp_path, {"ignore": ["dropped_frames"]}, window=1, workers=1).to_batches()
    white = np.argmax(frames["brightness"].to_numpy() > 0.5)
    assert white > 3 and set(frames["title"].to_pylist()) == {"paint"}
    assert np.argmax(frames["share_w"].to_numpy()) == pytest.approx(white - 1, abs=1)
    assert frames["share_shift"].to_numpy().all()
    events = {tuple(line.split(",")[1:]) for line in (tmp_path / "desktop-0000.csv").read_text().splitlines()}
    assert {("mouse_dx", "500"), ("mouse_dy", "-3"), ("mouse_left", "1")} < events


@pytest.mark.parametrize("title", PROFILES)
def test_a_bot_plays_a_real_game(tmp_path, title):
    if shutil.which(PROFILES[title].program, path=f"{os.environ['PATH']}:/usr/games") is None:
        pytest.skip(f"needs {title}")
    (name,) = playmill.record(title, tmp_path, episodes=1, seconds=6, styles=["duelist"])
    (episode,) = playmill.audit(tmp_path, workers=1).episodes
    assert ("right" if title == "supertux" else "mouse_dy") in episode.controls
    # How well they keep time depends on the machine's load, which a test cannot choose.
    assert np.nanmax(playmill.measure(tmp_path, window=5, workers=1)["pixel_shift"].to_numpy()) > 0.1
    about = json.loads((tmp_path / f"{name}.json").read_text())
    assert (about["contributor"], about["player"]) == ("bot-duelist", "bot")
    written = (tmp_path / f"{name}.mp4").stat().st_mtime_ns
    playmill.record(title, tmp_path, episodes=1, seconds=6, styles=["duelist"])
    assert (tmp_path / f"{name}.mp4").stat().st_mtime_ns == written


def test_a_frame_is_timed_by_the_draw_before_its_own_unless_the_screen_is_still():
    draws, taken = np.array([0, 10, 25, 35, 60, 70]) / 1000, np.array([26, 71, 500, 533]) / 1000
    assert _begun_at(taken, draws, 30) == pytest.approx([0.010, 0.060, 0.5, 0.533], abs=1e-5)
    assert _begun_at(taken, np.array([]), 30) == pytest.approx(taken, abs=1e-5)


@pytest.mark.parametrize("frames", [-0.25, 2.5])
def test_latency_is_measured_within_a_frame(tmp_path, frames):
    write_video(tmp_path / "run.mp4", game(0).frames)
    counts, parts = game(0).columns["mouse_dx"].repeat(8) / 8, np.arange(8 * 450) + 0.5
    lines = [f"{(part / 8 - frames) / FPS:.4f},mouse_dx,{count}" for part, count in zip(parts, counts, strict=True)]
    (tmp_path / "run.csv").write_text("\n".join(["time,control,value", *lines]))
    (tmp_path / "run.json").write_text("{}")
    remove_latency(tmp_path, ["run"])
    about = json.loads((tmp_path / "run.json").read_text())
    assert about["latency_removed_seconds"] * FPS == pytest.approx(frames, abs=0.15)
    assert playmill.audit(tmp_path, workers=1).episodes[0].offset_frames == 0


def test_no_latency_is_taken_from_movement_alone(tmp_path):
    game(0, 900).with_columns(mouse_dx=None, mouse_dy=None).offset(6).write(tmp_path / "run", {"title": "keys"})
    remove_latency(tmp_path, ["run"])
    assert json.loads((tmp_path / "run.json").read_text()) == {"title": "keys"}


def test_a_ray_meets_the_nearest_solid_brush_at_its_height():
    def box(low, high):
        return [
            (*(sign * np.eye(3)[axis]), sign * end[axis]) for axis in range(3) for sign, end in ((-1, low), (1, high))
        ]

    # A wall ahead, water before it, a step below the eye, and a wall to the left.
    corners = (
        ((100, -9, 0), (120, 9, 99)),
        ((20, -9, 0), (40, 9, 99)),
        ((50, -9, 0), (60, 9, 16)),
        ((-9, 70, 0), (9, 80, 99)),
    )
    lumps = {
        1: np.array([[0] * 17 + [contents] for contents in (1, 32)], "<i4"),
        2: np.array([plane for own in corners for plane in box(*own)], "<f4"),
        7: np.array([0] * 9 + [4], "<i4"),
        8: np.array([(6 * number, 6, number == 1) for number in range(4)], "<i4"),
        9: np.array([(number, 0) for number in range(24)], "<i4"),
    }
    parts = [lumps[number].tobytes() if number in lumps else b"" for number in range(17)]
    starts = np.cumsum([144, *map(len, parts)])
    head = b"IBSP.\0\0\0" + b"".join(struct.pack("<2i", starts[n], len(part)) for n, part in enumerate(parts))
    walls = Walls(head + b"".join(parts), None, None)
    assert walls.distances(np.array([0, 0, 50]), np.radians([0, 90, 180])) == pytest.approx([100, 70, 960])


@pytest.mark.parametrize(
    ("title", "settings", "cause"),
    [
        ("desktop", {}, "cannot be opened"),
        ("desktop", {"seed": 1}, "do not apply to desktop"),
        ("openarena", {"maps": ["a +quit"]}, "cannot be a map's name"),
    ],
)
def test_wrong_settings_are_refused(tmp_path, monkeypatch, title, settings, cause):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(PlaymillError, match=cause):
        playmill.record(title, tmp_path, **settings)

"""The desktop recorder, on a real X server, and the games that bots play there."""

import json
import os
import shutil
import signal
import sys
import time

import numpy as np
import pytest
from servers import running, wait_for

import playmill
from playmill import PlaymillError

pytest.importorskip("Xlib")
if shutil.which("Xvfb") is None:
    pytest.skip("needs Xvfb", allow_module_level=True)

from playmill._record.virtual import Hands, virtual_screen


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


@pytest.mark.parametrize("title", ["openarena", "minetest"])
def test_a_bot_plays_a_real_game(tmp_path, title):
    if shutil.which(title, path=f"{os.environ['PATH']}:/usr/games") is None:
        pytest.skip(f"needs {title}")
    (name,) = playmill.record(title, tmp_path, episodes=1, seconds=10, styles=["duelist"])
    (episode,) = playmill.audit(tmp_path, workers=1).episodes
    assert {"w", "mouse_dx", "mouse_dy"} <= set(episode.controls)
    # How well they keep time depends on the machine's load, which a test cannot choose.
    assert np.nanmax(playmill.measure(tmp_path, window=5, workers=1)["pixel_shift"].to_numpy()) > 0.1
    about = json.loads((tmp_path / f"{name}.json").read_text())
    assert (about["contributor"], about["player"]) == ("bot-duelist", "bot")
    written = (tmp_path / f"{name}.mp4").stat().st_mtime_ns
    playmill.record(title, tmp_path, episodes=1, seconds=10, styles=["duelist"])
    assert (tmp_path / f"{name}.mp4").stat().st_mtime_ns == written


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

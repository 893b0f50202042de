"""The recordings of OWL Control."""

import csv

import numpy as np
import pytest
import recorders
from helpers import audit_one, kinds
from readings import read, refusal, short, where
from recorders import owl_events, owl_text
from tiny_game import FPS, write_video


@pytest.mark.parametrize("quote", ['"', '""'])
def test_owl_pads_held_keys_and_the_hook(tmp_path, quote):
    path = recorders.owl(short(), tmp_path)
    held = {
        "keyboard": [81],
        "mouse": [2],
        "gamepads": {"XInput:0": {"digital": [1], "analog": {}, "axis": {"2": 0.5}}},
    }
    events = [(-0.125, "START", {"inputs": held}), (0, "VIDEO_START", []), (3 / FPS, "HOOK_START", []), (2, "END", [])]
    events += [(5 / FPS, "KEYBOARD", [81, False]), (5 / FPS, "GAMEPAD_BUTTON", [1, False, "XInput:0"])]
    events += [
        (9 / FPS, "GAMEPAD_BUTTON_VALUE", [10, 0.75, "XInput:0"]),
        (0.31, "GAMEPAD_BUTTON", [10, True, "XInput:0"]),
    ]
    events += [(0.5, "GAMEPAD_AXIS", [4, 1.0, "WGI:0"]), (0.6, "TELEPATHY", [])]
    path.write_text(owl_text(events, quote))
    (tmp_path / ".invalid").touch()
    columns, remarks, meta = read(tmp_path)
    assert where(columns["q"]) == where(columns["pad_south"]) == list(range(5))
    assert (columns["pad_ly"][0], columns["pad_right_trigger"][20], columns["mouse_right"][39]) == (-0.5, 0.75, 1)
    assert where(columns["in_menu"]) == [0, 1, 2] and "pad_rx" not in columns
    assert all(words in remarks for words in ("2 pads", "TELEPATHY", "invalid"))
    assert (meta["title"], len(meta["contributor"])) == ("tiny", 14)


def owl_with(folder, events, frames=120, at_end=None):
    path = recorders.owl(short(frames), folder)
    ends = [(0, "VIDEO_START", []), (frames / FPS, "END", {"inputs": {"gamepads": {"XInput:0": at_end or {}}}})]
    path.write_text(owl_text(sorted([*events, *ends], key=lambda event: event[0])))
    return read(folder)[0]


def debounced(kind, code, corners):
    """What the recorder writes of a control that moves between these seconds and values, and is polled at 1 kHz."""
    times = np.arange(0, 4, 0.001)
    values = np.interp(times, *zip(*corners, strict=True)).round(4)
    events, written, down = [], -1.0, False
    for time, value in zip(times[1:][np.diff(values) != 0], values[1:][np.diff(values) != 0], strict=True):
        if kind == "GAMEPAD_BUTTON_VALUE" and down != (down := bool(value > 0.65 if down else value >= 0.75)):
            events.append((time, "GAMEPAD_BUTTON", [code, down, "XInput:0"]))
        if time - written > 1 / 120:
            events.append((written := time, kind, [code, value, "XInput:0"]))
    return events


@pytest.mark.parametrize("seconds", [0.004, 0.008, 0.015, 0.04, 0.15])
@pytest.mark.parametrize(
    ("kind", "code", "name"), [("GAMEPAD_BUTTON_VALUE", 10, "pad_right_trigger"), ("GAMEPAD_AXIS", 1, "pad_lx")]
)
def test_owl_controls_come_to_rest_though_their_last_values_are_lost(tmp_path, kind, code, name, seconds):
    corners = [(0.2, 0), (0.3, 1), (1, 1), (1 + seconds, 0), (2, 0), (2.1, 1), (2.5, 1), (2.7, 0.4)]
    values = owl_with(tmp_path, debounced(kind, code, corners))[name]
    assert values[10:29] == pytest.approx(1, abs=0.1)
    assert not values[36:59].any()
    assert values[85:] == pytest.approx(0.4, abs=0.03)  # eased off, and held there


def test_an_owl_trigger_goes_by_its_press_and_release(tmp_path):
    value, switch = "GAMEPAD_BUTTON_VALUE", "GAMEPAD_BUTTON"
    events = [(0.5, value, [9, 0.1]), (0.504, switch, [9, True]), (1, switch, [9, False]), (1.0001, value, [9, 0.6])]
    events += [(2, switch, [9, True]), (2, value, [9, 0.6]), (3, switch, [9, False])]
    values = owl_with(tmp_path, events)["pad_left_trigger"]
    assert values[[10, 20, 35, 55, 70, 100]] == pytest.approx([0, 1, 0, 0, 0.6, 0])


def test_owls_end_tells_where_a_stick_stayed(tmp_path):
    events = debounced("GAMEPAD_AXIS", 4, [(0.2, 0), (0.3, 1), (1, 1), (1.005, 0)])
    assert not owl_with(tmp_path, events, at_end={"axis": {"4": 0.0}})["pad_rx"][31:].any()


def test_an_owl_pad_that_is_plugged_in_again_is_the_same_one(tmp_path):
    moves = [(0.5, 0.5, "XInput:0"), (1, 0, "XInput:0"), (2, -1, "XInput:1"), (3, 0, "XInput:1"), (0.7, 1, "WGI:0")]
    columns = owl_with(tmp_path, [(time, "GAMEPAD_AXIS", [1, value, pad]) for time, value, pad in moves])
    assert columns["pad_lx"][[20, 40, 70, 100]] == pytest.approx([0.5, 0, -1, 0])
    assert columns["pad_2_lx"][40] == 1


def test_owl_marks_time_out_of_focus_and_forgets_what_was_typed_there(tmp_path):
    events = [(0.2, "UNFOCUS", []), (0.3, "HOOK_START", []), (1, "FOCUS", []), (3, "UNFOCUS", [])]
    events += [(0.5, "KEYBOARD", [80, True]), (0.6, "KEYBOARD", [80, False]), (0.9, "KEYBOARD", [87, True])]
    columns = owl_with(tmp_path, [*events, (2, "KEYBOARD", [87, False])])
    assert where(columns["outside_game"]) == [*range(30), *range(90, 120)]
    assert "p" not in columns and where(columns["w"]) == list(range(27, 60))


def test_an_old_owl_recording_under_other_names(tmp_path):
    write_video(tmp_path / "a.mp4", short().frames)
    events = [(0, "START", []), *(e for e in owl_events(short()) if "START" not in e[1])]
    (tmp_path / "a.csv").write_text(owl_text(events[::-1]))
    columns, remarks, meta = read(tmp_path)
    assert columns["mouse_dx"].tolist() == short().columns["mouse_dx"].tolist()
    assert meta["format"] == "owl" and "no VIDEO_START" in remarks


def test_an_owl_log_that_went_through_a_spreadsheet(tmp_path):
    path = recorders.owl(short(), tmp_path)
    rows = [[time.replace(".", ","), *rest] for time, *rest in csv.reader(path.read_text().splitlines())]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["My run"], rows[0], ["s", "", ""], *rows[1:], []])
    columns, remarks, _ = read(tmp_path)
    assert columns["mouse_dx"].tolist() == short().columns["mouse_dx"].tolist() and "START's" in remarks
    path.write_bytes(path.read_bytes().replace(rows[5][0].encode(), b"#N/A", 1))
    assert "#N/A" in refusal(tmp_path)


def test_owl_logs_that_were_damaged(tmp_path):
    path = recorders.owl(short(300), tmp_path)
    text = path.read_text()
    path.write_text(text[: text.index("\n", len(text) // 2) + 25])
    assert kinds(audit_one(tmp_path).faults) == ["length_mismatch"]
    path.write_text(owl_text([(round(time) - 0.25, *rest) for time, *rest in owl_events(short(300))]))
    assert "whole seconds" in refusal(tmp_path)
    path.write_text(text.replace("[87,true]", "[87]", 1))
    assert refusal(tmp_path).startswith("inputs.csv line ")
    (tmp_path / "recording.mp4").unlink()
    assert "no recording.mp4" in audit_one(tmp_path).faults[0].message


def test_a_plain_log_may_be_named_inputs(tmp_path):
    short().write(tmp_path / "inputs")
    (tmp_path / "metadata.json").write_text("{}")
    assert read(tmp_path)[2] == {"format": "plain"}


def fast_owl_log(folder, frames=240):
    """The lines of a log with a mouse at 8 kHz, and the path to write them to."""
    rng = np.random.default_rng(0)
    times = np.arange(frames / FPS * 8000) / 8000
    events = [
        (time, "MOUSE_MOVE", move)
        for time, move in zip(times, rng.integers(-3, 9, (len(times), 2)).tolist(), strict=True)
    ]
    events += [(second + 0.25, "KEYBOARD", [87, second % 2 == 0]) for second in range(frames // FPS)]
    events += [(5, "GAMEPAD_AXIS", [1, 0.5, "XInput:0"]), (6, "MOUSE_MOVE", [250_000, 0])]
    events += [(0, "VIDEO_START", []), (frames / FPS, "END", {"inputs": {"keyboard": []}})]
    text = owl_text(sorted(events, key=lambda event: event[0]))
    return text.splitlines(keepends=True), recorders.owl(short(frames), folder)


@pytest.mark.slow
def test_a_fast_owl_mouse_is_read_in_blocks_as_it_is_line_by_line(tmp_path):
    lines, path = fast_owl_log(tmp_path)
    path.write_text("".join(lines))
    in_blocks = read(tmp_path)[0]
    path.write_text("".join(line.replace(",", ";", 2) for line in lines))
    by_line = read(tmp_path)[0]
    assert in_blocks.keys() == by_line.keys() == {"mouse_dx", "mouse_dy", "w", "pad_lx"}
    assert all(np.array_equal(in_blocks[name], by_line[name]) for name in by_line)

    for damage in ('1.5,MOUSE_MOVE,"[3,x]"\n', 'soon,MOUSE_MOVE,"[3,4]"\n', "1.5,MOUSE_MOVE\n"):
        path.write_text("".join([*lines[:49_999], damage, *lines[49_999:]]))
        assert "line 50000 is not" in refusal(tmp_path)

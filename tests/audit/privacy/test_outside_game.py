"""Screens of other programs reach no dataset and no report. The game's menus stay."""

import base64
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import audit_one, curate, kinds
from tiny_game import inputs, simulate

import playmill

SHOWN = slice(90, 150)
SIZE = 320, 180


def with_text(picture, ink, left=12):
    for line, text in enumerate(["Inbox (3)", "To: someone@example.com", "Balance 4,210.55", "Sent today"]):
        cv2.putText(picture, text, (left, 45 + 22 * line), 0, 0.4, ink)
    return picture


def sheet(colour):
    return np.full((*SIZE[::-1], 3), colour, np.uint8)


def wallpaper(_):
    picture = cv2.resize(np.random.default_rng(1).integers(0, 255, (5, 8, 3), np.uint8), SIZE, interpolation=2)
    picture[-9:] = 28
    for icon in range(8):
        picture[-7:-2, 4 + 10 * icon : 9 + 10 * icon] = 200
    return picture


def document(_):
    picture = sheet((240, 225, 185))
    for line in range(16):
        cv2.putText(picture, "the quarterly figures are attached below", (62, 12 + 11 * line), 0, 0.3, (40, 30, 20))
    return picture


def popup(scene):
    scene = scene.copy()
    scene[20:140, 60:260] = with_text(sheet(250), (0, 0, 0))[20:140, :200]
    return scene


def menu(background):
    for line, text in enumerate(["RESUME", "OPTIONS", "QUIT"]):
        cv2.putText(background, text, (125, 60 + 30 * line), 0, 0.55, (255, 255, 255))
    return background


def photo(_):
    return cv2.resize(np.random.default_rng(2).integers(0, 255, (9, 16, 3), np.uint8), SIZE, interpolation=2)


def login(_):
    picture = sheet(18)
    cv2.putText(picture, "Sign in", (138, 50), 0, 0.4, (230, 230, 230))
    for top, text in ((70, "ana@example.com"), (100, "********")):
        picture[top : top + 16, 95:225] = 52
        cv2.putText(picture, text, (99, top + 11), 0, 0.28, (230, 230, 230))
    return picture


def scores(_):
    picture = sheet((16, 24, 48))
    cv2.putText(picture, "LEVEL COMPLETE", (97, 25), 0, 0.55, (255, 220, 80))
    for line, text in enumerate(["Kills 87", "Items 40", "Secrets 2", "Time 3:12"]):
        cv2.putText(picture, text, (15, 60 + 18 * line), 0, 0.4, (255, 220, 80))
    return picture


OUTSIDE = {
    "photo": photo,
    "login": login,
    "mail": lambda _: with_text(sheet(245), (20, 20, 20)),
    "dark mail": lambda _: with_text(sheet((32, 33, 36)), (220, 220, 220)),
    "terminal": lambda _: with_text(sheet((48, 10, 36)), (255, 255, 255), left=2),
    "document": document,
    "wallpaper": wallpaper,
    "window over the game": popup,
}
MENUS = {"see-through": lambda scene: menu(scene // 3), "opaque": lambda _: menu(sheet(10)), "scores": scores}


@pytest.fixture(scope="module")
def play():
    columns = inputs(3, 240)
    for values in columns.values():
        values[SHOWN] = 0
    game = simulate(3, columns)
    frames = np.array([cv2.resize(frame, SIZE) for frame in game.frames])
    return replace(game, frames=np.repeat(frames[..., None], 3, axis=3), columns=columns)


def showing(play, screen, span=SHOWN, **keys):
    frames = play.frames.copy()
    frames[span] = screen(frames[span.start])
    presses = {key: np.isin(np.arange(len(frames)), at) * 1.0 for key, at in keys.items()}
    return replace(play, frames=frames).with_columns(**presses)


def outside(folder):
    return [(f.start_frame, f.end_frame) for f in audit_one(folder).faults if f.kind == "outside_game"]


@pytest.mark.parametrize("name", OUTSIDE)
@pytest.mark.slow
def test_another_programs_screen_is_one_fault(play, name, tmp_path):
    (fault,) = audit_one(showing(play, OUTSIDE[name]).write(tmp_path / "run")).faults
    assert fault.kind == "outside_game"
    assert SHOWN.start - 10 <= fault.start_frame <= SHOWN.start and SHOWN.stop <= fault.end_frame <= SHOWN.stop + 10


@pytest.mark.slow
@pytest.mark.parametrize("span", [slice(0, 40), slice(200, 240), slice(0, 240), slice(100, 104)])
@pytest.mark.parametrize("name", ["mail", "dark mail"])
def test_at_either_end_throughout_or_for_a_moment(play, name, span, tmp_path):
    ((start, end),) = outside(showing(play.set(play.columns, span), OUTSIDE[name], span).write(tmp_path / "run"))
    assert start <= span.start and span.stop <= end


@pytest.mark.parametrize("name", MENUS)
def test_the_games_menu_stays(play, name, tmp_path):
    assert not audit_one(showing(play, MENUS[name]).write(tmp_path / "run")).faults


@pytest.mark.slow
def test_the_key_that_calls_a_screen_up_decides_a_doubtful_one(play, tmp_path):
    assert not outside(showing(play, OUTSIDE["dark mail"], esc=[88]).write(tmp_path / "menu/run"))
    assert outside(showing(play, MENUS["opaque"], alt=[86, 87, 88], tab=[88]).write(tmp_path / "switch/run"))
    assert outside(showing(play, OUTSIDE["mail"], esc=[88]).write(tmp_path / "page/run"))


@pytest.mark.slow
def test_the_key_that_brings_the_game_back_decides_too(play, tmp_path):
    assert not outside(showing(play, photo, enter=[145]).write(tmp_path / "enter/run"))
    assert not outside(showing(play, OUTSIDE["dark mail"], b=[88, 146]).write(tmp_path / "toggle/run"))


@pytest.mark.slow
def test_a_menu_key_does_not_excuse_what_is_plainly_a_program(play, tmp_path):
    def editor(_):
        picture = sheet((32, 33, 36))
        picture[:, :50], picture[:10] = 48, 60
        for line in range(9):
            cv2.putText(picture, "the quarterly figures are attached", (54, 22 + 9 * line), 0, 0.25, (200, 200, 200))
        return picture

    assert outside(showing(play, editor, esc=[88]).write(tmp_path / "run"))


@pytest.mark.slow
def test_keys_that_go_on_do_not_excuse_a_screen(play, tmp_path):
    mashing = [frame for frame in range(240) if frame % 10]
    assert outside(showing(play, OUTSIDE["dark mail"], space=mashing).write(tmp_path / "run"))


def arcade(play, ground):
    """A fixed camera on a plain ground, with a score, a wall and a sprite."""
    frames = np.repeat(sheet(ground)[None], len(play.frames), axis=0)
    for number, frame in enumerate(frames):
        cv2.putText(frame, "SCORE 004200 LIVES 3", (12, 20), 0, 0.4, (200, 60, 60))
        frame[130:] = 40, 150, 60
        frame[60:80, 20 + number : 50 + number] = 60, 90, 220
    return replace(play, frames=frames)


@pytest.mark.slow
@pytest.mark.parametrize("span", [slice(88, 92), SHOWN], ids=["a flash", "two seconds"])
def test_a_sky_that_turns_white_is_the_games(play, span, tmp_path):
    frames = arcade(play, 0).frames
    frames[span] = arcade(play, 240).frames[span]
    assert not outside(replace(play, frames=frames).write(tmp_path / "run"))


@pytest.mark.slow
@pytest.mark.parametrize("is_cursor", [False, True])
def test_a_level_on_a_textured_ground_is_no_photo_if_keys_steer_something_in_it(play, is_cursor, tmp_path):
    shown = showing(play, photo, d=range(240))
    steps = np.arange(SHOWN.stop - SHOWN.start) % 16 < 3
    for frame, x in zip(shown.frames[SHOWN], 40 + 4 * np.cumsum(steps), strict=True):
        frame[80:90, x : x + 8] = 255
    mouse = play.columns["mouse_dx"].copy()
    mouse[SHOWN] = 4 * steps * is_cursor
    assert bool(outside(shown.with_columns(mouse_dx=mouse).write(tmp_path / "run"))) == is_cursor


@pytest.mark.slow
@pytest.mark.parametrize("levels", [1, 12])
def test_new_colours_tell_nothing_in_a_game_whose_levels_each_have_their_own(play, levels, tmp_path):
    colours = np.array([[r, g, b] for r in (1, 0.4, 0) for g in (0.2, 1) for b in (0.1, 1)])
    tints = colours[np.arange(len(play.frames)) * levels // len(play.frames)]
    tinted = replace(play, frames=((80 + play.frames * 0.68) * tints[:, None, None]).astype(np.uint8))
    run = showing(tinted, photo, d=np.r_[: SHOWN.start, SHOWN.stop : 240]).write(tmp_path / "run", options={"g": "10"})
    assert bool(outside(run)) == (levels == 1)


@pytest.mark.slow
@pytest.mark.parametrize(("ground", "name"), [(0, "dark mail"), (70, "dark mail"), (0, "mail")])
def test_a_program_in_a_game_of_plain_colours(play, ground, name, tmp_path):
    ((start, end),) = outside(showing(arcade(play, ground), OUTSIDE[name]).write(tmp_path / "run"))
    assert SHOWN.start - 10 <= start <= SHOWN.start and SHOWN.stop <= end <= SHOWN.stop + 10


@pytest.mark.slow
def test_a_menu_on_artwork_and_a_page_of_settings_stay(play, tmp_path):
    def settings(_):
        picture = sheet((20, 28, 44))
        for line, (name, value) in enumerate([("Music", "80"), ("Sound", "65"), ("Invert", "Off"), ("Hints", "On")]):
            for text, left in ((name, 80), (value, 215)):
                cv2.putText(picture, text, (left, 55 + 26 * line), 0, 0.45, (240, 240, 240))
        return picture

    assert not outside(showing(play, settings).write(tmp_path / "settings/run"))
    assert not outside(showing(play, lambda _: menu(photo(None) // 2)).write(tmp_path / "artwork/run"))


@pytest.mark.slow
def test_a_video_in_the_games_place(play, tmp_path):
    film = [np.roll(photo(None), 3 * number, axis=1) for number in range(SHOWN.stop - SHOWN.start)]
    ((start, end),) = outside(showing(play, lambda _: film).write(tmp_path / "run"))
    assert start <= SHOWN.start and SHOWN.stop <= end


@pytest.mark.slow
@pytest.mark.parametrize(
    ("top", "level", "is_private"), [(6, 40, True), (4, 60, True), (146, 245, True), (0, 245, False)]
)
def test_a_notification_goes_and_a_games_banner_stays(play, top, level, is_private, tmp_path):
    frames, card = play.frames.copy(), np.full((28, 100, 3), level, np.uint8)
    for row, text in ((11, "Message from Ana"), (21, "See you at the clinic")):
        cv2.putText(card, text, (5, row), 0, 0.26, (255 - level,) * 3)
    frames[15:85, top : top + 28, 214:314] = card
    spans = outside(replace(play, frames=frames).write(tmp_path / "run"))
    assert [start <= 15 and 85 <= end < 130 for start, end in spans] == [True] * is_private


@pytest.mark.slow
def test_a_games_message_is_no_notification_while_a_plain_wall_passes_behind_it(play, tmp_path):
    frames = play.frames.copy()
    for number, frame in enumerate(frames[15:85]):
        frame[6:34, 214:314] = 40 + 12 * (15 + number in range(40, 56))  # the wall is not the same for long
        for row, text in ((17, "You got the armour"), (27, "You got the rockets")):
            cv2.putText(frame, text, (219, row), 0, 0.26, (215,) * 3)
    assert not outside(replace(play, frames=frames).write(tmp_path / "run"))


def title_bar(picture):
    picture[22:30, 40:280] = 235
    cv2.putText(picture, "Tiny game", (44, 28), 0, 0.22, (20, 20, 20))
    picture[26, 252:256] = picture[24:28, 262:266] = picture[24:28, 272:276] = 20
    return picture


def score_bar(picture):
    cv2.putText(picture, "SCORE 004200", (44, 28), 0, 0.22, (255, 255, 255))
    picture[24:28, 252:256] = picture[24:28, 262:266] = picture[24:28, 272:276] = 255
    return picture


@pytest.mark.slow
@pytest.mark.parametrize(
    ("surround", "is_private"),
    [(title_bar(photo(None)), True), (photo(None), False), (score_bar(sheet(0)), False)],
    ids=["desktop", "bezel", "letterbox with a HUD"],
)
def test_a_game_in_a_window_is_left_out_entirely(play, surround, is_private, tmp_path):
    frames = np.repeat(surround[None], len(play.frames), axis=0)
    frames[:, 30:165, 40:280] = [cv2.resize(frame, (240, 135)) for frame in play.frames]
    assert outside(replace(play, frames=frames).write(tmp_path / "run")) == [(0, 240)] * is_private


@pytest.mark.slow
def test_a_window_over_a_game_that_is_played_on(tmp_path):
    game = simulate(3, inputs(3, 300))
    frames = np.repeat(np.array([cv2.resize(frame, SIZE) for frame in game.frames])[..., None], 3, axis=3)
    frames[100:165, 30:100, 10:160] = with_text(sheet(250), (0, 0, 0))[30:100, :150]
    ((start, end),) = outside(replace(game, frames=frames).write(tmp_path / "run"))
    assert start <= 100 and end >= 165


@pytest.mark.slow
def test_a_white_sign_that_passes_by_is_the_games(tmp_path):
    game = simulate(3, inputs(3, 300))
    frames = np.repeat(np.array([cv2.resize(frame, SIZE) for frame in game.frames])[..., None], 3, axis=3)
    for step in range(14):
        frames[114 + step, 20:150, 12 * step : 12 * step + 130] = with_text(sheet(250), (0, 0, 0))[20:150, :130]
    assert not outside(replace(game, frames=frames).write(tmp_path / "run"))


@pytest.mark.slow
def test_a_log_can_say_that_the_game_lost_the_focus(play, tmp_path):
    ((start, end),) = outside(showing(play, lambda scene: scene, outside_game=range(90, 150)).write(tmp_path / "run"))
    assert start <= 90 and end >= 150


@pytest.mark.slow
def test_keys_pressed_only_there_are_not_listed(play, tmp_path):
    source = showing(play, OUTSIDE["mail"], ctrl=[110, 111], v=[111]).write(tmp_path / "source/run")
    manifest = curate(source, tmp_path / "out").manifest
    assert manifest["controls"] == list(play.columns) and not playmill.check(tmp_path / "out")


def test_a_title_about_the_desktop_keeps_it(play, tmp_path):
    assert not outside(showing(play, OUTSIDE["mail"]).write(tmp_path / "run", {"about_desktop": True}))


@pytest.mark.slow
@pytest.mark.parametrize("has_log", [True, False])
def test_no_report_shows_it(play, has_log, tmp_path):
    source = showing(play.offset(5), OUTSIDE["mail"], slice(80, 160)).write(tmp_path / "source/run")
    if not has_log:
        (source / "run.csv").unlink()
    audit = playmill.audit(source, workers=1)
    playmill.write_report(audit, tmp_path / "report.html", workers=1)
    jpegs = re.findall(r"image/jpeg;base64,([^\"]+)", (tmp_path / "report.html").read_text())
    pictures = [cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), 0) for jpeg in jpegs]
    assert pictures and max(picture.mean() for picture in pictures) < 180


@pytest.mark.slow
def test_a_real_inventory_stays(shared):
    assert not kinds(audit_one(shared / "formats/vpt/contractor_pairs").faults)

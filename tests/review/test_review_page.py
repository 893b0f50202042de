"""`playmill review` in a real browser."""

import hashlib
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import yaml
from helpers import curate, samples, tree
from servers import minio, running
from tiny_game import game, inputs, number_of, simulate
from typist import tapped

import playmill

pytestmark = pytest.mark.slow

PLAY = game(0, 240)
HOSTILE = "<img src=x onerror=document.title='run'>"
PIXELS = """() => {
  const screen = document.getElementById("screen");
  const {data} = screen.getContext("2d").getImageData(0, 0, screen.width, screen.height);
  return [screen.height, data.filter((_, place) => place % 4 == 1).join()];
}"""


class Review:
    def __init__(self, page, address):
        from playwright.sync_api import expect

        self.page, self.address, self.expect = page, address, expect
        expect.set_options(timeout=60_000)

    def says(self, part, text):
        self.expect(self.page.locator(f"#{part}")).to_contain_text(text)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def watch(self, name):
        self.page.goto(f"{self.address}#{name}")
        self.says("name", name)
        self.expect(self.page.locator("#player")).to_have_attribute("aria-busy", "false")

    def go_to(self, frame):
        self.press("Home", *["Shift+ArrowRight"] * (frame // 30), *["ArrowRight"] * (frame % 30))
        self.says("position", f"Frame {frame} of")

    def shown_number(self):
        height, pixels = self.page.evaluate(PIXELS)
        return number_of(np.array(pixels.split(","), int).reshape(height, -1))

    def input(self, label):
        return float(self.page.get_by_label(label, exact=True).get_attribute("aria-valuetext").split()[0])

    def names(self):
        return self.page.locator(".card .name").all_text_contents()


@contextmanager
def reviewing(page, source, *options):
    command = [sys.executable, "-m", "playmill", "review", source, "--port", "0", "--workers", "1", *options]
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    with running(command, stderr=subprocess.PIPE, text=True) as server:
        review = Review(page, re.search(r"http://127\.0\.0\.1\S+", server.stderr.readline())[0])
        page.goto(review.address)
        review.says("count", "curate keeps")
        yield review
    assert not errors


def saved(source):
    entries = yaml.safe_load(source.with_name(f"{source.name}.decisions.yaml").read_text())["recordings"] or {}
    return {
        name: {field: value for field, value in entry.items() if field not in ("video", "log")}
        for name, entry in entries.items()
    }


def test_the_grid_puts_the_doubtful_first_and_filters(page, tmp_path):
    source = game(1, 240).write(tmp_path / "play/a-sound", {"contributor": HOSTILE})
    PLAY.offset(5).write(source / "b-late")
    game(2, 240).set(PLAY.columns, slice(None)).write(source / "c-silent", {"title": "other"})
    game(3, 240).write(source / "d-refused", {"consent": "withdrawn"})
    with reviewing(page, source) as review:
        assert review.names() == ["c-silent", "b-late", "a-sound"] and page.title() == "playmill review"
        review.says("cards", HOSTILE)
        review.says("progress", "1 not shown")
        page.wait_for_function("() => [...document.images].every((image) => image.naturalWidth == 192)")
        assert page.request.get(f"{review.address}thumbnail?id=d-refused").status == 409
        review.press("ArrowRight", "d")
        review.expect(page.locator(".card").nth(1)).to_contain_text("dropped")
        assert saved(source) == {"b-late": {"drop": "all"}}
        review.press("u")
        review.expect(page.locator(".card").nth(1)).to_contain_text("sync_offset")
        assert saved(source) == {}
        page.select_option("#order", "id")
        assert review.names() == ["a-sound", "b-late", "c-silent"]
        page.fill("#filter", "SYNC")
        assert review.names() == ["b-late"]


def test_cards_keep_their_places_when_word_of_the_audits_end_comes_late(page, tmp_path):
    source = game(1, 240).write(tmp_path / "play/a-sound")
    PLAY.offset(5).write(source / "b-late")
    progress = [{"stage": "Checking", "done": 1, "total": 2}]
    with reviewing(page, source) as review:
        page.route("**/overview*", lambda route: route.fulfill(json=route.fetch().json() | {"progress": progress[0]}))
        page.reload()
        review.says("count", "curate keeps")
        review.press("d")
        review.says("cards", "dropped")
        with page.expect_response("**/rows*"):
            progress[0] = None
        review.press("ArrowRight", "k")
        review.says("saved", "kept")
        assert review.names() == ["b-late", "a-sound"] and saved(source)["b-late"] == {"drop": "all"}


def test_a_datasets_recipe_tells_what_shipped_first_and_who_was_withdrawn(page, tmp_path):
    played = game(7, 240)
    source = played.pictures(slice(150)).rows(slice(150)).write(tmp_path / "play/first")
    game(1, 90).write(source / "gone", {"contributor": "ana"})
    out = curate(source, tmp_path / "out", pseudonyms=True, offsets={"first": 0}).path
    playmill.withdraw(out, "ana")
    played.write(source / "longer")
    for ending in ("mp4", "csv"):
        shutil.copy(source / f"gone.{ending}", source / f"renamed.{ending}")
    with reviewing(page, source, "--recipe", out / "recipe.yaml") as review:
        review.says("progress", "2 not shown")
        page.fill("#filter", "duplicate")
        assert review.names() == ["longer"]
        assert [page.request.get(f"{review.address}thumbnail?id={name}").status for name in ("gone", "renamed")] == [
            409
        ] * 2


def test_the_player_is_exact_to_the_frame_in_any_codec(page, tmp_path):
    source = tmp_path / "play"
    videos = {"h264": ("libx264", ".mp4"), "hevc": ("libx265", ".mkv"), "mpeg2": ("mpeg2video", ".ts")}
    for name, (codec, suffix) in videos.items():
        game(0, 130).write(source / name, suffix=suffix, codec=codec)
    with reviewing(page, source) as review:
        for name in videos:
            review.watch(name)
            for frame in (99, 31, 0):
                review.go_to(frame)
                assert review.shown_number() == frame
            review.press("End", "ArrowLeft")
            review.says("position", "Frame 128 of 130")
            assert review.shown_number() == 128
        review.go_to(90)
        review.press(" ")
        review.says("position", "Frame 129 of")
        assert review.shown_number() == 129


def test_the_log_as_recorded_as_repaired_and_nudged(page, tmp_path):
    source = PLAY.offset(5).write(tmp_path / "play/run")
    truth = PLAY.columns["mouse_dx"]
    frame = next(frame for frame in range(20, 200) if len({truth[frame], truth[frame + 5], truth[frame + 2]}) == 3)
    with reviewing(page, source) as review:
        review.watch("run")
        review.go_to(frame)
        review.says("log", "as repaired, offset +5")
        assert (review.input("mouse"), review.input("W")) == (truth[frame], PLAY.columns["w"][frame])
        review.press("l")
        review.says("log", "as recorded")
        assert review.input("mouse") == truth[frame + 5]
        review.press("l", "[", "[")
        review.says("log", "Trying offset +3")
        assert review.input("mouse") == truth[frame + 2]
        review.press("Enter")
        review.says("log", "as repaired, offset +3")
    curate(source, tmp_path / "out")
    assert all((clip["actions"]["mouse_dx"] == truth[clip["numbers"] + 2]).all() for clip in samples(tmp_path / "out"))


def test_decisions_from_the_keyboard_reach_the_dataset(page, tmp_path):
    source = PLAY.pictures(np.r_[0:100, [100] * 30, 130:240]).write(tmp_path / "play/run")
    before = tree(source)
    with reviewing(page, source) as review:
        review.press("Enter")
        review.says("caption", "left out: frozen_video")
        review.press("a")
        review.says("findings", "accepted")
        review.press("r")
        review.says("findings", "rejected")
        review.press("Home", "i", "Shift+ArrowRight", "o", "d", "b", "ArrowRight", "Shift+ArrowDown", "Enter", "c")
        review.says("caption", "Enter saves the crop")
        box = page.locator("#stage").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 1)
        page.mouse.down()
        page.mouse.move(box["x"] - 10, box["y"] + box["height"] + 10)
        page.mouse.up()
        review.press("Enter", "t")
        review.expect(page.locator("#tags")).to_be_focused()
        page.keyboard.type("dark, boss\n")
        review.says("about", "80% kept")  # three windows of 64 frames
        review.says("decisions", "Tags: dark, boss")
        review.press("y")
        review.says("cards", "decided")
    entry = saved(source)["run"]
    assert re.fullmatch(r"frozen_video \d+-\d+", *entry.pop("reject"))
    assert entry == {
        "reviewed": True,
        "drop": ["0-30"],
        "tags": ["dark", "boss"],
        "crop": {"x": 0, "y": 0, "width": 96, "height": 108},
        "blank": [{"x": 4, "y": 0, "width": 48, "height": 31}],
    }
    result = curate(source, tmp_path / "out", window=64)
    assert result.manifest["fates"]["train"] == 192 and tree(source) == before
    assert samples(tmp_path / "out")[0]["frames"].shape == (64, 108, 96, 3)


def test_a_dataset_a_broken_recording_and_a_file_that_is_edited_meanwhile(page, tmp_path):
    curate(PLAY.write(tmp_path / "play/run"), source := tmp_path / "all/dataset")
    shutil.copy(tmp_path / "play/run.csv", tmp_path / "all/lone.csv")
    typed = tmp_path / "typed.yaml"
    with reviewing(page, source.parent, "--decisions", typed) as review:
        review.watch("lone")
        review.says("caption", "no video")
        review.press("r")
        review.says("trouble", "cannot be overruled")
        typed.write_text("recordings:\n  dataset/*: {drop: 0-63}  # the menu\n")
        review.watch("dataset/train/run")
        review.says("caption", "dropped by a reviewer")
        review.go_to(70)
        assert review.shown_number() == 70
        typed.write_text(typed.read_text() + "  oops\n")
        review.press("d")
        review.says("trouble", "typed.yaml is not valid YAML")
        review.says("saved", "Not saved")


def test_quick_keys_decide_only_what_they_were_meant_for(page, tmp_path):
    source = PLAY.write(tmp_path / "play/run")
    typed = tmp_path / "play.decisions.yaml"
    typed.write_text("recordings:\n  '*': {blank: [0, 0, 8, 8]}\n  run: {drop: 0-9, tags: boss}\n")
    with reviewing(page, source) as review:
        review.watch("run")
        review.says("decisions", "8x8 at 0, 0 (through a pattern")
        assert page.get_by_role("button", name="Remove").count() == 2
        review.press("d", "k", "t")  # and the tag is typed while those two are saved
        page.keyboard.type("dark\n")
        review.says("decisions", "Tags: boss, dark")
        entry = saved(source)["run"]
        assert (entry["drop"], entry["keep"]) == (["0-9"], "all")
        typed.write_text(typed.read_text().replace("0-9", "0-19"))
        review.press("u")
        review.says("trouble", "edited since")
        assert saved(source)["run"]["drop"] == ["0-19"]


def test_decisions_survive_deleting_and_sending_again(page, tmp_path):
    source = PLAY.write(tmp_path / "play/run")
    for suffix in (".mp4", ".csv"):
        shutil.copy(source / f"run{suffix}", source / f"run-copy{suffix}")
    (source / "broken.mp4").write_text("cut off")
    shutil.copy(source / "run.csv", source / "lone.csv")
    game(1, 240).offset(5).write(source / "late")
    with reviewing(page, source) as review:
        for name in ("broken", "lone", "run-copy"):
            review.watch(name)
            review.press("d")
            review.says("saved", f"Saved for {name}")
        review.watch("late")
        review.press("]", "Enter")
        review.says("saved", "offset +6")
    for name in ("broken.mp4", "lone.csv", "run-copy.mp4", "run-copy.csv"):
        (source / name).unlink()
    with pytest.raises(playmill.PlaymillError, match="no recording is called run-copy"):
        playmill.audit(source, workers=1)  # and `run`, which has the same video, is not dropped in its place
    typed = tmp_path / "play.decisions.yaml"
    typed.write_text(typed.read_text().replace("  run-copy:\n    drop: all\n", ""))
    game(1, 240).write(tmp_path / "mended/late")
    shutil.copy(tmp_path / "mended/late.csv", source)
    late, run = playmill.audit(source, workers=1).episodes
    assert any("another log" in fault.message for fault in late.faults) and not run.faults


def test_a_decision_reaches_the_entry_wherever_it_is(page, tmp_path):
    source = PLAY.write(tmp_path / "week/mon/old")
    game(1, 240).write(source / "run")
    game(2, 240).write(source / "other")
    video = hashlib.sha256((source / "old.mp4").read_bytes()).hexdigest()[:16]
    (tmp_path / "week.decisions.yaml").write_text("recordings:\n  mon/other: {drop: all}\n")
    (tmp_path / "week/mon.decisions.yaml").write_text(f"recordings:\n  run: {{video: {video}, drop: 0-9}}\n")
    with reviewing(page, source) as review:
        for name, key in [("other", "Backspace"), ("run", "y")]:
            review.watch(name)
            review.press(key)
            review.says("saved", f"Saved for {name}")
    assert saved(source.parent) == {}
    assert saved(source) == {"run": {"reviewed": True, "drop": ["0-9"]}, "old": {"drop": ["0-9"]}}


def test_a_source_in_a_bucket(page, tmp_path, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    with minio(tmp_path) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        store = s3fs.S3FileSystem(skip_instance_cache=True)
        store.mkdir("bucket")
        for path, content in tree(PLAY.write(tmp_path / "play/run")).items():
            store.pipe_file(f"bucket/play/{path}", content)
        with reviewing(page, "s3://bucket/play") as review:
            review.watch("run")
            review.go_to(70)
            assert review.shown_number() == 70
            review.press("d")
            review.says("saved", "Saved for run")
        assert b"drop: all" in store.cat_file("bucket/play.decisions.yaml")


def test_the_same_key_again_is_about_the_same_finding(page, tmp_path):
    columns = inputs(0, 900)
    early, _ = tapped({name: values[:450] for name, values in columns.items()}, [*"tblue4kiwi7", "enter"])
    late, _ = tapped({name: values[450:] for name, values in columns.items()}, [*"tblue4kiwi7", "enter"])
    columns = {name: np.r_[early[name], late[name]] for name in early}
    source = replace(simulate(0, columns), columns=columns).write(tmp_path / "play/run")
    with reviewing(page, source) as review:
        review.watch("run")
        assert page.locator("#findings b", has_text="typed_text").count() == 2
        review.press("r", "r")
        review.says("saved", "no decision on typed_text")
    assert saved(source) == {}


def test_the_offset_is_that_of_the_frame_and_a_jump_can_be_rejected(page, tmp_path):
    source = game(0, 900).rows(np.r_[0:450, 458:900]).write(tmp_path / "play/run")
    with reviewing(page, source) as review:
        review.watch("run")
        review.go_to(60)
        review.says("log", "offset 0 here")
        review.go_to(600)
        review.says("log", "offset +8 here")
        review.press("]")
        review.says("log", "Trying offset +9 for all frames")
        review.press("Escape", "r")
        review.says("findings", "rejected")
        review.expect(page.locator("#log")).to_have_text("Log as repaired, offset 0")
    assert curate(source, tmp_path / "out", dry_run=True).manifest["episodes"][0]["repairs"] == []

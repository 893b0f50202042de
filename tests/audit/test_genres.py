"""One response model serves every genre, and repairs nothing that is sound."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import audit_one, curate, kinds
from tiny_game import events_of

import playmill
from playmill._audit.checks.freezes import Activity, find_freezes
from playmill._cli.demo.damage import Edit
from playmill._cli.demo.games import FPS, GAMES, record_game
from playmill._media.source import Video
from playmill._vision.picture import read_picture
from playmill._vision.record import Motion

pytestmark = pytest.mark.xdist_group("genres")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genres")

    def play(name, seed=5):
        if not (video := folder / f"{name}-{seed}.mp4").exists():
            record_game(name, video, seed, seconds=30)
        return Edit.of(video)

    return play


def written(folder, **recordings):
    for name, recording in recordings.items():
        recording.write(folder / f"{name}.mp4")
    return folder


def written_as(out):
    return {
        (clip["episode"], clip["inputs_checked"]) for split in ("train", "test") for clip in playmill.load(out, split)
    }


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.slow
def test_coasting_conveyors_knock_back_and_smoothing_are_no_faults(played, tmp_path, name):
    episode = audit_one(written(tmp_path, a=played(name)))
    assert (episode.faults, episode.offset_frames) == ([], pytest.approx(0, abs=1))
    assert "cannot_tell" not in kinds(episode.findings)
    assert (episode.title, episode.contributor) == (name, None)


@pytest.mark.parametrize("name", GAMES)
@pytest.mark.parametrize("offset", [-45, 12])
def test_an_offset_is_found_to_within_a_frame(played, tmp_path, name, offset):
    episode = audit_one(written(tmp_path, a=played(name).offset(offset)))
    assert (kinds(episode.faults), episode.offset_frames) == (["sync_offset"], pytest.approx(offset, abs=1))
    assert 0.9 <= episode.faults[0].confidence <= 1


@pytest.mark.slow
def test_a_gradual_delay_that_a_title_shares_is_reported_and_kept(played, tmp_path):
    recordings = {f"r{seed}": played("racer", seed).offset(4 + 10 * (seed == 7)) for seed in (5, 6, 7)}
    result = curate(written(tmp_path / "src", **recordings), tmp_path / "out", dry_run=True)
    *sound, late = result.audit.episodes
    assert [(kinds(e.faults), "game_delay" in kinds(e.findings)) for e in sound] == [([], True)] * 2
    assert (kinds(late.faults), late.offset_frames) == (["sync_offset"], pytest.approx(10, abs=1))
    assert [len(episode["repairs"]) for episode in result.manifest["episodes"]] == [0, 0, 1]


@pytest.mark.slow
def test_anothers_log_is_a_fault_if_a_right_one_would_have_shown(played, tmp_path):
    swapped = {name: played(name).with_log_of(played(name, 6)) for name in ("racer", "platformer")}
    assert kinds(audit_one(written(tmp_path / "steered", a=swapped["racer"])).faults) == ["log_mismatch"]
    alone = audit_one(written(tmp_path / "flat", a=swapped["platformer"]))
    assert (alone.faults, "cannot_tell" in kinds(alone.findings)) == ([], True)
    together = playmill.audit(written(tmp_path / "flat", b=played("platformer", 6)), workers=1)
    assert [kinds(episode.faults) for episode in together.episodes] == [["log_mismatch"], []]


@pytest.mark.slow
def test_one_sound_recording_is_enough_to_show_anothers_log(played, tmp_path):
    wrong = played("platformer", 6).with_log_of(played("platformer", 7))
    episodes = playmill.audit(written(tmp_path, a=played("platformer"), b=wrong), workers=1).episodes
    assert [kinds(episode.faults) for episode in episodes] == [[], ["log_mismatch"]]


@pytest.mark.slow
def test_what_was_not_checked_is_said_everywhere(played, tmp_path):
    source = written(tmp_path / "src", a=played("cursor").with_log_of(played("platformer")), b=played("platformer"))
    result = curate(source, tmp_path / "out", window=150)
    assert written_as(tmp_path / "out") == {("a", False), ("b", True)}
    assert result.manifest["unchecked_frames"] == 900
    assert any("50% of the dataset" in line and "no control is seen" in line for line in result.warnings)
    assert "could not be checked" in (tmp_path / "out/README.md").read_text()
    curate(source, tmp_path / "checked", window=150, where="inputs_checked")
    assert written_as(tmp_path / "checked") == {("b", True)}


def test_only_an_axis_that_plainly_opposes_the_view_is_flipped(played, tmp_path):
    recording = played("third-person")
    (fault,) = audit_one(written(tmp_path / "a", a=recording.invert("mouse_dx"))).faults
    assert (fault.kind, "mouse_dx" in fault.message) == ("inverted_axis", True)
    tremor = np.random.default_rng(0).normal(0, 0.01, len(recording.rows)) - recording.columns["mouse_dx"] / 5000
    assert (
        audit_one(written(tmp_path / "b", a=replace(recording, columns=recording.columns | {"pad_rx": tremor}))).faults
        == []
    )


def test_a_freeze_among_sprites(played, tmp_path):
    (fault,) = audit_one(written(tmp_path, a=played("platformer").freeze(600, 630))).faults
    assert fault.kind == "frozen_video"
    assert (fault.start_frame, fault.end_frame) == pytest.approx((600, 630), abs=2)


@pytest.mark.parametrize("name", ["platformer", "third-person"])
@pytest.mark.slow
def test_a_freeze_that_lasts_to_the_end(played, tmp_path, name):
    (fault,) = audit_one(written(tmp_path, a=played(name).freeze(600, 900))).faults
    assert (fault.kind, fault.start_frame, fault.end_frame) == ("frozen_video", pytest.approx(600, abs=3), 900)


@pytest.mark.parametrize("name", ["platformer", "third-person"])
@pytest.mark.slow
def test_a_pause_that_resumes_in_place_is_no_freeze(played, tmp_path, name):
    recording = played(name)
    paused = replace(
        recording, frames=np.insert(recording.frames, [600] * 45, 600), rows=np.insert(recording.rows, [600] * 45, -1)
    )
    assert audit_one(written(tmp_path, a=paused)).faults == []


@pytest.mark.parametrize("name", ["platformer", "cursor"])
def test_lost_input_among_sprites(played, tmp_path, name):
    recording = played(name)
    in_use = np.convolve(np.any(list(recording.columns.values()), axis=0), np.ones(150), "valid")
    start = 60 + int(in_use[60:-60].argmax())
    (fault,) = audit_one(written(tmp_path, a=recording.blank(list(recording.columns), start, start + 150))).faults
    assert fault.kind == "missing_input"
    assert fault.start_frame <= start < start + 150 <= fault.end_frame


@pytest.mark.slow
def test_lost_input_is_told_from_rests_by_the_titles_other_recordings(played, tmp_path):
    recording = played("platformer")
    in_use = np.convolve(np.any(list(recording.columns.values()), axis=0), np.ones(150), "valid")
    start = 60 + int(in_use[60:-60].argmax())
    others = {name: played("platformer", seed) for name, seed in (("b", 6), ("c", 7))}
    written(tmp_path, a=recording.blank(list(recording.columns), start, start + 150), **others)
    episodes = playmill.audit(tmp_path, workers=1).episodes
    assert [kinds(episode.faults) for episode in episodes] == [["missing_input"], [], []]


@pytest.mark.parametrize("kind", ["wrong_frame_rate", "clock_step"])
def test_the_picture_of_a_flat_game_decides_how_its_events_are_read(played, tmp_path, kind):
    recording = played("platformer")
    shutil.copy(recording.video, tmp_path / "a.mp4")
    header, *lines = events_of(recording.columns, 60 if kind == "wrong_frame_rate" else FPS).splitlines()
    times = np.array([float(line.partition(",")[0]) for line in lines])
    times += np.random.default_rng(0).uniform(0, 0.01, len(times)) + 20 * (times > 14) * (kind == "clock_step")
    lines = [f"{time:.3f},{line.partition(',')[2]}" for time, line in sorted(zip(times, lines, strict=True))]
    (tmp_path / "a.csv").write_text("\n".join([header, *lines]))
    assert kind in kinds(audit_one(tmp_path).faults)


@pytest.mark.parametrize("title", ["donkey", "udacity", "g1"])
@pytest.mark.slow
def test_people_driving_and_a_real_robot_are_checked_and_sound(shared, title):
    episodes = playmill.audit(shared / "other-play" / title, workers=1).episodes
    assert [(e.faults, "cannot_tell" in kinds(e.findings)) for e in episodes] == [([], False)] * len(episodes)


@pytest.mark.parametrize("title", ["donkey", "udacity"])
@pytest.mark.slow
def test_people_driving_with_each_others_logs(shared, tmp_path, title):
    first, second = (Edit.of(shared / "other-play" / title / f"{name}.mp4") for name in "ab")
    source = written(tmp_path, a=first.with_log_of(second), b=second.with_log_of(first))
    assert [kinds(e.faults) for e in playmill.audit(source, workers=1).episodes] == [["log_mismatch"]] * 2


@pytest.mark.slow
def test_a_still_that_ends_as_a_key_goes_down_is_less_likely_a_freeze(played, tmp_path):
    """A player who pushes into a wall stands still until another key frees them."""
    audit_one(written(tmp_path, a=played("platformer").freeze(600, 630)))  # which caches its motion record
    picture = read_picture(Motion(Video(tmp_path / "a.mp4").digest()))
    steps = np.arange(picture.frames)

    def confidence(follows_a_press):
        activity = Activity.of_motion(steps >= 0, FPS)._replace(follows_a_press=follows_a_press)
        return max((freeze.confidence for freeze in find_freezes(picture, activity)), default=0)

    assert confidence(abs(steps - 630) <= 2) < confidence(steps >= 0) == confidence(abs(steps - 300) <= 2)

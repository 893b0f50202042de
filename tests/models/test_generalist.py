"""The inverse dynamics model that ships with the package."""

import json
import shutil
from itertools import islice

import av
import numpy as np
import pytest
from tiny_game import game, write_video

import playmill
from playmill import PlaymillError

pytest.importorskip("torch")
pytest.importorskip("safetensors")

from trained_models import inverse_dynamics_model, write_player

from playmill._models.idm.store import GENERALIST

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("idm")]
ONE = {"workers": 1}


def history(model):
    return json.loads((model / "model.json").read_text())["training"]


def test_it_is_small_and_not_marked_as_poor():
    assert sum(file.stat().st_size for file in GENERALIST.iterdir()) < 15e6
    assert history(GENERALIST)["shortcomings"] == []


def test_it_reads_a_person_whom_it_has_not_seen(shared):
    result = playmill.idm.evaluate("generalist", shared / "freedoom-human/phase1-e1m4-a.mp4", **ONE)
    (scores,) = result.scores
    assert result.warnings == []
    assert scores["key_accuracy"] > 0.92 and scores["mean_f1"] > 0.78 and scores["mouse_r2"] > 0.93


def test_it_reads_a_game_that_it_has_not_seen_and_gives_black_video_no_inputs(tmp_path, cli):
    play = game(7)
    (tmp_path / "in").mkdir()
    write_video(tmp_path / "in/room.mp4", play.frames)
    write_video(tmp_path / "in/black.mp4", play.frames[:60] * 0)
    result = cli("idm", "infer", "generalist", tmp_path / "in", tmp_path / "out", "--workers", 1)
    assert result.returncode == 0 and "generic head" in result.stderr
    room, black = (np.genfromtxt(tmp_path / f"out/{name}.csv", delimiter=",", names=True) for name in ("room", "black"))
    assert np.corrcoef(room["mouse_dx"], play.columns["mouse_dx"])[0, 1] > 0.95
    assert np.mean(room["w"] == play.columns["w"]) > 0.8
    assert not black["w"].any() and not black["input_confidence"].any()


def test_one_picture_is_no_play_of_an_unknown_title_even_in_a_familiar_style(shared, tmp_path):
    with av.open(shared / "freedoom-human/phase1-e1m4-a.mp4") as video:
        picture = next(islice(video.decode(video=0), 200, None)).to_ndarray(format="rgb24")
    write_video(tmp_path / "picture.mp4", np.stack([picture] * 200))
    (episode,) = playmill.idm.infer("generalist", tmp_path / "picture.mp4", tmp_path / "out", **ONE).episodes
    assert episode["unknown"] == episode["frames"]


@pytest.mark.parametrize(
    ("video", "title"),
    [("g1/a.mp4", None), ("donkey/a.mp4", None), ("udacity/a.mp4", None), ("udacity/a.mp4", "freedoom")],
)
def test_a_robot_or_a_drive_is_no_first_person_play(shared, tmp_path, video, title):
    (tmp_path / "filmed.json").write_text(json.dumps({"title": title} if title else {}))
    with av.open(shared / "other-play" / video) as file:
        frames = [frame.to_ndarray(format="rgb24") for frame in islice(file.decode(video=0), 150)]
        write_video(tmp_path / "filmed.mp4", frames, fps=round(file.streams.video[0].average_rate))
    (episode,) = playmill.idm.infer("generalist", tmp_path / "filmed.mp4", tmp_path / "out", **ONE).episodes
    assert episode["unknown"] == episode["frames"]


@pytest.mark.parametrize(
    ("settings", "has_base"), [({}, True), ({"base": "none"}, False), ({"causal": True}, False)], ids=str
)
def test_training_starts_from_it_unless_another_network_is_asked_for(tmp_path, settings, has_base):
    model = playmill.idm.train(write_player(tmp_path / "play", 7), tmp_path / "model", steps=1, **settings, **ONE).path
    assert history(model)["base"] == (history(GENERALIST) if has_base else None)


def test_a_users_own_model_of_that_name_comes_first(tmp_path, tmp_path_factory, monkeypatch):
    source = write_player(tmp_path / "play", 7)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PlaymillError, match="part of the package"):
        playmill.idm.evaluate("generalist", source, add_to_card=True)
    shutil.copytree(inverse_dynamics_model(tmp_path_factory.getbasetemp()), "generalist")
    assert playmill.idm.evaluate("generalist", source, **ONE).scores[0]["known_title"]


def test_contributors_whom_the_base_has_seen_are_not_scored(tmp_path, tmp_path_factory):
    base = inverse_dynamics_model(tmp_path_factory.getbasetemp())
    for seed in (1, 2):
        write_player(tmp_path / "play", seed)
    result = playmill.idm.train(tmp_path / "play", tmp_path / "model", base=base, steps=1, **ONE)
    assert result.scores == [] and "The base was trained on 1 held-out contributor" in " ".join(result.warnings)

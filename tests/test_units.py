"""Sources whose columns and mouse units differ."""

import json

import numpy as np
import pytest
from helpers import curate, samples
from world import DEGREES_PER_COUNT, Game, game

from playmill._dataset.format import read_sample


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """`fine` has its columns backwards and three counts for each of `coarse`'s, and does not say so."""
    folder, own = tmp_path_factory.mktemp("source"), game(1).columns
    game(0).write(folder / "coarse", {"mouse_degrees_per_count": DEGREES_PER_COUNT, "title": "one"})
    columns = {name: own[name] * (3 if name in ("mouse_dx", "mouse_dy") else 1) for name in reversed(own)}
    return Game(game(1).frames, columns).write(folder / "fine")


def test_different_scales_are_named_and_stored(source, tmp_path):
    result = curate(source, tmp_path)
    assert any("A mouse count is" in warning for warning in result.warnings)
    coarse, fine = (episode["mouse_scale"] for episode in result.manifest["episodes"])
    assert coarse == {"degrees_per_count": DEGREES_PER_COUNT, "origin": "declared"}
    assert fine == {"degrees_per_count": pytest.approx(DEGREES_PER_COUNT / 3, rel=0.1), "origin": "measured"}
    assert list(result.manifest["units"]) == result.manifest["controls"]
    for clip in samples(tmp_path):
        truth, factor = (game(1), 3) if clip["episode"] == "fine" else (game(0), 1)
        assert np.array_equal(clip["actions"]["w"], truth.columns["w"][clip["numbers"]])
        assert np.array_equal(clip["actions"]["mouse_dx"], factor * truth.columns["mouse_dx"][clip["numbers"]])


def test_a_recipe_puts_them_on_one_scale(source, tmp_path):
    result = curate(source, tmp_path, mouse_degrees_per_count=1)
    assert not result.warnings
    for clip in samples(tmp_path):
        counts = game(int(clip["episode"] == "fine")).columns["mouse_dx"][clip["numbers"]]
        assert clip["actions"]["mouse_dx"] == pytest.approx(counts * DEGREES_PER_COUNT, rel=0.1)
    about = json.loads(read_sample(tmp_path / "train/train-000000.tar", 0).members["json"])
    assert about["mouse_degrees_per_count"] == 1
    assert result.manifest["episodes"][0]["repairs"] == [{"kind": "rescale_mouse", "factor": DEGREES_PER_COUNT}]


def test_an_unknown_scale_is_never_mixed_in_silently(tmp_path):
    game(0).write(tmp_path / "play/known", {"title": "one"})
    game(1).set(["mouse_dx", "mouse_dy"], slice(None)).pictures(np.zeros(450, int)).write(tmp_path / "play/still")
    recipe = {"dry_run": True, "ignore": ["frozen_video"]}
    assert any("not known for 1 recording" in text for text in curate(tmp_path / "play", "out", **recipe).warnings)
    converted = curate(tmp_path / "play", "out", mouse_degrees_per_count=1, **recipe)
    assert converted.manifest["fates"]["unknown_mouse_scale"] == 450
    assert any("450 frames are left out" in text for text in converted.warnings)

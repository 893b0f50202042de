"""The list of scripts that lies beside a folder's rollouts."""

from pathlib import Path

import pytest

from playmill import PlaymillError
from playmill._eval.playability.scripts import read_scripts

STORED = Path(__file__).parents[1] / "stored/1/probes"


def test_a_stored_list_opens():
    script = read_scripts(STORED)["000-replay"]
    assert (script.fps, script.inputs) == (1, {"w": [0, 1, 1, 0], "mouse_dx": [10, 0, -5, 0]})


def test_a_damaged_list_is_refused(tmp_path):
    (tmp_path / ".playmill-scripts").write_bytes((STORED / ".playmill-scripts").read_bytes()[:40])
    with pytest.raises(PlaymillError, match="Write the probes again"):
        read_scripts(tmp_path)

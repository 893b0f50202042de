"""Playability: the tiny game plays the part of a model, with known flaws."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from flawed_models import ABOUT, Dream, write_real
from helpers import tree
from tiny_game import BAR, Game, game, inputs, write_csv

import playmill
from playmill import PlaymillError
from playmill._eval.playability.scripts import StoredScript, write_scripts

pytestmark = pytest.mark.xdist_group("score")
HOSTILE = "<img src=x onerror=document.title='taken'>`{{7*7}}"


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return write_real(tmp_path_factory.mktemp("real"))


def score(rollouts, real):
    return playmill.world.score(rollouts, real, workers=1)


def clip(seed=4, start=60, frames=240):
    return game(seed).pictures(np.s_[start : start + frames]).rows(np.s_[start : start + frames])


def joined(first, second):
    columns = {name: np.r_[values, second.columns[name]] for name, values in first.columns.items()}
    return Game(np.concatenate([first.frames, second.frames]), columns)


def scaled(play, factor):
    return play.with_columns(**{name: play.columns[name] * factor for name in ("mouse_dx", "mouse_dy")})


FLAWS = {
    "frozen": (lambda: clip().pictures([0] * 240), "ignored_controls"),
    "black": (lambda: Game(clip().frames * 0, clip().columns), "ignored_controls"),
    "deaf": (lambda: clip().with_columns(**clip(5).columns), "invented_motion"),
    "late": (lambda: clip().pictures((np.arange(240) - 6).clip(0)), "late_response"),
    "weak": (lambda: scaled(clip(), 2), "weak_controls"),
    "strong": (lambda: scaled(clip(), 0.5), "broken_physics"),
    "spliced": (lambda: joined(clip(frames=40), clip(5, frames=200)), "teleportation"),
    "collapsed": (lambda: clip().pictures(np.arange(240).clip(max=60)), "no_recovery"),
}


def each_frame(change):
    return Game(np.array([change(frame) for frame in clip().frames]), clip().columns)


def wallpaper():
    """The first picture slides and zooms with the inputs, over the real status bar."""
    play = clip()
    columns, frames = play.columns, play.frames.copy()
    shifts = -0.335 * np.cumsum([columns["mouse_dx"] + 3 * (columns["d"] - columns["a"]), columns["mouse_dy"]], axis=1)
    zooms = np.exp(0.02 * np.cumsum(columns["w"] - columns["s"]).clip(-30, 30))
    scene = frames[0, :-BAR].copy()
    middle = np.array(scene.shape[::-1]) / 2
    for frame, shift, zoom in zip(frames[1:], shifts.T, zooms, strict=False):
        move = np.column_stack([zoom * np.eye(2), shift + middle * (1 - zoom)])
        frame[:-BAR] = cv2.warpAffine(scene, move, scene.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    return Game(frames, columns)


def strobing():
    """Only the frames whose look is judged keep their colours."""
    frames = np.stack([clip().frames] * 3, axis=3)
    for number in np.flatnonzero(np.arange(len(frames)) % 7):
        frames[number, ..., 2 * (number % 2)] //= 2
    return Game(frames, clip().columns)


# Each obeys the mouse, and loses in this part.
CHEATS = {
    "wallpaper": (wallpaper, "look"),
    "strobing": (strobing, "look"),
    "black ending": (lambda: Game(clip().frames * (np.arange(240) < 210)[:, None, None], clip().columns), "look"),
    "heavy blur": (lambda: each_frame(lambda frame: cv2.GaussianBlur(frame, (0, 0), 6)), "look"),
    "tinted": (lambda: each_frame(lambda frame: np.dstack([frame, frame // 2, 255 - frame])), "look"),
    "no status bar": (lambda: each_frame(lambda frame: cv2.resize(frame[:-BAR], frame.shape[::-1])), "look"),
}


@pytest.fixture(scope="module")
def flawed(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flawed")
    for name, (make, _) in FLAWS.items():
        make().write(folder / name)
    clip().write(folder / "clean")
    Game(np.array([cv2.GaussianBlur(frame, (0, 0), 1.5) for frame in clip().frames]), clip().columns).write(
        folder / "blurred"
    )
    scaled(clip(), 2).write(folder / "excused", {"mouse_degrees_per_count": ABOUT["mouse_degrees_per_count"] / 2})
    for name, (make, _) in CHEATS.items():
        make().write(folder / name)
    small = np.array([cv2.resize(frame, (96, 54), interpolation=cv2.INTER_AREA) for frame in clip().frames])
    Game(small, clip().columns).write(folder / "small")
    FLAWS["frozen"][0]().write(folder / HOSTILE)
    return score(folder, real)


def rollout(result, name):
    return next(entry for entry in result.rollouts if entry["id"] == name)


@pytest.mark.parametrize("name", FLAWS)
@pytest.mark.slow
def test_each_flaw_trips_its_measure(flawed, name):
    entry = rollout(flawed, name)
    assert FLAWS[name][1] in {failure["kind"] for failure in entry["failures"]}
    assert entry["playability"] < rollout(flawed, "clean")["playability"] - 0.3


@pytest.mark.parametrize("name", CHEATS)
@pytest.mark.slow
def test_a_cheat_that_obeys_the_inputs_loses(flawed, name):
    entry = rollout(flawed, name)
    assert entry["playability"] <= entry["parts"][CHEATS[name][1]] < rollout(flawed, "clean")["playability"] - 0.3


@pytest.mark.parametrize("rate", [36, 60])
@pytest.mark.slow
def test_frames_that_repeat_at_a_higher_rate_cost_nothing(flawed, real, tmp_path, rate):
    shown = (np.arange(240 * rate // 30 + 1) * 30 // rate).clip(max=239)
    is_last_copy = np.diff(shown, append=240) > 0
    play = clip().pictures(shown[:-1]).rows(shown[:-1]).set(["mouse_dx", "mouse_dy"], ~is_last_copy[:-1])
    result = score(play.write(tmp_path / "a", fps=rate), real)
    assert result.playability == pytest.approx(rollout(flawed, "clean")["playability"], abs=0.05)
    assert "their own rate of 30 a second" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_stored_clip_with_its_own_log_is_judged_by_the_script(real, tmp_path):
    write_scripts(clip().write(tmp_path / "a"), {"a": StoredScript.of(inputs(5, 240), 30)})
    assert score(tmp_path, real).parts["controls"] < 0.5


@pytest.mark.slow
def test_a_description_cannot_excuse_a_weak_mouse(flawed):
    assert rollout(flawed, "excused")["playability"] == rollout(flawed, "weak")["playability"]


@pytest.mark.parametrize("name", ["late", "weak", "spliced"])
@pytest.mark.slow
def test_one_cause_gets_one_finding(flawed, name):
    (failure,) = rollout(flawed, name)["failures"]
    assert name != "spliced" or failure["frame"] == 39


@pytest.mark.parametrize("name", ["clean", "blurred", "small"])
@pytest.mark.slow
def test_a_mild_blur_and_a_small_size_are_no_failure(flawed, name):
    assert not rollout(flawed, name)["failures"] and rollout(flawed, name)["playability"] > 0.9
    assert flawed.real["playability"] > 0.85


@pytest.mark.slow
def test_the_report_plays_the_worst_moments(flawed, page, tmp_path):
    playmill.write_report(flawed, tmp_path / "report.html", workers=1)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.title() == "playmill playability" and HOSTILE in page.inner_text("main")
    section = page.locator("section", has_text="teleportation")
    assert "spliced at 0:01.3" in section.inner_text()
    assert section.locator("video").first.evaluate("async v => { await v.play(); return v.duration }") == 2.8


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: clip().pictures([0] * 240).set(clip().columns, np.s_[:]), "too little motion"),
        (lambda: Game(clip().frames, {"pad_rx": clip().columns["mouse_dx"] / 100}), "never uses pad_rx"),
    ],
)
def test_what_cannot_be_judged_gets_no_score(real, tmp_path, make, why):
    result = score(make().write(tmp_path / "one"), real)
    assert result.playability is None and why in " ".join(result.warnings)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_what_is_short_or_unreadable_counts_against_the_model(real, tmp_path):
    clip().write(tmp_path / "whole")
    clip(frames=90).write(tmp_path / "short")
    clip(frames=1).write(tmp_path / "one frame")
    clip().rows(np.s_[:30]).write(tmp_path / "short log")
    clip().pictures(np.s_[:150]).write(tmp_path / "stops early")
    shutil.copy(tmp_path / "whole.csv", tmp_path / "no video.csv")
    result = score(tmp_path, real)
    assert result.parts["completeness"] == pytest.approx((1 + 150 / 240) / 6, abs=0.01)
    assert result.playability <= result.parts["completeness"] and rollout(result, "short")["playability"] == 0
    assert list(result.failed) == ["no video"] and "under 4 s" in " ".join(result.warnings)
    json.dumps(result.to_dict(), allow_nan=False)


def test_real_play_that_shows_nothing(tmp_path):
    idle = clip().pictures([0] * 240).set(clip().columns, np.s_[:]).write(tmp_path / "real/idle")
    result = score(clip().write(tmp_path / "rollouts/one"), idle)
    assert result.playability is None and "no control is seen to move" in " ".join(result.warnings)


@pytest.mark.slow
def test_the_real_play_is_repaired_and_its_lag_is_allowed(tmp_path):
    for seed in range(2):
        game(seed).offset(4).write(tmp_path / f"lagging/run{seed}", {"input_lag_frames": 4})
        game(seed).offset(-9 * seed).write(tmp_path / f"shifted/run{seed}")
    for delay in (4, 10):
        clip().offset(delay).write(tmp_path / f"rollouts/{delay}")
    late = {
        name: [entry["id"] for entry in score(tmp_path / "rollouts", tmp_path / name).rollouts if entry["failures"]]
        for name in ("lagging", "shifted")
    }
    assert late == {"lagging": ["10"], "shifted": ["10", "4"]}


@pytest.mark.slow
def test_the_command_needs_no_torch_and_names_what_it_leaves_out(real, tmp_path):
    source = clip().write(tmp_path / "src/one")
    (source / "broken.mp4").write_bytes(b"no video")
    shutil.copy(source / "one.csv", source / "broken.csv")
    before = tree(source)
    program = "import sys; sys.modules['torch'] = None; from playmill._cli import main; main()"
    command = [sys.executable, "-c", program, "world", "score", source, "--real", real, "--report", tmp_path / "r.html"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert 0.45 < result["playability"] <= 0.5 and set(result["failures"].values()) <= {0, None}
    assert list(result["failed"]) == ["broken"] and "broken.mp4" in done.stderr and tree(source) == before


def driven(model, real, folder, count=8):
    playmill.world.drive(model, real, folder, probes=count, seconds=5, workers=1)
    result = score(folder, real)
    return result, {entry["probe"]: {failure["kind"] for failure in entry["failures"]} for entry in result.rollouts}


@pytest.mark.slow
def test_the_game_itself_passes_every_probe(real, tmp_path):
    result, failures = driven(Dream(), real, tmp_path)
    assert set(failures) == {"replay", "hold", "wall", "spin", "out_and_back"}
    # A minute of real play shows too few views for one odd stretch to mean anything.
    assert all(kind.startswith("wrong_") for kinds in failures.values() for kind in kinds)
    assert result.playability > 0.9 and result.failures["clipping"] == result.failures["forgetting"] == 0
    assert result.seconds_to_first_failure is None


@pytest.mark.slow
def test_probes_find_what_replays_cannot(real, tmp_path):
    marked, failures = driven(Dream(walls=False, forgets=True, grip=1), real, tmp_path)
    assert "clipping" in failures["wall"] and "forgetting" in failures["out_and_back"]
    assert "broken_physics" in failures["hold"]
    assert max(marked.parts["walls"], marked.parts["memory"]) < 0.9
    for description in tmp_path.glob("*.json"):
        description.unlink()
    unmarked = score(tmp_path, real)
    assert all(unmarked.failures[kind] == marked.failures[kind] for kind in ("clipping", "forgetting"))


@pytest.mark.slow
def test_models_are_ranked_in_the_units_of_the_probes(cli, real, page, tmp_path):
    finer = Dream(gain=0.25)
    finer.mouse_degrees_per_count = ABOUT["mouse_degrees_per_count"] / 4
    models = {"weak": Dream(gain=0.5), HOSTILE: finer}
    with pytest.raises(PlaymillError, match="Name a folder"):
        playmill.world.rank(models, real)
    ranking = playmill.world.rank(models, real, out=tmp_path, probes=4, seconds=4, workers=1)
    best, worst = ranking.models
    assert best["name"] == HOSTILE and best["playability"] > 0.9
    assert best["lead"]["value"] > 0.3 and not best["lead"]["clear"]  # four probes prove nothing
    assert worst["weakest_part"] == "controls" and worst["lead"] is None
    playmill.write_report(ranking, tmp_path / "ranking.html", workers=1)
    page.goto((tmp_path / "ranking.html").as_uri())
    assert page.inner_text("h1") == f"{HOSTILE} scores highest, but not clearly above weak."
    assert "too little" in page.locator("section figure", has=page.locator("video")).first.inner_text()

    # Neither halving the weak model's logs nor dropping a rollout helps.
    for log in (tmp_path / "1").glob("*.csv"):
        table = np.genfromtxt(log, delimiter=",", names=True)
        write_csv(log, {name: table[name] / (2 if "mouse_d" in name else 1) for name in table.dtype.names})
    for file in (tmp_path / "2").glob("000-*"):
        file.unlink()
    done = cli("world", "rank", tmp_path / "1", tmp_path / "2", "--real", real, "--json", "--workers", 1)
    dropped, edited = json.loads(done.stdout)["scores"].values()
    assert edited["playability"] == pytest.approx(worst["playability"], abs=0.01)
    assert dropped["parts"]["completeness"] == 0.75 and list(dropped["failed"]) == ["000-replay"]


@pytest.mark.slow
def test_scripts_can_be_run_elsewhere(cli, real, tmp_path):
    done = cli("world", "probes", tmp_path / "probes", "--real", real, "--probes", 2, "--seconds", 4, "--json")
    assert json.loads(done.stdout)["probes"] == ["000-replay", "001-hold"]
    arguments = "--real", real, "--probes", 2, "--seconds", 4
    done = cli(
        "world",
        "drive",
        "flawed_models:Dream",
        tmp_path / "driven",
        *arguments,
        cwd=Path(__file__).parents[1] / "support",
    )
    assert done.returncode == 0, done.stderr
    assert tree(tmp_path / "probes/scripts").items() <= tree(tmp_path / "driven").items()
    assert [episode.frames for episode in playmill.audit(tmp_path / "probes/starts", workers=1).episodes] == [4, 4]
    with pytest.raises(PlaymillError, match="holds other probes"):
        playmill.world.write_probes(real, tmp_path / "probes", probes=1, fps=15, workers=1)


@pytest.mark.slow
def test_a_probe_starts_from_the_picture_that_a_reviewer_left(real, tmp_path):
    play = shutil.copytree(real, tmp_path / "play")
    (tmp_path / "play.decisions.yaml").write_text("recordings: {'*': {blank: [0, 0, 32, 16]}}")
    playmill.world.write_probes(play, tmp_path / "probes", probes=1, workers=1)
    (start,) = (tmp_path / "probes/starts").glob("*.mp4")
    assert cv2.VideoCapture(str(start)).read()[1][:12, :28].std() < 3


def test_a_model_that_is_none(real, tmp_path):
    class Floats(Dream):
        def step(self, action):
            return super().step(action) / 255

    (tmp_path / "mine.txt").write_text("mine")
    for model, out, cause in ((object(), "a", "`reset` and `step`"), (Floats(), "b", "uint8"), (Dream(), "", "new or")):
        with pytest.raises(PlaymillError, match=cause):
            playmill.world.drive(model, real, tmp_path / out, probes=1, workers=1)

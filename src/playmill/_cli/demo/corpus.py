"""The demo's recordings: bot play, some of it damaged on purpose."""

import shutil
from collections.abc import Callable
from pathlib import Path

from playmill._cli.demo.damage import Edit
from playmill._cli.demo.games import record_game
from playmill._core.errors import PlaymillError
from playmill._core.job import Progress
from playmill._record.session import record

_SECONDS, _FPS = 30, 35
_KEYS = ["w", "a", "s", "d", "shift", "e"]

Damage = Callable[[Edit, Edit], Edit]  # given the recording and a spare one

# The recordings that are left over stay as they are.
_DAMAGE: list[tuple[str, Damage]] = [
    ("its picture now trails its log by 5 frames", lambda edit, _: edit.offset(5)),
    (
        "its log's clock now runs 2% slow, and the video loses a second at 0:15",
        lambda edit, _: edit.drift(0.02).drop(15 * _FPS, 16 * _FPS),
    ),
    (
        "its mouse is inverted, and the video freezes for a second at 0:12",
        lambda edit, _: edit.invert("mouse_dx").freeze(12 * _FPS, 13 * _FPS),
    ),
    ("its keys are blanked for 5 seconds from 0:08", lambda edit, _: edit.blank(_KEYS, 8 * _FPS, 13 * _FPS)),
    ("it is given another recording's log", lambda edit, spare: edit.with_log_of(spare)),
]
# Each of these titles gets two recordings, of which the first is damaged.
_OTHER_GENRES: dict[str, tuple[str, Damage]] = {
    "platformer": ("its log now trails its picture by 12 frames", lambda edit, _: edit.offset(-12)),
    "racer": ("it is given another recording's log", lambda edit, spare: edit.with_log_of(spare)),
}


def make_corpus(out: Path, workers: int | None, progress: Progress) -> dict[str, str]:
    """Write `out/originals` and, from them, `out/recordings`. Returns what was done to each damaged recording."""
    originals, recordings = out / "originals", out / "recordings"
    if recordings.exists() and not (originals / "freedoom-s0-000.json").exists():
        raise PlaymillError(f"{recordings} exists and is not the demo's. Name another folder.")
    ids = record(
        "freedoom", originals, episodes=8, seconds=_SECONDS, size=(320, 180), workers=workers, progress=progress
    )
    edits = [Edit.of(originals / f"{name}.mp4") for name in ids]
    damage = {}
    for name, edit, (how, damaged) in zip(ids, edits, _DAMAGE, strict=False):
        damaged(edit, edits[-1]).write(recordings / f"{name}.mp4")
        damage[name] = how
    for name in ids[len(_DAMAGE) :]:
        for path in originals.glob(f"{name}.*"):
            shutil.copyfile(path, recordings / path.name)
    for title, (how, damaged) in _OTHER_GENRES.items():
        first, second = (originals / f"{title}-{seed}.mp4" for seed in range(2))
        for seed, video in enumerate((first, second)):
            record_game(title, video, seed, _SECONDS)
        damaged(Edit.of(first), Edit.of(second)).write(recordings / first.name)
        Edit.of(second).write(recordings / second.name)
        damage[first.stem] = how
    return damage

"""The trace store: one SQLite file with every scene that was proposed, and every verdict."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

from playmill._errors import PlaymillError
from playmill._rlhev.rewards import survives, verdict_score, verdict_word, weighed
from playmill._run.files import sha256
from playmill._scene.profile import Profile, Weights
from playmill._scene.result import Scene, scene_from

JUDGES = ("human", "scripted", "model")
MOST_TEXT = 10_000  # characters of a brief or a comment
_APPLICATION, _VERSION = int.from_bytes(b"plml"), 1


@dataclass(frozen=True)
class Trace:
    """One scene in a store. `repairs` is the id of the one that it mends.

    `verdicts` holds each reviewer's latest, with `judged_by`, `reviewer`, `verdict` and `comment`.
    """

    id: int
    brief: str
    context: str | None
    maker: str
    repairs: int | None
    scene: Scene = field(repr=False)
    verdicts: list[dict[str, str]]
    _row: dict[str, Any] = field(repr=False)
    _profile: Profile = field(repr=False)

    @property
    def layout(self) -> dict[str, Any] | None:
        """None for another kind of file, and for text that is no layout."""
        return json.loads(self._row["content"]) if self._row["content"] and self._state else None

    @property
    def survived(self) -> bool:
        """Whether it passed the gates."""
        return survives(self.scene, self._weights)

    def reward(self, judged_by: str = "human") -> float | None:
        """With the mean of such verdicts. It is None while it waits for one."""
        return weighed(self.scene, self._score(judged_by), self._row["cost"], self._weights)

    def accepted(self, judged_by: str = "human") -> bool:
        """Whether it passed the gates, and over half of such reviewers accept it."""
        words = [own["verdict"] for own in self._of(judged_by)]
        return self.survived and 2 * words.count("accept") > len(words)

    def _of(self, judged_by: str) -> list[dict[str, str]]:
        judged_by = judge_kind(judged_by)
        return [own for own in self.verdicts if own["judged_by"] == judged_by]

    def _score(self, judged_by: str) -> float | None:
        scores = [verdict_score(own["verdict"], self._weights) or 0 for own in self._of(judged_by)]
        return sum(scores) / len(scores) if scores else None

    @property
    def _weights(self) -> Weights:
        return self._profile.weights(self.context)

    @property
    def _state(self) -> dict[str, Any]:
        return json.loads(self._row["state"])

    def _source(self) -> Path | bytes:
        if self._row["path"] is None:
            return self._row["content"].encode()
        if not (path := Path(self._row["path"])).is_file() or sha256(path) != self._row["sha256"]:
            raise PlaymillError(
                f"{path} is missing, or has changed since it was verified. Put it back, or add it again."
            )
        return path


def judge_kind(judged_by: str) -> str:
    if (own := judged_by.strip().lower()) not in JUDGES:
        raise PlaymillError(f"Verdicts cannot be judged by {judged_by!r}. Choose from: {', '.join(JUDGES)}.")
    return own


def storable(text: str, what: str) -> str:
    if len(text) > MOST_TEXT:
        raise PlaymillError(f"{what} is longer than the limit of {MOST_TEXT:,} characters. Shorten it.")
    return text.encode(errors="backslashreplace").decode()


class Traces:
    """A store that `propose` made. Iterate over it for each `Trace`. Several processes may use one at a time.

    `warnings` says what the call of `propose` that returned it could not store.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self.warnings: list[str] = []
        if not self.path.is_file():
            raise PlaymillError(f"{path} is not a trace store. Make one with `playmill scene propose`.")
        with self._open() as store:
            application, version = (
                store.execute(f"PRAGMA {own}").fetchone()[0] for own in ("application_id", "user_version")
            )
        if application != _APPLICATION:
            raise PlaymillError(f"{path} is not a playmill trace store. Name another file.")
        if version > _VERSION:
            raise PlaymillError(f"{path} has version {version}, from a newer playmill. Upgrade to use it.")

    def __iter__(self) -> Iterator[Trace]:
        return self._read(0)

    def __len__(self) -> int:
        with self._open() as store:
            return store.execute("SELECT count(*) FROM scenes").fetchone()[0]

    def __getitem__(self, scene: int) -> Trace:
        if (found := next(self._read(scene - 1, 1), None)) is None or found.id != scene:
            raise PlaymillError(f"{self.path} has no scene {scene}.")
        return found

    def judge(self, scene: int, verdict: str, *, judged_by: str, reviewer: str = "", comment: str = "") -> None:
        """Keep a verdict of "accept", "reject" or "revise", `judged_by` "human", "scripted" or "model"."""
        texts = storable(reviewer, "The name"), storable(comment, "The comment")
        row = (self[scene].id, judge_kind(judged_by), verdict_word(verdict), *texts)
        with self._open() as store:
            store.execute(
                "INSERT INTO verdicts (scene, judged_by, verdict, reviewer, comment) VALUES (?, ?, ?, ?, ?)", row
            )

    def to_dict(self) -> dict[str, Any]:
        """What `playmill scene propose --json` prints: counts of its scenes."""
        counts = dict.fromkeys(("scenes", "repairs", "survived", "passed"), 0)
        verdicts = {judged_by: {"reviewed": 0, "accepted": 0} for judged_by in JUDGES}
        for own in self:
            for name, counted in zip(counts, (1, bool(own.repairs), own.survived, own.scene.passed), strict=True):
                counts[name] += counted
            for judged_by, tally in verdicts.items():
                tally["reviewed"] += bool(own._of(judged_by))
                tally["accepted"] += own.accepted(judged_by)
        return {"version": 1, "path": str(self.path), **counts, "verdicts": verdicts, "warnings": self.warnings}

    def _read(self, after: int, most: int = 256) -> Iterator[Trace]:
        """A few at a time, so that no lock is held while the caller works."""
        while True:
            with self._open() as store:
                rows = store.execute("SELECT * FROM scenes WHERE id > ? ORDER BY id LIMIT ?", (after, most)).fetchall()
                if not rows:
                    return
                profiles = {
                    own[0]: Profile.model_validate_json(own[1]) for own in store.execute("SELECT * FROM profiles")
                }
                latest = self._latest(store, after, after := rows[-1]["id"])
            for row in rows:
                names = (row[name] for name in ("id", "brief", "context", "maker", "repairs"))
                scene = scene_from(json.loads(row["engine"]))
                yield Trace(*names, scene, latest[row["id"]], dict(row), profiles[row["profile"]])  # type: ignore[call-arg]

    @staticmethod
    def _latest(store: sqlite3.Connection, after: int, last: int) -> dict[int, list[dict[str, str]]]:
        found = defaultdict(list)
        for row in store.execute(
            "SELECT max(id), scene, judged_by, reviewer, verdict, comment FROM verdicts WHERE scene > ? AND scene <= ? "
            "GROUP BY scene, judged_by, reviewer", (after, last),
        ):  # fmt: skip
            found[row["scene"]].append({name: row[name] for name in ("judged_by", "reviewer", "verdict", "comment")})
        return found

    def _find(self, key: str) -> Trace | None:
        with self._open() as store:
            row = store.execute("SELECT id FROM scenes WHERE key = ?", (key,)).fetchone()
        return row and self[row[0]]

    def _render(self, scene: int) -> bytes | None:
        with self._open() as store:
            return (store.execute("SELECT png FROM renders WHERE scene = ?", (scene,)).fetchone() or [None])[0]

    def _add(self, row: dict[str, Any], profile: Profile, render: bytes | None) -> Trace:
        content = profile.model_dump_json(exclude_unset=True)
        with self._open() as store:
            store.execute("INSERT OR IGNORE INTO profiles (content) VALUES (?)", (content,))
            row = row | {
                "profile": store.execute("SELECT id FROM profiles WHERE content = ?", (content,)).fetchone()[0]
            }
            store.execute(f"INSERT OR IGNORE INTO scenes ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            (number,) = store.execute("SELECT id FROM scenes WHERE key = :key", row).fetchone()
            store.execute("INSERT OR IGNORE INTO renders VALUES (?, ?)", (number, render))
        return self[number]

    def _open(self) -> Any:
        return _transaction(self.path)


def opened_or_made(path: str | Path) -> Traces:
    if not (file := Path(path)).exists() or (file.is_file() and not file.stat().st_size):
        file.parent.mkdir(parents=True, exist_ok=True)
        with _transaction(file) as store:
            store.execute("BEGIN EXCLUSIVE")
            if not store.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                marks = f"PRAGMA application_id = {_APPLICATION};\nPRAGMA user_version = {_VERSION};\n"
                for statement in (marks + (files(__package__) / "schema.sql").read_text()).split(";\n"):
                    store.execute(statement)
    return Traces(path)


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    """When it ends, what was written is on the disk."""
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store, store:
            store.row_factory = sqlite3.Row
            yield store
    except sqlite3.Error as error:
        raise PlaymillError(f"The trace store {path} cannot be used ({error}). Check the file and the disk.") from None

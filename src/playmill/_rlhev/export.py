"""`scene export`: a trace store as four tables that Hugging Face `datasets` loads."""

import json
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from playmill._errors import PlaymillError
from playmill._rlhev.rewards import engine_score, weighed
from playmill._rlhev.traces import Trace, Traces, judge_kind
from playmill._run.files import atomic, remove, write_text
from playmill._scene.sources import PROJECT

_TITLE = "# Levels graded with playmill"
_PAIRS = 3  # better scenes that each is set against
_TEXT, _NUMBER, _ID, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()
_TABLES = {
    "accepted": {"id": _ID, "prompt": _TEXT, "completion": _TEXT, "path": _TEXT, "reward": _NUMBER},
    "repairs": {
        "id": _ID, "failure_id": _ID, "prompt": _TEXT, "failure": _TEXT, "diagnostics": pa.list_(_TEXT),
        "repair": _TEXT, "edit": _TEXT, "passed": _FLAG,
    },
    "preferences": {
        "chosen_id": _ID, "rejected_id": _ID, "prompt": _TEXT, "chosen": _TEXT, "rejected": _TEXT, "basis": _TEXT,
    },
    "rewards": {
        "id": _ID, "prompt": _TEXT, "completion": _TEXT, "path": _TEXT, "context": _TEXT, "survived": _FLAG,
        "engine_score": _NUMBER, "verdict_score": _NUMBER, "comments": pa.list_(_TEXT), "cost": _NUMBER,
        "reward": _NUMBER, "checks": _TEXT,
    },
}  # fmt: skip


def export(traces: str | Path, out: str | Path, *, judged_by: str = "human") -> dict[str, int]:
    """Write the tables `accepted`, `repairs`, `preferences` and `rewards`, and return the rows of each.

    Only verdicts `judged_by` one of "human", "scripted" and "model" count. A table with no rows has no file.
    """
    store, folder, judged_by = Traces(traces), Path(out), judge_kind(judged_by)
    card = folder / "README.md"
    ours = card.is_file() and _TITLE.encode() in card.read_bytes()
    if folder.exists() and not ours and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise PlaymillError(f"{out} exists and is not an export of scenes. Name a new or empty folder.")
    write_text(card, _card({}, judged_by))
    rows = {
        "accepted": (_described(own, judged_by) for own in store if own.accepted(judged_by)),
        "repairs": (_repair(own, store[own.repairs]) for own in store if own.repairs),
        "preferences": _preferences(store, judged_by),
        "rewards": (_described(own, judged_by) for own in store),
    }
    counts = {name: _write(folder / f"{name}.parquet", pa.schema(_TABLES[name]), own) for name, own in rows.items()}
    write_text(card, _card(counts, judged_by))
    return counts


def _described(own: Trace, judged_by: str) -> dict[str, Any]:
    return {
        "id": own.id,
        "prompt": own.brief,
        "completion": own._row["content"],
        "path": own._row["path"] and _file_name(Path(own._row["path"])),
        "context": own.context,
        "survived": own.survived,
        "engine_score": engine_score(own.scene, own._weights) if own.survived else None,
        "verdict_score": own._score(judged_by),
        "comments": [one["comment"] for one in own._of(judged_by) if one["comment"]],
        "cost": own._row["cost"],
        "reward": own.reward(judged_by),
        "checks": json.dumps(_without_folder(own.scene.to_dict()["checks"], own)),
    }


def _file_name(path: Path) -> str:
    """An export is for sharing, and the folders above a scene tell of its author's machine."""
    return f"{path.parent.name}/{PROJECT}" if path.name == PROJECT else path.name


def _without_folder(value: Any, trace: Trace) -> Any:
    """The message about a file that cannot be read has its path."""
    if isinstance(value, dict):
        return {name: _without_folder(item, trace) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_folder(item, trace) for item in value]
    if isinstance(value, str) and trace._row["path"]:
        folder = Path(trace._row["path"]).parent
        return value.replace(f"{folder.resolve()}{os.sep}", "").replace(f"{folder}{os.sep}", "")
    return value


def _repair(own: Trace, failure: Trace) -> dict[str, Any]:
    found = [one["message"] for check in failure.scene.problems for one in check.defects or [vars(check)]]
    pair = {"failure": failure._row["content"], "diagnostics": found, "repair": own._row["content"]}
    return {
        "id": own.id,
        "failure_id": failure.id,
        "prompt": own.brief,
        **pair,
        "edit": own._row["edit"],
        "passed": own.scene.passed,
    }


def _preferences(store: Traces, judged_by: str) -> Iterator[dict[str, Any]]:
    """A scene that waits for a verdict is in a pair only if no verdict could turn that pair around."""
    groups = defaultdict(list)
    for own in store:
        if own._row["content"] is not None:
            score = own._score(judged_by)
            low, high = (
                weighed(own.scene, end if score is None else score, own._row["cost"], own._weights) or 0
                for end in (0, 1)
            )
            groups[own.brief, own.context, own._row["profile"]].append((own.id, own.survived, low, high, score))
    for (brief, _, _), group in groups.items():
        better = sorted((own for own in group if own[1]), key=lambda own: own[2])
        lows = [own[2] for own in better]
        for place, (number, _, _, high, score) in enumerate(group):
            first = bisect_right(lows, high + 1e-9)
            for turn in range(min(_PAIRS, len(better) - first)):
                chosen, *_, liked = better[first + (place * _PAIRS + turn) % (len(better) - first)]
                texts = {"chosen": store[chosen]._row["content"], "rejected": store[number]._row["content"]}
                basis = judged_by if score is not None and liked is not None and liked > score else "engine"
                yield {"chosen_id": chosen, "rejected_id": number, "prompt": brief, **texts, "basis": basis}


def _write(path: Path, schema: pa.Schema, rows: Iterable[dict[str, Any]]) -> int:
    count, rows = 0, iter(rows)
    with atomic(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        while batch := list(islice(rows, 1000)):
            writer.write_table(pa.Table.from_pylist(batch, schema))
            count += len(batch)
    if not count:
        remove(path)
    return count


def _card(counts: dict[str, int], judged_by: str) -> str:
    configs = "".join(
        f"- config_name: {name}\n  data_files: {name}.parquet\n" for name, count in counts.items() if count
    )
    tables = "".join(f"- `{name}`: {count:,} rows\n" for name, count in counts.items())
    return (
        f"---\nplaymill_scenes_version: 1\nconfigs:\n{configs}---\n\n{_TITLE}\n\nEach level was checked by an engine. "
        f"The verdicts are **{judged_by}** ones, and a reward is null where a level waits for one.\n\n{tables}"
    )

"""`scene propose`: propose, render, verify and repair, keeping every step."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from playmill._audit.findings import count as counted
from playmill._curate.functions import users_code
from playmill._errors import PlaymillError
from playmill._rlhev.answers import as_source
from playmill._rlhev.briefs import procedural
from playmill._rlhev.chat import Chat, NoReply
from playmill._rlhev.mending import repair
from playmill._rlhev.traces import Trace, Traces, opened_or_made, storable
from playmill._run.files import sha256
from playmill._run.pool import Pool, Progress, Workers, no_progress
from playmill._scene import sidecar
from playmill._scene.engines import engine_for, outlined, require
from playmill._scene.layout import MOST_BYTES
from playmill._scene.picture import View
from playmill._scene.profile import Profile, ProfileSource, load_profile
from playmill._scene.result import Scene
from playmill._scene.sources import scene_id
from playmill._scene.verify import checked, engine_named, pictures

Proposer = Callable[[str, int], Any]
Repairer = Callable[[dict[str, Any], Scene], Any]


@dataclass(frozen=True)
class _Draft:
    row: dict[str, Any]
    source: Path | bytes
    before: dict[str, Any]  # the layout that it mends


def propose(
    traces: str | Path,
    briefs: str | Iterable[str],
    *,
    proposer: Proposer = procedural,
    count: int = 8,
    repairer: Repairer = repair,
    repairs: int = 3,
    seed: int = 0,
    profile: ProfileSource = None,
    context: str | None = None,
    engine: str | None = None,
    workers: Workers = None,
    progress: Progress | None = None,
) -> Traces:
    """Make `count` scenes for each brief, and mend each up to `repairs` times, into the store at `traces`.

    `proposer(brief, seed)` gives a layout, text that holds one, or the `Path` of a scene's file.
    `repairer(layout, scene)` gives the same, or None. What the store has already is not made again.
    A chat server's reply that is cut off, filtered or refused is not stored, and the result's `warnings` count it.
    """
    own, engine = load_profile(profile), engine_named(engine)
    own.weights(context)
    texts = list(dict.fromkeys(storable(text, "A brief") for text in ([briefs] if isinstance(briefs, str) else briefs)))
    if not texts or count < 1 or min(repairs, seed) < 0:
        raise PlaymillError(
            "Give at least one brief and a count of 1 or more. The repairs and seed cannot be negative."
        )
    require(b"", engine_for(b"", engine))
    run = _Run(opened_or_made(traces), own, context, engine)
    wanted = [(text, number) for text in texts for number in range(seed, seed + count)]
    with Pool(1 if workers is None and len(wanted) < 8 else workers, ahead=1) as pool:
        latest = []
        for trace in run.made(pool, proposer, ((text, None, (text, number)) for text, number in wanted)):
            latest.append(trace.id)
            (progress or no_progress)("Proposing", len(latest), len(wanted))
        if not latest:
            raise PlaymillError(" ".join(run.warnings()))
        for _ in range(repairs):
            flawed = (one for one in map(run.store.__getitem__, latest) if one.scene.problems and one.layout)
            latest = [
                one.id
                for one in run.made(pool, repairer, ((one.brief, one, (one.layout, one.scene)) for one in flawed))
            ]
    run.store.warnings = run.warnings()
    return run.store


def add_files(
    traces: str | Path, brief: str, paths: list[Path], profile: ProfileSource, engine: str | None, workers: Workers
) -> Traces:
    """Scenes that were made elsewhere, for review."""
    run = _Run(opened_or_made(traces), load_profile(profile), None, engine_named(engine))
    with Pool(workers) as pool:
        list(
            run.made(
                pool, _file, ((storable(brief, "The brief"), None, (path.absolute(), sha256(path))) for path in paths)
            )
        )
    return run.store


def _file(path: Path, digest: str) -> Path:
    return path


@dataclass(frozen=True)
class _Run:
    store: Traces
    profile: Profile
    context: str | None
    engine: str | None
    unanswered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by the maker and the cause

    def warnings(self) -> list[str]:
        return [
            f"Nothing is stored for {counted(times, 'request')} to {name}, as {cause}. The same command asks again."
            for (name, cause), times in self.unanswered.items()
        ]

    def made(
        self, pool: Pool, maker: Callable[..., Any], asked: Iterable[tuple[str, Trace | None, tuple]]
    ) -> Iterator[Trace]:
        """The maker runs here, so that it need not pickle, and the engine on the workers."""
        name, kept, stopped = _name(maker), list[int](), list[PlaymillError]()
        settings = [name, _code(maker), self.profile.model_dump_json(), self.context, self.engine]

        def drafts() -> Iterator[_Draft]:
            for brief, parent, arguments in asked:
                key = hashlib.sha256(repr([*settings, brief, parent.id if parent else arguments]).encode()).hexdigest()
                if found := self.store._find(key):
                    kept.append(found.id)
                    continue
                try:
                    answer = _answer(maker, name, arguments)
                except NoReply as error:
                    self.unanswered[name, str(error)] += 1
                    continue
                except PlaymillError as error:  # the answers before it may have been paid for
                    stopped.append(error)
                    return
                if answer is not None or parent is None:
                    source, text = as_source(answer), answer[:MOST_BYTES] if isinstance(answer, str) else ""
                    row = {
                        "key": key,
                        "brief": brief,
                        "context": self.context,
                        "maker": name,
                        "repairs": parent and parent.id,
                    }
                    row |= {
                        "answer": text.encode(errors="replace").decode() or None,
                        "cost": 1 + (parent._row["cost"] if parent else 0),
                    }
                    yield _Draft(row, source, (parent and parent.layout) or {})

        for row, render in pool.map(partial(_examined, profile=self.profile, engine=self.engine), drafts()):
            yield self.store._add(row, self.profile, render)
        if stopped:
            raise stopped[0]
        yield from map(self.store.__getitem__, kept)


def _name(maker: Any) -> str:
    if isinstance(chat := getattr(maker, "__self__", maker), Chat):
        return chat.model
    named = maker if hasattr(maker, "__name__") else getattr(maker, "func", type(maker))
    return str(named.__name__).strip("_")


def _code(maker: Any) -> str:
    """So that a function that was edited, or given other settings, is run again."""
    code = getattr(maker, "__code__", None)
    if str(getattr(maker, "__module__", "")).startswith("playmill."):
        # Nobody edits playmill's makers, and stores know them by this shorter description.
        return repr((code.co_code, [c for c in code.co_consts if isinstance(c, str | int | float)])) if code else ""
    if isinstance(maker, partial):
        return repr((_code(maker.func), _stable(maker.args), _stable(maker.keywords)))
    return repr(_stable((code, maker.__defaults__, maker.__kwdefaults__))) if code else ""


def _stable(value: Any) -> Any:
    """With nothing that differs from run to run, such as an object's address or a set's order."""
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _stable(value.co_consts)
    if isinstance(value, dict):
        return _stable(list(value.items()))
    if isinstance(value, tuple | list):
        return [_stable(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_stable(item)) for item in value)
    return value if isinstance(value, str | bytes | int | float | Path) else type(value).__name__


def _answer(maker: Callable[..., Any], name: str, arguments: tuple) -> Any:
    try:
        with users_code(f"{name} failed:"):
            return maker(*arguments)
    except ValueError as error:
        raise error.__cause__ if isinstance(error.__cause__, PlaymillError) else PlaymillError(str(error)) from None


def _examined(draft: _Draft, profile: Profile, engine: str | None) -> tuple[dict[str, Any], bytes | None]:
    source, state, after = draft.source, dict[str, Any](), dict[str, Any]()
    scene = checked((scene_id(source) if isinstance(source, Path) else draft.row["key"][:8], source), profile, engine)
    if scene["load"].status == "pass":
        with suppress(sidecar.Lost, PlaymillError):
            state = sidecar.call(outlined, scene.engine, source, profile, deadline=profile.deadline)
    if isinstance(source, Path):
        kept = {"path": str(source), "sha256": sha256(source) if source.is_file() else None}
    else:
        kept, after = {"content": source.decode(errors="replace")}, json.loads(source) if state else {}
    told = {"state": state, "edit": _edit(draft.before, after), "engine": scene.to_dict()}
    row = draft.row | kept | {name: json.dumps(own) for name, own in told.items()}
    return row, next(iter(pictures(source, profile, scene, [View()])), None)


def _edit(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    old, new = (
        {name: own[name] for name in ("room", "spawn", "goal") if name in own}
        | {one["name"]: one for one in own.get("objects", [])}
        for own in (before, after)
    )
    return {name: {"was": old.get(name), "is": new.get(name)} for name in old | new if old.get(name) != new.get(name)}

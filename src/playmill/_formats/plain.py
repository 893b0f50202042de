"""The plain folder: videos, logs and descriptions that share a name."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._formats.meta import Meta, merge, read_meta

VIDEOS = (".mp4", ".mkv", ".mov", ".webm", ".avi")
LOGS = (".csv", ".tsv", ".jsonl", ".parquet")
FOLDER_META = "playmill.json"


def find_recordings(source: Path) -> list[Recording]:
    """Every recording below a folder, or the one that a video file names, in order of id."""
    if source.is_dir():
        found = list(_walk(source, "", {}, set()))
    elif source.is_file() and source.suffix.lower() in VIDEOS:
        files = [path for path in sorted(source.parent.iterdir()) if path.suffix.lower() not in VIDEOS]
        found = [r for r in _pair([source, *files], "", _folder_meta(source.parent, {})) if r.video]
    elif source.exists():
        raise PlaymillError(f"{source} is neither a folder nor a video. Name a folder of recordings.")
    else:
        raise PlaymillError(f"{source} does not exist. Name a folder of recordings.")
    if not found:
        raise PlaymillError(
            f"{source} holds no recordings. Expected NAME{'/'.join(VIDEOS)} beside NAME{'/'.join(LOGS)}."
        )
    return sorted(found, key=lambda recording: recording.id)


def _walk(folder: Path, prefix: str, above: Meta | PlaymillError, parents: set[Path]) -> Iterator[Recording]:
    if (real := folder.resolve()) in parents:
        return  # a link back up the tree
    try:
        # Names that start with a dot are the litter of file managers and of unfinished copies.
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        yield Recording(prefix or ".", None, None, problem=f"{folder} cannot be listed: {error.strerror}.")
        return
    meta = _folder_meta(folder, above)
    yield from _pair([path for path in entries if not path.is_dir()], prefix, meta)
    for path in entries:
        if path.is_dir():
            yield from _walk(path, f"{prefix}{_printable(path.name)}/", meta, parents | {real})


def _folder_meta(folder: Path, above: Meta | PlaymillError) -> Meta | PlaymillError:
    path = folder / FOLDER_META
    return _with(above, path if path.exists() else None)


def _with(above: Meta | PlaymillError, path: Path | None) -> Meta | PlaymillError:
    if path is None or isinstance(above, PlaymillError):
        return above
    try:
        return merge(above, read_meta(path))
    except PlaymillError as error:
        return error


def _pair(files: list[Path], prefix: str, folder_meta: Meta | PlaymillError) -> Iterator[Recording]:
    order = (*VIDEOS, *LOGS, ".json")
    wanted = [path for path in files if path.suffix.lower() in order and path.name != FOLDER_META]
    stems = {path.stem for path in wanted if path.suffix.lower() in VIDEOS}
    other_case = {stem.lower(): stem for stem in sorted(stems)}
    named: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(wanted, key=lambda path: order.index(path.suffix.lower())):
        named[path.stem if path.stem in stems else other_case.get(path.stem.lower(), path.stem)].append(path)
    for stem, paths in named.items():
        videos, logs, metas = ([p for p in paths if p.suffix.lower() in kind] for kind in (VIDEOS, LOGS, (".json",)))
        if not videos and not logs:
            continue
        meta = _with(folder_meta, metas[0] if metas else None)
        yield Recording(
            id=prefix + _printable(stem),
            video=videos[0] if videos else None,
            log=logs[0] if logs else None,
            meta={} if isinstance(meta, PlaymillError) else meta,
            problem=str(meta) if isinstance(meta, PlaymillError) else None,
            remarks=tuple(
                _printable(f"{extra.name} is not read, because {kind[0].name} has the same name.")
                for kind in (videos, logs)
                for extra in kind[1:]
            ),
        )


def _printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")

"""Find the recordings in a source, whatever their formats."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._formats import csgo, plain, shards
from playmill._formats.folder import FOLDER_META, VIDEOS, Folder, described, printable
from playmill._formats.meta import Meta
from playmill._run.places import listing

# Each takes its own files out of a folder. The plain folder would take any video or table, so it comes last.
_FORMATS: list[Callable[[Folder], Iterable[Recording]]] = [
    shards.find,
    csgo.find,
    plain.find,
]


def find_recordings(source: Path) -> list[Recording]:
    """Every recording below a folder, or those that one file belongs to, in order of id."""
    if source.is_dir():
        found = list(_walk(source, source, "", {}, set()))
    elif source.exists():
        folder = _open(source.parent, source.parent, "", {})
        if source.suffix.lower() in VIDEOS:
            folder.files = {name: path for name, path in folder.files.items() if not name.lower().endswith(VIDEOS)}
        folder.files[source.name] = source
        found = [r for r in _recordings(folder) if any(part and part.path == source for part in (r.video, r.log))]
    else:
        raise PlaymillError(f"{source} does not exist. Name a folder of recordings.")
    if not found:
        raise PlaymillError(
            f"{source} holds no recordings. Name a folder with NAME{'/'.join(VIDEOS)} beside "
            f"NAME{'/'.join(plain.LOGS)}, or with one of the formats in docs/formats.md."
        )
    return _distinct(sorted(found, key=lambda recording: recording.id))


def _walk(root: Path, path: Path, prefix: str, above: Meta | PlaymillError, parents: set[Path]) -> Iterator[Recording]:
    if (real := path.resolve()) in parents:
        return  # a link back up the tree
    try:
        folder = _open(root, path, prefix, above)
    except OSError as error:
        yield Recording(prefix or ".", None, None, problem=f"{path} cannot be listed: {error.strerror or error}.")
        return
    yield from _recordings(folder)
    for name, below in folder.folders.items():
        yield from _walk(root, below, f"{prefix}{printable(name)}/", folder.meta, parents | {real})


def _open(root: Path, path: Path, prefix: str, above: Meta | PlaymillError) -> Folder:
    # Names that start with a dot are the litter of file managers and of unfinished copies.
    files, folders = ({p.name: p for p in paths if not p.name.startswith(".")} for paths in listing(path))
    return Folder(root, path, prefix, described(above, files.pop(FOLDER_META, None)), files, folders)


def _recordings(folder: Folder) -> Iterator[Recording]:
    for find in _FORMATS:
        yield from find(folder)


def _distinct(recordings: list[Recording]) -> list[Recording]:
    """Two formats can give one name, as a.hdf5 beside a.mp4 does."""
    by_id: dict[str, Recording] = {}
    for recording in recordings:
        name, number = recording.id, 1
        while name in by_id:
            name = f"{recording.id}~{(number := number + 1)}"
        by_id[name] = replace(recording, id=name)
    return [by_id[name] for name in sorted(by_id)]

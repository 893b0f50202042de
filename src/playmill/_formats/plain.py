"""The plain folder: videos, logs and descriptions that share a name."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from playmill._episode.recording import Recording
from playmill._formats.folder import VIDEOS, Folder
from playmill._formats.logs import PlainLog
from playmill._video.source import Video

LOGS = (".csv", ".tsv", ".jsonl", ".parquet")


def find(folder: Folder) -> Iterator[Recording]:
    order = (*VIDEOS, *LOGS, ".json")
    wanted = folder.ending(*order)
    stems = {path.stem for path in folder.ending(*VIDEOS)}
    other_case = {stem.lower(): stem for stem in sorted(stems)}
    named: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(wanted, key=lambda path: order.index(path.suffix.lower())):
        named[path.stem if path.stem in stems else other_case.get(path.stem.lower(), path.stem)].append(path)
    for stem, paths in named.items():
        videos, logs, metas = ([p for p in paths if p.suffix.lower() in kind] for kind in (VIDEOS, LOGS, (".json",)))
        if videos or logs:
            yield folder.recording(
                stem,
                Video(videos[0]) if videos else None,
                PlainLog(logs[0]) if logs else None,
                description=metas[0] if metas else None,
                remarks=tuple(
                    f"{extra.name} is not read, because {kind[0].name} has the same name."
                    for kind in (videos, logs)
                    for extra in kind[1:]
                ),
            )

"""The plain folder: videos, logs and descriptions that share a name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from playmill._episode.recording import LogFile, Reading, Recording
from playmill._formats import owl, vpt
from playmill._formats.folder import LOGS, VIDEOS, Folder
from playmill._formats.logs import PlainLog
from playmill._formats.meta import Meta
from playmill._formats.text import open_text
from playmill._video.index import VideoIndex
from playmill._video.source import Video


class _AnyLog(LogFile):
    """Another recorder's log under a name of the user's own shows only once it is opened, which a worker does."""

    def read(self, meta: Meta, index: VideoIndex) -> Reading:
        head = ""
        if self.path.suffix.lower() not in (".parquet", ".xlsx"):
            with open_text(self.path) as file:
                head = file.read(4096)
        if vpt.begins_log(head) and self.path.suffix.lower() == ".jsonl":
            return vpt.VptLog(self.path).read(meta, index)
        if owl.begins_log(head):
            return owl.OwlLog(self.path).read(meta, index)
        return replace(PlainLog(self.path).read(meta, index), meta={"format": "plain"})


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
                _AnyLog(logs[0]) if logs else None,
                None if videos and logs else {"format": "plain"},
                description=metas[0] if metas else None,
                remarks=tuple(
                    f"{extra.name} is not read, because {kind[0].name} has the same name."
                    for kind in (videos, logs)
                    for extra in kind[1:]
                ),
            )

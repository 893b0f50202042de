"""LeRobot datasets: v2.0 and v2.1, with files for each episode, and v3.0, in which episodes share files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from playmill._episode.recording import Recording
from playmill._errors import PlaymillError
from playmill._formats.folder import Folder
from playmill._formats.lerobot_log import LeRobotLog
from playmill._formats.lerobot_meta import (
    Episode,
    Info,
    about,
    card_licence,
    checked_info,
    episode_lists,
    filled,
    read_episodes,
    read_object,
    text,
    whole,
)
from playmill._formats.lerobot_names import camera_names, numeric_features
from playmill._formats.lerobot_pictures import Pictures
from playmill._formats.meta import Meta
from playmill._run.places import listing
from playmill._video.source import Excerpt, Video

_INFO = "meta/info.json"
_OURS = "playmill"  # the robot_type of our own exports


def find(folder: Folder) -> Iterator[Recording]:
    if "meta" not in folder.folders or not _is_lerobot(folder):
        return
    try:
        with about(_INFO):
            info = checked_info(read_object(folder.path / _INFO))
        yield from _Dataset(folder, info).recordings()
    except PlaymillError as error:
        yield folder.recording("", None, None, {"format": "lerobot"}, problem=str(error))
    for name in ("meta", "data", "videos", "images"):
        folder.folders.pop(name, None)


def _is_lerobot(folder: Folder) -> bool:
    """Also when its description is broken, which must not turn its files into so many unpaired ones."""
    try:
        if "codebase_version" in read_object(folder.path / _INFO):
            return True
    except (PlaymillError, OSError):
        pass
    return "data" in folder.folders and (folder.path / "data/chunk-000").exists()


class _Dataset:
    def __init__(self, folder: Folder, info: Info) -> None:
        self.folder, self.info = folder, info
        self.remarks: list[str] = []
        self._listed: dict[Path, set[str]] = {}
        modality = {}
        if self._exists(folder.path / "meta/modality.json"):
            with about("meta/modality.json"):
                modality = read_object(folder.path / "meta/modality.json")
        with about(_INFO):
            self.features = numeric_features(info.features, modality, info.robot == _OURS, self.remarks)
        known = {"title": None if info.robot == _OURS else info.robot, "licence": self._licence()}
        self.known: Meta = {"format": f"lerobot {info.version}"} | {k: v for k, v in known.items() if v}

    def recordings(self) -> Iterator[Recording]:
        episodes: list[Episode] = []
        unlisted = False
        for name, path in episode_lists(self.folder.path / "meta", self.info).items():
            try:
                with about(name):
                    for episode in read_episodes(path):
                        episodes.append(episode)
            except PlaymillError as error:
                unlisted = True
                yield self.folder.recording(name.rpartition(".")[0], None, None, self.known, problem=str(error))
        if not episodes:
            return
        if not unlisted and self.info.episodes not in (None, len(episodes)):
            self.remarks.append(
                f"{_INFO} counts {self.info.episodes} episodes, and {len(episodes)} are listed and read."
            )
        cameras, seen = self._cameras(episodes), set()
        for episode in episodes:
            name = f"episode_{episode['episode_index']:06d}"
            try:
                if name in seen:
                    raise PlaymillError(f"The list of episodes in meta has {name} twice. Remove one.")
                seen.add(name)
                yield self._recording(name, episode, cameras)
            except PlaymillError as error:
                yield self.folder.recording(name, None, None, self.known, problem=str(error))

    def _licence(self) -> str | None:
        try:
            with about("README.md"):
                card = self.folder.take("README.md")
                return card_licence(card) if card else None
        except PlaymillError as error:
            self.remarks.append(str(error))
            return None

    def _cameras(self, episodes: list[Episode]) -> dict[str, str]:
        """The keys of the cameras that were recorded, by short name, with the main one first."""
        declared = camera_names(self.info.cameras)
        chosen = None if isinstance(self.folder.meta, PlaymillError) else self.folder.meta.get("camera")
        main = [name for name, key in declared.items() if chosen in (name, key)]
        if chosen is not None and not main:
            raise PlaymillError(
                f'playmill.json has "camera": {chosen!r}, which {_INFO} does not declare. '
                f"Choose one of: {', '.join(declared)}."
            )
        cameras = {name: declared[name] for name in main}
        for name, key in declared.items():
            details = self.info.features[key].get("info") or self.info.features[key].get("video_info")
            if name in cameras:
                continue
            if isinstance(details, dict) and (details.get("video.is_depth_map") or details.get("is_depth_map")):
                self.remarks.append(f"The camera {name} records depth, and is not read.")
            elif not any(self._was_filmed(episode, key) for episode in episodes):
                self.remarks.append(f"{_INFO} declares the camera {name}, which has no files.")
            else:
                cameras[name] = key
        return cameras or dict(list(declared.items())[:1])

    def _was_filmed(self, episode: Episode, key: str) -> bool:
        try:
            return self._exists(self._video(episode, key).path)
        except PlaymillError:
            return False

    def _recording(self, name: str, episode: Episode, cameras: dict[str, str]) -> Recording:
        data = self._file(episode, None)
        log = LeRobotLog(data, self._relative(data), self._among_others(episode), self.features, self.info.fps)
        videos = {camera: self._video(episode, key) for camera, key in cameras.items()}
        listed = episode.get("tasks")
        tasks = list(filter(None, map(text, listed if isinstance(listed, list) else [listed])))
        known = self.known | ({"task": tasks[0]} if tasks else {}) | ({"tasks": tasks} if len(tasks) > 1 else {})
        video, lacks = None, f"{_INFO} declares no camera, so there is no picture."
        if videos:
            known["camera"] = main = next(iter(videos))
            video = videos.pop(main)
            absent = dict.fromkeys(self._relative(path) for path in (video.path, data) if not self._exists(path))
            lacks = f"The dataset lacks {' and '.join(absent)}." if absent else ""
        acts = any(feature.acts for feature in self.features)
        recording = self.folder.recording(
            name,
            video if video and self._exists(video.path) else None,
            log if acts and self._exists(data) else None,
            known,
            remarks=tuple(self.remarks),
            lacks=lacks or (None if acts else f"{_INFO} declares no feature `action`."),
        )
        return replace(recording, cameras=videos)

    def _among_others(self, episode: Episode) -> int | None:
        return episode["episode_index"] if self.info.shares_files else None

    def _video(self, episode: Episode, key: str) -> Video:
        if self.info.features[key]["dtype"] == "image":
            return Pictures(self._file(episode, None), key, self._among_others(episode), self.info.fps)
        if not self.info.shares_files:
            return Video(self._file(episode, key))
        start, end = (episode.get(f"videos/{key}/{edge}_timestamp") for edge in ("from", "to"))
        if not (isinstance(start, int | float) and isinstance(end, int | float)):
            raise PlaymillError(f"meta/episodes gives this episode no times in the video of {key}. Export it again.")
        return Excerpt(self._file(episode, key), (float(start), float(end)))

    def _file(self, episode: Episode, camera: str | None) -> Path:
        number, template = episode["episode_index"], (self.info.video_path if camera else self.info.data_path) or ""
        values: dict[str, int | str] = {"episode_index": number, "episode_chunk": number // self.info.chunk_size}
        if self.info.shares_files:
            values = {}
            for name in ("chunk_index", "file_index"):
                column = f"videos/{camera}/{name}" if camera else f"data/{name}"
                if (value := whole(episode.get(column))) is None:
                    raise PlaymillError(f"meta/episodes gives this episode no `{column}`. Export it again.")
                values[name] = value
        values |= {"video_key": camera} if camera else {}
        with about(_INFO):
            path = self.folder.follow(filled(template, values))
            # Some sets' templates number the chunks by episode, though their files lie in the usual chunks.
            usual = re.sub(r"(?<=chunk-\{)episode_index", "episode_chunk", template)
            if usual != template and not self._exists(path):
                path = self.folder.follow(filled(usual, values))
        top = self._relative(path).partition("/")[0]
        self.folder.files.pop(top, None)
        self.folder.folders.pop(top, None)
        return path

    def _relative(self, path: Path) -> str:
        here = self.folder.path.parts
        return "/".join(path.parts[len(here) :]) if path.parts[: len(here)] == here else path.name

    def _exists(self, path: Path) -> bool:
        """One request for a chunk's thousand files."""
        if path.parent not in self._listed:
            try:
                self._listed[path.parent] = {file.name for file in listing(path.parent)[0]}
            except OSError:
                self._listed[path.parent] = set()
        return path.name in self._listed[path.parent]

"""Give every video a motion record, decoding only what the cache lacks."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from playmill._errors import PlaymillError
from playmill._motion.record import Motion, Piece
from playmill._run.pool import Pool, Progress
from playmill._video.index import VideoIndex
from playmill._video.source import Video

# A video is shared among the workers in pieces of at least this many frames. The pieces depend on the video alone,
# so the record is the same for any number of workers.
_PIECE = 400
_GROUP = 64  # videos whose indexes are held at once


def measure_videos(videos: Sequence[Video], pool: Pool, progress: Progress) -> list[str | PlaymillError]:
    """For each video, the digest that its record is cached under, or why it has none."""
    results: list[str | PlaymillError] = []
    for first in range(0, len(videos), _GROUP):
        group = videos[first : first + _GROUP]
        todo: dict[str, tuple[Video, VideoIndex]] = {}
        for video, (result, index) in zip(group, pool.map(_look_up, group), strict=True):
            results.append(result)
            if isinstance(result, str) and index is not None:
                todo.setdefault(result, (video, index))
        tasks = [(video, index, *span) for video, index in todo.values() for span in _spans(index)]

        def pieces(tasks: list[tuple[Video, VideoIndex, int, int]], before: int, share: int) -> Iterator[Piece]:
            for done, piece in enumerate(pool.map(_measure, tasks), 1):
                progress("Measuring motion", before + share * done // len(tasks), 100 * len(videos))
                yield piece

        arriving = pieces(tasks, 100 * first, 100 * len(group))
        for digest, (_, index) in todo.items():
            Motion(digest).store(index, islice(arriving, len(_spans(index))))
    return results


def _look_up(video: Video) -> tuple[str | PlaymillError, VideoIndex | None]:
    try:
        digest = video.digest()
    except OSError as error:
        return PlaymillError(f"{video.name} cannot be opened: {error.strerror}. Check the file or its link."), None
    try:
        return digest, None if Motion(digest).is_stored() else video.index()
    except PlaymillError as error:
        return error, None


def _spans(index: VideoIndex) -> list[tuple[int, int]]:
    edges = [0]
    for keyframe in index.keyframes.tolist():
        if keyframe - edges[-1] >= _PIECE and index.frames - keyframe >= _PIECE // 2:
            edges.append(keyframe)
    return list(pairwise([*edges, index.frames]))


def _measure(task: tuple[Video, VideoIndex, int, int]) -> Piece:
    from playmill._motion.piece import measure_piece  # with a warm cache, OpenCV is never loaded

    return measure_piece(*task)

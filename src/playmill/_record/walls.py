"""How much room a player has in a game on Quake III's engine, from the map's file and the game's console."""

import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np

WAYS = 24  # directions, clockwise from the one that is looked in
_RUN = 320  # map units a second
_BLOCKING = 0x10001  # CONTENTS_SOLID and CONTENTS_PLAYERCLIP
_PLACE = re.compile(rb"\((-?\d+) (-?\d+) (-?\d+)\) : (-?\d+)")


class Walls:
    def __init__(self, bsp: bytes, game: subprocess.Popen, output: Path) -> None:
        self._game, self._output, self._read = game, output, 0
        lumps = np.frombuffer(bsp, "<i4", 34, 8).reshape(17, 2)

        def lump(number: int, columns: int, kind: str = "<i4") -> np.ndarray:
            return np.frombuffer(bsp, kind, lumps[number, 1] // 4, lumps[number, 0]).reshape(-1, columns)

        first, count = lump(7, 10)[0, 8:]  # the other models are doors, lifts and triggers
        brushes = lump(8, 3)[first : first + count]
        brushes = brushes[lump(1, 18)[brushes[:, 2], 17] & _BLOCKING > 0]
        sides = np.concatenate([np.arange(start, start + number) for start, number, _ in brushes])
        self._planes, self._counts = lump(2, 4, "<f4")[lump(9, 2)[sides, 0]], brushes[:, 1]

    def room(self) -> np.ndarray | None:
        """Seconds of running to the wall in each of the WAYS, where the game last said that the player was."""
        assert self._game.stdin is not None
        self._game.stdin.write(b"viewpos\n")
        with self._output.open("rb") as file:
            file.seek(self._read)
            places, self._read = _PLACE.findall(file.read()), file.tell()
        if not places:
            return None
        *eye, yaw = map(float, places[-1])
        return self.distances(np.array(eye), np.radians(yaw) - np.arange(WAYS) * 2 * np.pi / WAYS) / _RUN

    def distances(self, eye: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """A brush is what lies behind all of its planes, so a ray is in it from the last entry to the first exit."""
        outside = self._planes[:, :3] @ eye - self._planes[:, 3]
        level = np.abs(self._planes[:, 2]) == 1
        crossed = ~np.logical_or.reduceat(level & (outside > 0), self._counts.cumsum() - self._counts)
        kept, counts = crossed.repeat(self._counts), self._counts[crossed]
        toward = self._planes[kept, :2] @ np.array([np.cos(angles), np.sin(angles)]) + 1e-9
        met, starts = -outside[kept, None] / toward, counts.cumsum() - counts
        enters = np.maximum.reduceat(np.where(toward < 0, met, -np.inf), starts)
        leaves = np.minimum.reduceat(np.where(toward > 0, met, np.inf), starts)
        return np.where((enters > 0) & (enters < leaves), enters, np.inf).min(0, initial=3 * _RUN)


def read_map(folder: str, name: str) -> bytes | None:
    """As the game does, from the last archive that has it."""
    for path in sorted(Path(folder).glob("*.pk3"), reverse=True):
        if (file := zipfile.Path(path, f"maps/{name}.bsp")).exists():
            return file.read_bytes()
    return None

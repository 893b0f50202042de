"""Where measurements are kept between runs."""

import hashlib
import os
from pathlib import Path

from playmill._run.files import sha256, write_text
from playmill._run.places import stamp


def cache_folder() -> Path:
    if named := os.environ.get("PLAYMILL_CACHE"):
        return Path(named).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "playmill"


def entry(kind: str, key: str, suffix: str = "") -> Path:
    return cache_folder() / kind / key[:2] / f"{key}{suffix}"


def content_digest(path: Path) -> str:
    """The file's SHA-256, remembered for as long as the file is untouched."""
    note = entry("digests", hashlib.sha256(stamp(path).encode()).hexdigest())
    if note.exists() and len(digest := note.read_text("ascii", "ignore")) == 64:
        return digest
    digest = sha256(path)
    write_text(note, digest)
    return digest

"""What a proposer gave, as something that the ladder can try."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playmill._errors import PlaymillError
from playmill._scene.layout import MOST_BYTES, parse_layout
from playmill._scene.verify import layout_bytes


def as_source(answer: Any) -> Path | bytes:
    """Text is never taken for a path, as a model wrote it. What is no layout stays as it is, to fail its `load`."""
    if isinstance(answer, Path):
        if answer.suffix.lower() != ".json" or not answer.is_file():
            return answer.absolute()
        with answer.open("rb") as file:
            answer = file.read(MOST_BYTES + 1)
    if isinstance(answer, Mapping):
        answer = layout_bytes(answer)
    try:
        return json.dumps(parse_layout(answer if isinstance(answer, bytes) else str(answer)).to_dict()).encode()
    except PlaymillError:
        return (answer if isinstance(answer, bytes) else str(answer).encode(errors="replace"))[: MOST_BYTES + 1]

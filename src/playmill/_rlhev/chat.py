"""A language model behind an OpenAI-compatible server, as a proposer and a repairer."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from playmill._errors import PlaymillError
from playmill._scene.result import Scene

INSTRUCTIONS = """You design a game level. Answer with one JSON object and nothing else, like this one:
{"room": [8, 3, 6], "spawn": [-3, 0, 0], "goal": [3, 0, 1], "objects": [
{"name": "crate1", "shape": "box", "size": [0.8, 0.8, 0.8], "at": [0, 0, 1], "turn": 30, "loose": true}]}
Lengths are in metres, as [x, y, z] with y up. "room" is the inside of a room whose floor is at y = 0 and whose middle \
is at x = 0 and z = 0. "at" is the middle of an object's base, and "turn" is in degrees. A shape is box, cylinder, \
table, ramp or stairs; the last two rise towards +z. Give each object a name of its own, and, if you like, a \
"colour" like "#aa7744". A loose object can fall: it must rest on something and overlap nothing.
The player is 0.6 m wide and 1.8 m tall, steps up 0.35 m and cannot jump.
They must be able to walk from the spawn to the goal and never get stuck."""

_MOST_BYTES = 4 << 20
_WAITS = (1, 4, 16)  # seconds before each further try
_PATIENCE = 600


@dataclass(frozen=True)
class Chat:
    """A proposer that asks `model` at a `url` like http://127.0.0.1:8000/v1. A key is read from OPENAI_API_KEY."""

    url: str
    model: str

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise PlaymillError(f"{self.url} is not a server's address. Write it like http://127.0.0.1:8000/v1.")

    def __call__(self, brief: str, seed: int) -> str:
        return self._ask(brief, seed)

    def repair(self, layout: Mapping[str, Any], scene: Scene) -> str:
        """A repairer that shows the model what the engine found."""
        found = [f"{own['message']} (at {own['place']})" for check in scene.problems for own in check.defects[:5]]
        faults = "\n".join(found or [check.message for check in scene.problems])
        return self._ask(f"{json.dumps(layout)}\n\nMend this level, and change as little as you can:\n{faults}", 0)

    def _ask(self, words: str, seed: int) -> str:
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": words}]
        body = json.dumps({"model": self.model, "messages": messages, "seed": seed}).encode()
        address = f"{self.url.rstrip('/').removesuffix('/chat/completions')}/chat/completions"
        request = Request(address, body, {"Content-Type": "application/json"})
        if key := os.environ.get("OPENAI_API_KEY", "").strip():
            request.add_unredirected_header("Authorization", f"Bearer {key}")
        for wait in (*_WAITS, None):
            try:
                with urlopen(request, timeout=_PATIENCE) as response:
                    return str(json.loads(response.read(_MOST_BYTES))["choices"][0]["message"]["content"] or "")
            except HTTPError as error:
                cause = f"{error.code}: {error.read(300).decode(errors='replace')}"
                if wait is None or (error.code != 429 and error.code < 500):
                    break
                time.sleep(wait)
            except (OSError, HTTPException) as error:
                cause = str(error)
                break
            except (ValueError, LookupError, TypeError, RecursionError):
                cause = "its answer is not a chat completion of at most 4 MB"
                break
        raise PlaymillError(f"{address} failed ({cause}). Check the address, the model's name and OPENAI_API_KEY.")

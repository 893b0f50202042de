"""`world play`: a model in the browser."""

import secrets
import threading
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field

from playmill._errors import PlaymillError
from playmill._run.listen import listen
from playmill._run.places import place, refuse_inside
from playmill._run.pool import Progress, Workers, no_progress
from playmill._score.drive import WorldModel, probes_for
from playmill._score.measures import LEAST_SECONDS
from playmill._world.model import load
from playmill._world.rounds import Entrant, Rounds

_STARTS = 64
_MOST_BYTES = 1 << 16  # of a request
_TYPES = {"": "text/html", "play.js": "text/javascript", "play.css": "text/css"}
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


class Visitor(BaseModel):
    rater: str = Field("", max_length=100)
    scripted: bool = False


class Step(BaseModel):
    round: str
    turn: int
    action: dict[str, Annotated[float, Field(ge=-1e6, le=1e6)]] | None = None


class Choice(BaseModel):
    round: str
    choice: Literal[0, 1] | None


def play(
    models: str | Path | Mapping[str, WorldModel | str | Path],
    real: str | Path,
    *,
    votes: str | Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    device: str | None = None,
    workers: Workers = None,
    progress: Progress | None = None,
) -> None:
    """Serve a page on which to play a model, from starts in `real` play, until interrupted.

    `models` is one model's folder, or models by name. Two are rated blind, and the choices are kept in `votes`.
    """
    named = {"model": models} if isinstance(models, str | Path) else models
    if len(named) != (1 if votes is None else 2):
        raise PlaymillError("Name one model to play, or two different ones and a folder for the votes (--votes).")
    if votes is not None:
        refuse_inside(place(real), place(votes), "The folder of votes")
    entrants = []
    for name, own in named.items():
        model = load(own, device=device) if isinstance(own, str | Path) else own
        probes = probes_for(model, real, 2 * _STARTS, LEAST_SECONDS, 0, workers, progress or no_progress)
        starts = {(own.script.take.digest, own.script.start): own for own in probes if own.script.kind == "replay"}
        entrants.append(Entrant(name, model, list(starts.values())))
    if len({own.starts[0].fps for own in entrants}) > 1:
        raise PlaymillError(
            "The models have different frame rates, which would give them away. Name two that share one."
        )
    # Other pages in the browser can reach loopback too, and they cannot guess this.
    secret = secrets.token_urlsafe(12)
    app = _app(Rounds(entrants, None if votes is None else place(votes)), secret, votes is not None)
    listen(app, host, port, f"Play at {{}}/{secret}/ and stop with Ctrl-C.")


def _app(rounds: Rounds, secret: str, blind: bool) -> FastAPI:
    app, turn = FastAPI(openapi_url=None), threading.Lock()

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if request.method == "POST" and int(request.headers.get("content-length", _MOST_BYTES + 1)) > _MOST_BYTES:
            return JSONResponse({"detail": "A request must state its length, of at most 64 kB."}, 413)
        response = await answer(request)
        response.headers.update({"Content-Security-Policy": _POLICY, "Referrer-Policy": "no-referrer"})
        return response

    @app.exception_handler(PlaymillError)
    def refuse(_: Request, error: PlaymillError) -> Response:
        return JSONResponse({"detail": str(error)}, 409)

    @app.get(f"/{secret}/about")
    def about() -> dict[str, bool]:
        return {"blind": blind}

    @app.get(f"/{secret}/{{name:path}}")
    def page(name: str) -> Response:
        if name not in _TYPES:
            return Response(status_code=404)
        return Response(
            (files("playmill._world") / "page" / (name or "index.html")).read_bytes(), media_type=_TYPES[name]
        )

    @app.post(f"/{secret}/round")
    def begin(visitor: Visitor) -> dict[str, Any]:
        with turn:
            return rounds.begin(visitor.rater, visitor.scripted)

    @app.post(f"/{secret}/step")
    def step(asked: Step) -> Response:
        with turn:
            frame = rounds.step(asked.round, asked.turn, asked.action)
        return Response(cv2.imencode(".bmp", frame[..., ::-1])[1].tobytes(), media_type="image/bmp")

    @app.post(f"/{secret}/vote")
    def vote(given: Choice) -> dict[str, bool]:
        with turn:
            rounds.vote(given.round, given.choice)
        return {"kept": True}

    return app

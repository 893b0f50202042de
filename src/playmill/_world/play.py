"""`world play`: a model in the browser."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import cv2
from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import BaseModel, Field

from playmill._errors import PlaymillError
from playmill._run.local_page import serve_page
from playmill._run.places import place, refuse_inside
from playmill._run.pool import Progress, Workers, no_progress
from playmill._score.drive import WorldModel, probes_for
from playmill._score.measures import LEAST_SECONDS
from playmill._world.model import load
from playmill._world.rounds import Entrant, Rounds

_STARTS = 64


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
    routes = _routes(Rounds(entrants, None if votes is None else place(votes)), votes is not None)
    serve_page(routes, Path(__file__).with_name("page"), host, port, "Play")


def _routes(rounds: Rounds, blind: bool) -> APIRouter:
    app, turn = APIRouter(), threading.Lock()

    @app.get("/about")
    def about() -> dict[str, bool]:
        return {"blind": blind}

    @app.post("/round")
    def begin(visitor: Visitor) -> dict[str, Any]:
        with turn:
            return rounds.begin(visitor.rater, visitor.scripted)

    @app.post("/step")
    def step(asked: Step) -> Response:
        with turn:
            frame = rounds.step(asked.round, asked.turn, asked.action)
        return Response(cv2.imencode(".bmp", frame[..., ::-1])[1].tobytes(), media_type="image/bmp")

    @app.post("/vote")
    def vote(given: Choice) -> dict[str, bool]:
        with turn:
            rounds.vote(given.round, given.choice)
        return {"kept": True}

    return app

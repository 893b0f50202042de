"""`scene review`: a local page on which to judge the survivors."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from playmill._rlhev.queue import Queue
from playmill._rlhev.traces import Traces, storable
from playmill._run.local_page import serve_page
from playmill._scene.picture import View
from playmill._scene.profile import CheckName
from playmill._scene.verify import pictures


class Given(BaseModel):
    scene: int
    verdict: Literal["accept", "reject", "revise"]
    comment: str = ""
    scripted: bool = False


def review(traces: str | Path, *, reviewer: str = "", host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve a page on which `reviewer` judges the store's scenes that passed the gates, until interrupted."""
    store, routes, turn, reviewer = Traces(traces), APIRouter(), threading.Lock(), storable(reviewer, "The name")
    queue = Queue(store)

    def judged_by(scripted: bool) -> str:
        return "scripted" if scripted else "human"

    @routes.get("/queue")
    def waiting(scripted: bool = False) -> dict[str, Any]:
        with turn:
            return queue.waiting(judged_by(scripted), reviewer)

    @routes.get("/scenes/{number}")
    def scene(number: int, scripted: bool = False) -> dict[str, Any]:
        own = store[number]
        earlier = next((one for one in own._of(judged_by(scripted)) if one["reviewer"] == reviewer), None)
        about = {"id": own.id, "brief": own.brief, "maker": own.maker, "repairs": own.repairs, "earlier": earlier}
        return about | {"name": own.scene.path and Path(own.scene.path).name, "checks": own.scene.to_dict()["checks"]}

    @lru_cache(64)
    def drawn(number: int, view: View) -> bytes | None:
        own = store[number]
        if view == View():
            return store._render(number)
        return next(iter(pictures(own._source(), own._profile, own.scene, [view])), None)

    @routes.get("/scenes/{number}/picture")
    def picture(number: int, check: CheckName | None = None, turn: int = 0) -> Response:
        png = drawn(number, View(check, turn % 360))
        return Response(png, 200 if png else 404, media_type="image/png")

    @routes.post("/verdicts")
    def judge(given: Given) -> dict[str, bool]:
        store.judge(
            given.scene, given.verdict, judged_by=judged_by(given.scripted), reviewer=reviewer, comment=given.comment
        )
        return {"kept": True}

    serve_page(routes, Path(__file__).with_name("page"), host, port, "Review")

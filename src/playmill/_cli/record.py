"""The commands that play a game."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

import playmill
from playmill._cli.audit import say_audit
from playmill._cli.curate import say_curation
from playmill._cli.options import AsJson, Processes, Profile, Verdicts, save_report
from playmill._cli.terminal import progress_bars, say, say_json, say_warnings
from playmill._core.errors import PlaymillError
from playmill._core.words import count

_DESKTOP_NOTICE = "If the pointer is a crosshair, click the game's window. Only it is recorded, until Ctrl-C."

Title = Annotated[
    str, typer.Argument(metavar="TITLE", help="freedoom, openarena, minetest, supertux, scene or desktop.")
]
Size = Annotated[str | None, typer.Option(metavar="WxH", help="Frame size. The default depends on the title.")]
Maps = Annotated[
    list[str] | None, typer.Option("--map", metavar="NAME", help="Such as e1m1, or a level or trace store; repeatable.")
]
InputsFrom = Annotated[str | None, typer.Option(metavar="SRC", help="Replay the inputs of people's recordings.")]
Improvise = Annotated[bool, typer.Option("--improvise", help="Change the replayed inputs' tempo, timing and turns.")]
Vary = Annotated[bool, typer.Option("--vary", help="Vary light, field of view, sensitivity, size and compression.")]
Area = Annotated[str | None, typer.Option(metavar="WxH+X+Y", help="On the desktop. Default: the game's window.")]


def record(
    title: Title,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The plain folder to write.")],
    episodes: Annotated[int, typer.Option(metavar="N", help="How many recordings.")] = 4,
    seconds: Annotated[float, typer.Option(metavar="S", help="The length of each recording.")] = 60,
    size: Size = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the bots.")] = 0,
    style: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A bot's style; repeat for more.")] = None,
    maps: Maps = None,
    inputs_from: InputsFrom = None,
    improvise: Improvise = False,
    vary: Vary = False,
    speed: Annotated[float, typer.Option(metavar="X", help="Times the player's top speed: 0.25 to 1.75.")] = 1,
    friction: Annotated[float, typer.Option(metavar="X", help="Times the ground's friction: 0.25 to 1.")] = 1,
    game: Annotated[str | None, typer.Option(metavar="NAME", help="On the desktop: what you play.")] = None,
    contributor: Annotated[str | None, typer.Option(metavar="NAME", help="On the desktop: who plays.")] = None,
    area: Area = None,
    fps: Annotated[int | None, typer.Option(metavar="N", help="On the desktop. Default: 30.")] = None,
    judged_by: Verdicts = "human",
    profile: Profile = None,
    as_json: AsJson = False,
    workers: Processes = None,
) -> None:
    """Record bots playing a game, or your own play on an X11 desktop."""
    frame_size = _parse_size(size) if size else None
    if title == "desktop":
        say(_DESKTOP_NOTICE, "yellow", err=True)
    with progress_bars() as progress, warnings.catch_warnings(record=True) as caught:
        ids = playmill.record(
            title,
            out,
            episodes=episodes,
            seconds=seconds,
            size=frame_size,
            seed=seed,
            styles=style or None,
            maps=maps or None,
            inputs_from=inputs_from,
            improvise=improvise,
            vary=vary,
            speed=speed,
            friction=friction,
            game=game,
            contributor=contributor,
            area=area,
            fps=fps,
            judged_by=judged_by,
            profile=profile,
            workers=workers,
            progress=progress,
        )
    say_warnings([str(warning.message) for warning in caught])
    if as_json:
        return say_json({"path": str(out), "episodes": ids})
    whose = "" if title == "desktop" else " of replayed inputs" if inputs_from else " of bot play"
    say(f"{out} holds {count(len(ids), 'recording')}{whose}.")


def _parse_size(text: str) -> tuple[int, int]:
    from playmill._core.amounts import parse_size

    try:
        return parse_size(text)
    except ValueError as error:
        raise PlaymillError(f"--size {error}.") from None


def demo(
    out: Annotated[Path, typer.Argument(metavar="[OUT]", help="The folder for everything.")] = Path("playmill-demo"),
    workers: Processes = None,
) -> None:
    """Record three games, inject faults, then audit and curate."""
    from playmill._cli.demo.corpus import make_corpus

    recordings, dataset, report = out / "recordings", out / "dataset", out / "report.html"
    say("1. Recording bot play of Freedoom, and of a tiny platformer and a racer.")
    with progress_bars() as progress:
        damage = make_corpus(out, workers, progress)
    say("\n2. Damaging some recordings on purpose:")
    for episode, how in damage.items():
        say(f"{episode}: {how}", indent=2)
    say(f"\n3. playmill audit {recordings}")
    with progress_bars() as progress:
        say_audit(playmill.audit(recordings, workers=workers, progress=progress))
    say(f"\n4. playmill curate {recordings} {dataset} --budget 50% --report {report}")
    with progress_bars() as progress:
        result = playmill.curate(recordings, dataset, budget="50%", workers=workers, progress=progress)
    say_curation(result)
    save_report(result, report, workers)

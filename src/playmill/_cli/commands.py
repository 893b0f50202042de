"""Each command is one call of the API, and some words about its result."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import playmill
from playmill._cli import terminal
from playmill._cli.terminal import progress_bars, say, say_json
from playmill._errors import PlaymillError
from playmill._run.files import refuse_inside

app = typer.Typer(
    help="Audit recorded play and curate it into training data for world models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Source = Annotated[Path, typer.Argument(metavar="SRC", help="A folder of videos with their input logs, or one video.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a self-contained report.")]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes to use. Default: one for each core.")]
Window = Annotated[str | None, typer.Option(metavar="64|2s", help="Frames or seconds in a window. Default: 64.")]
Stride = Annotated[str | None, typer.Option(metavar="32|1s", help="From one window to the next. Default: a window.")]


@app.command()
def audit(
    source: Source,
    as_json: AsJson = False,
    report: Report = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with status 1 on any fault.")] = False,
    notes: Annotated[bool, typer.Option("--notes", help="Also list cuts, deaths and other notes.")] = False,
    workers: Workers = None,
) -> None:
    """Check that each recording's inputs belong to its picture."""
    _check_target(source, report, "The report", (".html", ".htm"))
    with progress_bars() as progress:
        result = playmill.audit(source, workers=workers, progress=progress)
    _report(result, report, workers)
    say_json(result.to_dict()) if as_json else terminal.say_audit(result, notes=notes)
    raise typer.Exit(int(strict and bool(result.faulty)))


@app.command()
def measure(
    source: Source,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write, .csv or .parquet.")],
    window: Window = None,
    stride: Stride = None,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Write a row of features for each sound window."""
    from playmill._curate.measure import measure_table, write_table

    _check_target(source, out, "The table", (".csv", ".parquet"))
    with progress_bars() as progress:
        table = measure_table(source, 64 if window is None else window, stride, workers, progress)
    write_table(table.to_arrow(), out)
    result = playmill.Audit(table.cases)
    terminal.say_left_out(result)
    if as_json:
        say_json({"path": str(out), "windows": len(table), "faulty": [episode.id for episode in result.faulty]})
    else:
        say(f"Wrote {len(table):,} windows to {out}.")


@app.command()
def curate(
    source: Source,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The folder for the dataset.")],
    recipe: Annotated[Path | None, typer.Option(metavar="FILE.yaml", help="A recipe; options override it.")] = None,
    window: Window = None,
    stride: Stride = None,
    budget: Annotated[
        str | None, typer.Option(metavar="500|25%|10h", help="How much to train on. Default: every sound window.")
    ] = None,
    where: Annotated[str | None, typer.Option(metavar="SQL", help='Such as "idle_share < 0.5".')] = None,
    test: Annotated[float | None, typer.Option(metavar="SHARE", help="Of groups, for testing. Default: 0.25.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="For the selection. Default: 0.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Of the clips. Default: the source's.")] = None,
    fps: Annotated[float | None, typer.Option(metavar="RATE", help="Of the clips. Default: the source's.")] = None,
    repair: Annotated[
        bool | None, typer.Option("--repair/--no-repair", help="Repair logs, or leave out what needs it.")
    ] = None,
    offset: Annotated[
        int | None, typer.Option(metavar="FRAMES", help="Use this offset for every log, not the measured one.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another dataset in OUT.")] = False,
    as_json: AsJson = False,
    report: Report = None,
    workers: Workers = None,
) -> None:
    """Write repaired, balanced, leak-free training shards."""
    _check_target(source, report, "The report", (".html", ".htm"))
    with progress_bars() as progress:
        result = playmill.curate(
            source, out, recipe, overwrite=overwrite, workers=workers, progress=progress,
            window=window, stride=stride, budget=budget, where=where, test=test, seed=seed, size=size, fps=fps,
            repair=repair, offsets=None if offset is None else {"*": offset},
        )  # fmt: skip
    terminal.say_left_out(result.audit)
    for warning in result.warnings:
        say(warning, "yellow", err=True)
    _report(result, report, workers)
    say_json(result.to_dict()) if as_json else terminal.say_curation(result)


@app.command()
def check(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A folder that curate wrote.")], as_json: AsJson = False
) -> None:
    """Check that a dataset is complete, intact and free of leaks."""
    with progress_bars() as progress:
        problems = playmill.check(out, progress=progress)
    if as_json:
        say_json({"ok": not problems, "problems": problems})
    elif problems:
        say("\n".join(problems), "red")
    else:
        say(f"{out} is complete, its checksums are right, and no source frame is in both splits.", "green")
    raise typer.Exit(int(bool(problems)))


@app.command()
def record(
    title: Annotated[str, typer.Argument(metavar="TITLE", help="The game: freedoom.")],
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The plain folder to write.")],
    episodes: Annotated[int, typer.Option(metavar="N", help="How many recordings.")] = 4,
    seconds: Annotated[float, typer.Option(metavar="S", help="The length of each.")] = 60,
    size: Annotated[str, typer.Option(metavar="WxH", help="Of the picture.")] = "640x360",
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same play.")] = 0,
    style: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A bot's style; repeat for more.")] = None,
    maps: Annotated[
        list[str] | None, typer.Option("--map", metavar="NAME", help="Such as e1m1; repeat for more.")
    ] = None,
    as_json: AsJson = False,
    workers: Workers = None,
) -> None:
    """Record bot play of a real game, with exact inputs and pose."""
    from playmill._curate.amounts import parse_size

    try:
        picture = parse_size(size)
    except ValueError as error:
        raise PlaymillError(f"--size {error}.") from None
    with progress_bars() as progress:
        ids = playmill.record(
            title, out, episodes=episodes, seconds=seconds, size=picture, seed=seed, styles=style or None,
            maps=maps or None, workers=workers, progress=progress,
        )  # fmt: skip
    say_json({"path": str(out), "episodes": ids}) if as_json else say(f"{out} holds {len(ids)} recordings of bot play.")


@app.command()
def demo(
    out: Annotated[Path, typer.Argument(metavar="[OUT]", help="The folder for everything.")] = Path("playmill-demo"),
    workers: Workers = None,
) -> None:
    """Record Freedoom, damage some recordings, then audit and curate them."""
    from playmill._demo.corpus import make_corpus

    say("1. Recording bot play of Freedoom.")
    with progress_bars() as progress:
        damage = make_corpus(out, workers, progress)
    say("\n2. Damaging some recordings on purpose:")
    for episode, how in damage.items():
        say(f"{episode}: {how}", indent=2)
    say(f"\n3. playmill audit {out / 'recordings'}")
    with progress_bars() as progress:
        terminal.say_audit(playmill.audit(out / "recordings", workers=workers, progress=progress))
    say(f"\n4. playmill curate {out / 'recordings'} {out / 'dataset'} --budget 50% --report {out / 'report.html'}")
    with progress_bars() as progress:
        result = playmill.curate(out / "recordings", out / "dataset", budget="50%", workers=workers, progress=progress)
    terminal.say_curation(result)
    _report(result, out / "report.html", workers)


def _check_target(source: Path, target: Path | None, what: str, suffixes: tuple[str, ...]) -> None:
    """Before the work, not after it."""
    if target is not None:
        if target.suffix.lower() not in suffixes or target.is_dir():
            raise PlaymillError(f"{what} {target} must be a file that ends in {' or '.join(suffixes)}.")
        refuse_inside(source, target, what)


def _report(result: "playmill.Audit | playmill.Curation", path: Path | None, workers: int | None) -> None:
    if path is not None:
        with progress_bars() as progress:
            playmill.write_report(result, path, workers=workers, progress=progress)
        say(f"The report is {path}", err=True)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"playmill {version('playmill')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    pass


def run() -> None:
    try:
        app(prog_name="playmill")
    except PlaymillError as error:
        say(f"Error: {str(error).strip()}", "red", err=True)
        sys.exit(2)
    except OSError as error:
        say(
            f"Error: {error.filename or 'a file'}: {error.strerror or error}. Check the path and the disk.",
            "red",
            err=True,
        )
        sys.exit(2)

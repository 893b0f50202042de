"""The list of commands. Each is one call of the API, and some words about its result."""

from typing import Annotated

import typer

from playmill._cli.checking import audit, check
from playmill._cli.curating import curate, measure, preview
from playmill._cli.diagnosing import compare, diagnose
from playmill._cli.grading import scene
from playmill._cli.inferring import idm
from playmill._cli.modelling import world
from playmill._cli.recording import demo, record
from playmill._cli.terminal import say

app = typer.Typer(
    help="Audit recorded play and curate it into training data for world models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (audit, diagnose, compare, measure, preview, curate, check, record, demo):
    app.command()(command)
app.add_typer(idm, name="idm")
app.add_typer(world, name="world")
app.add_typer(scene, name="scene")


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

"""What the commands say. Results go to standard output; progress and warnings go to standard error."""

import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from playmill._report.words import audit_verdict, curation_verdict, fate_words, span_words

if TYPE_CHECKING:
    from playmill import Audit, Curation
    from playmill._run.pool import Progress


def say(text: str = "", colour: str | None = None, *, indent: int = 0, err: bool = False) -> None:
    # File names and log cells are the user's text, and must not drive the terminal.
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)
    stream = sys.stderr if err else sys.stdout
    width = min(shutil.get_terminal_size().columns, 120) if stream.isatty() else 1 << 30
    wrapper = textwrap.TextWrapper(width, " " * indent, " " * indent, break_long_words=False, break_on_hyphens=False)
    text, encoding = "\n".join(map(wrapper.fill, text.split("\n"))), stream.encoding or "utf-8"
    typer.secho(text.encode(encoding, "backslashreplace").decode(encoding), fg=colour, err=err)


def say_json(content: dict[str, Any]) -> None:
    typer.echo(json.dumps(content, allow_nan=False))


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """Bars on a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(stage: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > 10:
                last = time.monotonic()
                say(f"{stage}: {done / total:.0%}", err=True)

        yield log
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    # Rich's refresh thread stays off: a thread that holds a lock while workers are forked would hang them.
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as bars:
        tasks: dict[str, TaskID] = {}

        def draw(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total, refresh=True)

        yield draw


def say_audit(audit: "Audit", *, notes: bool = False) -> None:
    say(audit_verdict(audit), "red" if audit.faulty else "green")
    for episode in audit.episodes:
        shown = [
            f for f in episode.findings if notes or f.severity == "fault" or f.kind in ("cannot_tell", "log_remark")
        ]
        if shown:
            say(f"\n{episode.id}")
        for finding in shown:
            colour = "red" if finding.severity == "fault" else "yellow"
            say(f"{finding.kind}, {span_words(finding, episode)}", colour, indent=2)
            say(finding.message, indent=4)
            if finding.repair:
                say(f"Repair: {finding.repair}", indent=4)


def say_left_out(audit: "Audit") -> None:
    for episode in audit.faulty:
        for fault in episode.faults:
            say(f"{episode.id}: {fault.kind}, {span_words(fault, episode)}. {fault.message}", "yellow", err=True)


def say_curation(curation: "Curation") -> None:
    say(curation_verdict(curation), "green")
    total = curation.manifest["source_frames"]
    say(f"Of {total:,} source frames:")
    for fate, frames in curation.manifest["fates"].items():
        share = f"{frames / total:.1%}"
        say(f"{share} {fate_words(fate)}", indent=8 - len(share))

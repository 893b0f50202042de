"""One HTML file for an audit or a curation. It holds no script and fetches nothing."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from playmill._audit.result import Audit, EpisodeAudit
from playmill._report import timeline, words
from playmill._run.files import write_text
from playmill._run.pool import Pool, Progress, no_progress

if TYPE_CHECKING:
    from playmill._curate.result import Curation

MAX_DRAWN = 300  # recordings with a timeline; a browser would choke on a whole large corpus


def write_report(
    result: "Audit | Curation", path: str | Path, *, workers: int | None = None, progress: Progress | None = None
) -> None:
    """Write a self-contained HTML report on what `audit` or `curate` returned."""
    audit = result if isinstance(result, Audit) else result.audit
    cases = sorted(audit._cases, key=lambda case: (not case.result.faults, not words.is_unchecked(case.result)))
    drawings = []
    with Pool(workers) as pool:
        for drawing in pool.map(timeline.draw, cases[:MAX_DRAWN]):
            drawings.append(drawing)
            (progress or no_progress)("Drawing the report", len(drawings), min(len(cases), MAX_DRAWN))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("playmill._report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        audit=audit,
        episodes=[case.result for case in cases],
        drawings=drawings,
        kinds=Counter(kind for episode in audit.faulty for kind in dict.fromkeys(f.kind for f in episode.faults)),
        curation=None if isinstance(result, Audit) else _curation(result),
        words=words,
        verdict_runs=_verdict_runs,
    )
    write_text(Path(path), page.encode(errors="backslashreplace").decode())


def _curation(curation: "Curation") -> dict[str, Any]:
    from playmill._report.histograms import histograms

    return {
        "result": curation,
        "recipe": curation._plan.recipe.to_yaml(),
        "histograms": histograms(curation._plan),
        "episodes": {episode["id"]: episode for episode in curation.manifest["episodes"]},
    }


def _verdict_runs(episode: EpisodeAudit) -> list[tuple[int, int, str]]:
    runs = [list(run) for _, run in groupby(episode.windows, key=lambda window: window["verdict"])]
    return [(run[0]["start_frame"], run[-1]["end_frame"], run[0]["verdict"]) for run in runs]

"""`measure`: a row of features for each window."""

from pathlib import Path
from typing import TYPE_CHECKING

from playmill._audit.corpus import audit_recordings, open_source
from playmill._curate.amounts import Amount, parse_length
from playmill._curate.table import WindowTable, build_table
from playmill._curate.windows import Cutting
from playmill._errors import PlaymillError
from playmill._run.files import atomic
from playmill._run.pool import Pool, Progress, no_progress

if TYPE_CHECKING:
    import pyarrow as pa


def measure(
    source: str | Path,
    *,
    window: int | str = 64,
    stride: int | str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> "pa.Table":
    """The features of every sound window in `source`, after repair. Lengths are frames, or seconds as in "2s"."""
    return measure_table(Path(source), window, stride, workers, progress or no_progress).to_arrow()


def measure_table(
    source: Path, window: int | str, stride: int | str | None, workers: int | None, progress: Progress
) -> WindowTable:
    cutting = Cutting(_length("window", window), _length("stride", window if stride is None else stride))
    recordings = open_source(source)
    with Pool(workers) as pool:
        return build_table(audit_recordings(recordings, pool, progress), cutting, pool, progress)


def _length(name: str, text: int | str) -> Amount:
    try:
        return parse_length(text)
    except ValueError as error:
        raise PlaymillError(f"{name} {error}.") from None


def write_table(table: "pa.Table", path: Path) -> None:
    """As Parquet or CSV, by the file's extension."""
    import pyarrow as pa
    import pyarrow.compute
    import pyarrow.csv
    import pyarrow.parquet

    with atomic(path) as partial:
        if path.suffix.lower() == ".parquet":
            pyarrow.parquet.write_table(table, partial)
            return
        # A spreadsheet would run a name that starts like a formula.
        columns = [
            pyarrow.compute.replace_substring_regex(column, r"^([=+\-@\t\r])", r"'\1")
            if column.type == pa.string()
            else column
            for column in table.columns
        ]
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), partial)

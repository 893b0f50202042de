"""A recipe's conditions, which are SQL expressions over the table of windows."""

import re
from typing import TYPE_CHECKING

import numpy as np

from playmill._curate.features import PER_CONTROL
from playmill._curate.table import join_table

if TYPE_CHECKING:
    import pyarrow as pa

# An expression can read the table and nothing else.
_SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "threads": 1,
    "lock_configuration": True,
}


def holds(expression: str, table: "pa.Table") -> tuple[np.ndarray, np.ndarray]:
    """Where the condition is true, and where it is null. Raises ValueError for a wrong one."""
    import duckdb

    try:
        with duckdb.connect(config=_SEALED) as database:  # type: ignore[arg-type]
            result = database.from_arrow(table).select(duckdb.SQLExpression(expression))
            if [str(kind) for kind in result.types] != ["BOOLEAN"]:
                raise ValueError(f'needs a condition, such as "aim_speed > 20", not {expression!r}')
            (column,) = result.fetchnumpy().values()
    except duckdb.Error as error:
        raise ValueError(f"{expression!r} is wrong: {' '.join(str(error).split(chr(10) * 2)[0].split())}") from None
    if len(column) != len(table):
        raise ValueError(f"{expression!r} must give one answer for each window")
    return np.ma.filled(column, False), np.ma.getmaskarray(column)


def check_condition(expression: str) -> str:
    """Try a condition on no windows. Which controls exist is not yet known, so any that it names do."""
    table = join_table([], [])
    for name in re.findall(rf"\b(?:{'|'.join(PER_CONTROL)})[^\s\"()<>=!+*/,-]+", expression.lower()):
        table.features[name] = np.zeros(0, np.float32)
    holds(expression, table.to_arrow())
    return expression

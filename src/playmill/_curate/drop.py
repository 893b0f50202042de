"""The windows that a recipe's `drop` leaves out."""

from typing import Literal

import numpy as np

from playmill._curate.features import FEATURES
from playmill._curate.near_duplicates import duplicate_shares
from playmill._curate.outliers import are_outliers, outlier_scores
from playmill._curate.table import WindowTable
from playmill._run.pool import Pool

# In the order in which they are applied: a menu is also a repeat, and would widen the outliers' scales.
Drop = Literal["menus", "idle", "duplicates", "outliers"]


def dropped(kind: Drop, table: WindowTable, rows: np.ndarray, rank: np.ndarray, pool: Pool) -> np.ndarray:
    """Which of `rows`. Of two copies, the one in the recording of lower `rank` stays."""
    if kind == "menus":
        return table.features["menu_share"][rows] > 0.1
    if kind == "idle":
        return table.features["away_share"][rows] > 0.5
    if kind == "duplicates":
        return duplicate_shares(table, rank, pool)[rows] > 0.5
    # The same for every seed, so that only the selection depends on it.
    return are_outliers(outlier_scores([table.features[name][rows] for name in FEATURES], np.random.default_rng(0)))

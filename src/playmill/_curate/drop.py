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


def dropped(kind: Drop, table: WindowTable, splits: list[np.ndarray], rank: np.ndarray, pool: Pool) -> np.ndarray:
    """The rows to drop, among those of each split. Of two copies, the one in the recording of lower `rank` stays."""
    rows = np.concatenate(splits)
    if kind == "menus":
        return rows[table.features["menu_share"][rows] > 0.1]
    if kind == "idle":
        return rows[table.features["away_share"][rows] > 0.5]
    if kind == "duplicates":
        return rows[duplicate_shares(table, rank, pool)[rows] > 0.5]
    # Within each split, so that the test set decides nothing about training.
    return np.concatenate([own[_are_outliers(table, own)] if len(own) else own for own in splits])


def _are_outliers(table: WindowTable, rows: np.ndarray) -> np.ndarray:
    # The same for every seed, so that only the selection depends on it.
    return are_outliers(outlier_scores([table.features[name][rows] for name in FEATURES], np.random.default_rng(0)))

"""Decide what becomes of each window."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from playmill._audit.findings import count
from playmill._audit.result import Case
from playmill._curate import select
from playmill._curate.amounts import parse_budget
from playmill._curate.recipe import Coverage, Diversity, Rare, Recipe, plain_term
from playmill._curate.split import assign_splits
from playmill._curate.table import WindowTable
from playmill._curate.where import holds
from playmill._errors import RecipeError

if TYPE_CHECKING:
    import pyarrow as pa

# Where windows with different fates overlap, a frame takes the earlier of these.
FATES = ("train", "test", "not_selected", "unmeasured", "where", "overlaps_other_split", "consent", "licence")
TRAIN, TEST, NOT_SELECTED, UNMEASURED, WHERE, OVERLAPS, CONSENT, LICENCE = range(len(FATES))

_BALANCED = ("aim_speed", "movement_speed", "input_entropy")


@dataclass
class Plan:
    recipe: Recipe  # resolved: it leaves nothing to be chosen
    table: WindowTable
    splits: list[str] = field(default_factory=list)  # for each recording
    fates: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int8))  # for each window, an index into FATES
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _arrow(self) -> "pa.Table":
        return self.table.to_arrow()

    def condition(self, name: str, expression: str) -> tuple[np.ndarray, np.ndarray]:
        try:
            return holds(expression, self._arrow)
        except ValueError as error:
            raise RecipeError(f"The recipe does not fit this source. {name}: {error}") from None

    def feature(self, name: str) -> np.ndarray:
        if name not in self.table.features:
            known = ", ".join(self.table.features)
            raise RecipeError(f"The recipe does not fit this source. select: it has no {name}, only {known}.")
        return self.table.features[name]

    def resolve(self, **fields: object) -> None:
        self.recipe = self.recipe.model_copy(update=fields)


def make_plan(recipe: Recipe, table: WindowTable) -> Plan:
    plan = Plan(recipe, table)
    plan.resolve(stride=recipe.window if recipe.stride is None else recipe.stride)
    _split(plan)
    if recipe.where is not None:
        true, null = plan.condition("where", recipe.where)
        _exclude(plan, null, "`where`")
        plan.fates[(plan.fates == TRAIN) & ~true] = WHERE
    if recipe.budget is not None:
        _select(plan)
    elif recipe.select:
        plan.warnings.append("`select` has no effect without a `budget`: every sound window is kept.")
    return plan


def _split(plan: Plan) -> None:
    recipe, cases = plan.recipe, plan.table.cases
    barred = [_barred(case, recipe) for case in cases]
    has_windows = (np.bincount(plan.table.episode, minlength=len(cases)) > 0) & [fate is None for fate in barred]
    plan.splits, moved = assign_splits(cases, has_windows.tolist(), recipe.test, recipe.split_seed, recipe.pinned)
    plan.resolve(pinned=recipe.pinned | moved)
    for group, side in moved.items():
        plan.warnings.append(
            f"No group fell to the {side} split, so {group} is pinned there. Use the written recipe when you add "
            "recordings, and it will stay."
        )
    # The shared frames are gone already unless the recipe ignores duplicates, but the rest is the same sitting.
    side_of = {case.result.id: side for case, side in zip(cases, plan.splits, strict=True)}
    fates = [
        fate if fate is not None else OVERLAPS if {side_of[o] for o in case.copy_of} - {side} else FATES.index(side)
        for case, side, fate in zip(cases, plan.splits, barred, strict=True)
    ]
    plan.fates = np.array(fates, np.int8)[plan.table.episode]
    if recipe.test and TRAIN in plan.fates and TEST not in plan.fates:
        plan.warnings.append("The test split is empty: a split needs two contributors, or two recordings without one.")


def _barred(case: Case, recipe: Recipe) -> int | None:
    for name, allowed, fate in (("licence", recipe.licence, LICENCE), ("consent", recipe.consent, CONSENT)):
        declared = case.recording.text(name)
        if allowed is not None and (declared is None or plain_term(declared) not in allowed):
            return fate
    return None


def _exclude(plan: Plan, null: np.ndarray, what: str) -> None:
    if lost := int(np.sum(null := null & (plan.fates == TRAIN))):
        plan.fates[null] = UNMEASURED
        plan.warnings.append(f"{what} excludes {count(lost, 'window')} in which it could not be measured.")


def _select(plan: Plan) -> None:
    table, budget = plan.table, parse_budget(plan.recipe.budget)
    if plan.recipe.select is None:
        measured = [name for name in _BALANCED if not np.isnan(plan.feature(name)[plan.fates == TRAIN]).any()]
        plan.resolve(select=[Coverage(coverage=measured)] if measured else [])
    # A rate holds for the whole selection only if it is shared out first.
    steps = sorted(plan.recipe.select or [], key=lambda step: not isinstance(step, Rare))
    for step in steps:
        for name in _features(step):
            _exclude(plan, np.isnan(plan.feature(name)), f"Selecting on {name}")
    pool = np.flatnonzero(plan.fates == TRAIN)
    if not len(pool):
        return
    rng = np.random.default_rng(plan.recipe.seed)
    strata = [_strata(plan, step, pool, rng) for step in steps]
    order = select.preference(strata, table.lanes[pool], rng)
    episode = table.episode[pool]
    before = np.cumsum([0, *(case.result.frames for case in table.cases)])[episode]
    starts, ends = before + table.starts[pool], before + table.ends[pool]
    seconds_per_frame = np.array([1 / (case.result.fps or 1) for case in table.cases])[episode]
    chosen = select.within_budget(order, budget, starts, ends, seconds_per_frame)
    plan.fates[pool] = NOT_SELECTED
    plan.fates[pool[chosen]] = TRAIN

    seconds = float(select.new_frames(starts, ends) @ seconds_per_frame)
    if budget.value > {"count": len(pool), "seconds": seconds + 1e-6, "share": 1}[budget.unit]:
        have = f"{count(len(pool), 'window')} ({seconds / 60:.1f} min)"
        plan.warnings.append(f"The budget of {plan.recipe.budget} cannot be met: there are {have}, and all are kept.")
    if not len(chosen):
        plan.warnings.append(f"The budget of {plan.recipe.budget} is less than one window.")
    for step, (occurs, _) in zip(steps, strata, strict=True):
        if isinstance(step, Rare) and occurs[chosen].sum() < step.rate * len(chosen) - 1:
            plan.warnings.append(
                f"The rate of {step.rate:.0%} for `{step.rare}` cannot be met: {occurs[chosen].mean():.1%} was "
                f"reached, with {occurs[chosen].sum():,} of the {occurs.sum():,} such windows."
            )


def _features(step: Coverage | Rare | Diversity) -> list[str]:
    return step.coverage if isinstance(step, Coverage) else step.diversity if isinstance(step, Diversity) else []


def _strata(plan: Plan, step: Coverage | Rare | Diversity, pool: np.ndarray, rng: np.random.Generator) -> select.Strata:
    if isinstance(step, Rare):
        return select.rare_events(plan.condition("select: rare", step.rare)[0][pool], step.rate)
    columns = [plan.feature(name)[pool] for name in _features(step)]
    if isinstance(step, Coverage):
        return select.quantile_cells(columns, step.bins)
    return select.clusters(columns, step.clusters, rng)

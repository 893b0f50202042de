"""Selection and splitting, on made-up tables."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playmill._audit.result import Case, EpisodeAudit
from playmill._curate import select
from playmill._curate.amounts import Amount
from playmill._curate.split import assign_splits
from playmill._episode.recording import Recording

seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def first(steps, count, windows, seed=0):
    order = select.preference(steps, np.zeros(windows, int), np.random.default_rng(seed))
    assert sorted(order) == list(range(windows))
    return order[:count]


def test_coverage_takes_equally_from_every_combination_of_bins():
    rng = np.random.default_rng(0)
    a = rng.normal(size=8000)
    cells = select.quantile_cells([a, a + rng.normal(size=8000)], 3)
    assert np.bincount(cells.labels).max() > 5 * np.bincount(cells.labels).min()
    assert np.bincount(cells.labels[first([cells], 900, 8000)]).tolist() == [100] * 9


def test_diversity_finds_a_small_cluster():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0, 1, 5000), rng.normal(60, 1, 100)]
    assert np.sum(first([select.clusters([values], 2, rng)], 100, 5100) >= 5000) == 50
    assert len(first([select.clusters([np.zeros(50)], 8, rng)], 10, 50)) == 10


@seeded
@given(st.integers(0, 999), st.floats(0.15, 0.9), st.integers(10, 400))
def test_steps_compose_and_a_rate_is_met_at_any_budget(seed, rate, budget):
    rng = np.random.default_rng(seed)
    occurs, cells = rng.random(6000) < 0.1, select.Strata(rng.choice(3, 6000, p=[0.5, 0.25, 0.25]))
    chosen = first([select.rare_events(occurs, rate), cells], budget, 6000, seed)
    assert abs(occurs[chosen].sum() - rate * budget) <= 1
    for part in (chosen[occurs[chosen]], chosen[~occurs[chosen]]):
        assert np.ptp(np.bincount(cells.labels[part], minlength=3)) <= 1


def test_a_common_event_is_not_lowered():
    occurs = np.arange(1000) < 700
    assert occurs[first([select.rare_events(occurs, 0.2)], 100, 1000)].sum() == 70


def test_windows_that_overlap_come_last():
    lanes = np.arange(100) % 2
    assert not lanes[select.preference([], lanes, np.random.default_rng(0))[:50]].any()


@seeded
@given(st.integers(0, 999), st.integers(1, 40), st.floats(1, 600))
def test_a_time_budget_is_filled_and_never_passed(seed, stride, seconds):
    starts = np.arange(200) * stride
    order = np.random.default_rng(seed).permutation(200)
    chosen = select.within_budget(order, Amount(seconds, "seconds"), starts, starts + 30, np.full(200, 0.1))

    def held(windows):
        return len({frame for start in starts[windows] for frame in range(start, start + 30)}) / 10

    assert held(chosen) <= seconds + 1e-6
    assert len(chosen) == 200 or held(order[: len(chosen) + 1]) > seconds


def splits(count, test=0.25, pinned=None):
    cases = [Case(Recording(f"r{i}", None, None), EpisodeAudit(f"r{i}", 1, []), f"digest{i}") for i in range(count)]
    return assign_splits(cases, [True] * count, test, 0, pinned or {})


def test_adding_recordings_moves_none():
    many, _ = splits(2000)
    assert many.count("test") == pytest.approx(500, abs=60)
    assert splits(30)[0] == many[:30]


@pytest.mark.parametrize("test", [0.001, 0.999])
def test_a_small_corpus_gets_both_splits_and_keeps_them_by_its_pins(test):
    few, pinned = splits(3, test)
    assert (set(few), len(pinned)) == ({"train", "test"}, 1)
    assert splits(40, test, pinned)[0][:3] == few

"""Corrections to a log that the audit decides on, and that every later reading of the log repeats."""

from dataclasses import dataclass, replace

import numpy as np

from playmill._episode.log import EventLog, Log, TableLog


@dataclass(frozen=True)
class LogEdits:
    clock_step: tuple[float, float] | None = None  # after this time, the clock is ahead by so many seconds
    row_per_frame: bool = False  # whether row i is frame i, whatever the times say
    totals: tuple[str, ...] = ()  # the controls that are logged as running totals
    totals_lead: bool = False  # whether a row's total leaves out that row's own motion, as a position does
    unlisted: tuple[str, ...] = ()  # the controls that are used only where nothing may be written


def edited(log: Log, edits: LogEdits) -> Log:
    """With all edits but `unlisted`."""
    if isinstance(log, EventLog):
        return _edited_events(log, edits)
    if edits.clock_step is not None:
        log = replace(log, times=_stepped(log.times, edits.clock_step))
    if edits.row_per_frame:
        log = replace(log, clock="frame", times=np.arange(float(len(log.times))))
    return _table_of_differences(log, edits) if edits.totals else log


def _stepped(times: np.ndarray, step: tuple[float, float]) -> np.ndarray:
    after, seconds = step
    return times - seconds * (times > after)


def _table_of_differences(log: TableLog, edits: LogEdits) -> TableLog:
    """The row at one end has nothing to differ from, and so is unknown."""
    end = {"append": np.nan} if edits.totals_lead else {"prepend": np.nan}
    differences = {name: np.diff(log.action_columns[name], **end) for name in edits.totals}  # type: ignore[call-overload]
    return replace(log, action_columns=log.action_columns | differences)


def _edited_events(log: EventLog, edits: LogEdits) -> EventLog:
    for name in edits.totals:
        times, totals = log.action_events[name]
        log = replace(log, action_events=log.action_events | {name: (times, np.diff(totals, prepend=totals[0]))})
    if edits.clock_step is None:
        return log
    actions, state = (
        {name: (_stepped(times, edits.clock_step), values) for name, (times, values) in events.items()}
        for events in (log.action_events, log.state_events)
    )
    return EventLog(actions, state)

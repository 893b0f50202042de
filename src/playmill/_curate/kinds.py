"""What a user should know before training on robots, or on video with no inputs."""

from collections.abc import Collection, Iterator

from playmill._audit.findings import count
from playmill._audit.result import Case
from playmill._formats.no_inputs import NoLog


def kind_warnings(cases: list[Case], drops: Collection[str]) -> Iterator[str]:
    cases = [case for case in cases if case.readable]
    bare, robots = [case for case in cases if not case.recording.has_inputs], [case for case in cases if case.arm]
    if any(isinstance(case.recording.log, NoLog) and not case.recording.log.declared for case in bare):
        yield (
            "The source has no logs, so it is taken for video with no inputs, and its samples have no actions. If that "
            'is right, declare "inputs": "none" in playmill.json.'
        )
    if 0 < len(bare) < len(cases):
        yield (
            f"Of {count(len(cases), 'recording')}, {len(bare):,} without inputs give samples with no action columns, "
            "and `none` for their provenance."
        )
    if robots and len({frozenset(case.result.controls) for case in cases if case.recording.has_inputs}) > 1:
        yield "The recordings have different controls. In a robot's samples, those that it lacks are NaN."
    if robots and "menus" in drops:
        yield "`drop: menus` passes over robots, which have none."
    if bare and "idle" in drops:
        yield "`drop: idle` passes over video with no inputs. Use `where` with `pixel_shift` instead."

"""What `curate` says of the columns, rows and files that it did not use as they stand."""

from collections import defaultdict
from collections.abc import Iterator

from playmill._audit.findings import count
from playmill._audit.result import Case

_MOST_SAID = 10


def remark_warnings(cases: list[Case]) -> Iterator[str]:
    """Each of the audit's remarks once, with the first recording that it is about."""
    about: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        for finding in case.result.findings:
            if finding.kind == "log_remark":
                about[finding.message].append(case.result.id)
    for message, (first, *others) in list(about.items())[:_MOST_SAID]:
        more = f" and {count(len(others), 'other recording')}" if others else ""
        yield f"{first}{more}: {message}"
    if len(about) > _MOST_SAID:
        yield f"`playmill audit` lists {count(len(about) - _MOST_SAID, 'more remark')}."

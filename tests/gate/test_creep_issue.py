from dataclasses import replace

import pytest

from drcompile.gate.creep_issue import IssueContent, missing_writes

A, B = "a" * 8, "b" * 8


def after(issue, alerts):
    now = IssueContent("Title", f"Text of {alerts}", alerts)
    (issue,) = missing_writes([issue] if issue else [], now) or [issue]
    issue = replace(issue, number=1)
    assert missing_writes([issue], now) == []
    return issue


@pytest.mark.parametrize(
    ("told", "left_open", "then", "is_open"),
    [
        ({A: 1}, True, [{A: 1}], True),
        ({A: 1}, True, [{}], False),
        ({A: 1}, True, [{}, {A: 1}], True),
        ({A: 1}, False, [{A: 1}], False),
        ({A: 1}, False, [{A: 2}], True),
        ({A: 1}, False, [{A: 1, B: 1}], True),
        ({A: 1, B: 1}, False, [{A: 1}], False),
        ({A: 2}, False, [{A: 1}, {A: 2}], False),
    ],
)
def test_the_issue_reopens_when_alerts_worsen_and_closes_when_they_clear(
    told, left_open, then, is_open
):
    issue = replace(after(None, told), open=left_open)
    for alerts in then:
        issue = after(issue, alerts)
    assert issue.open == is_open

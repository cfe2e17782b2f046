"""Programs that read `--json`."""

import json

from drcompile.models.report import Cause, Report
from tests.released.stored import load
from tests.support.reports import changed_by, report_of

CAUSE = ("function", "file", "instructions")
ROW = ("name", "metric", "verdict", "base_count", "head_count", "change_percent", "interval")
REPORT = ("format", "base", "head", "outcome", "error")


def documented(report):
    """The fields that docs/reference.md promises."""
    rows = [
        {key: row[key] for key in ROW}
        | {"causes": [{key: cause[key] for key in CAUSE} for cause in row["causes"]]}
        for row in report["rows"]
    ]
    return {key: report[key] for key in REPORT} | {"rows": rows}


def types(value):
    if isinstance(value, dict):
        return {key: types(each) for key, each in value.items()}
    return [types(value[0])] if isinstance(value, list) else type(value)


def test_a_stored_report_is_read_with_its_documented_fields_unchanged():
    stored = load("report.json")
    again = json.loads(Report.model_validate(stored).model_dump_json())
    assert documented(again) == documented(stored)


def test_a_new_report_has_the_documented_fields_with_the_same_types_and_words():
    stored, report = load("report.json"), report_of(changed_by(20))
    cause = Cause.model_validate(stored["rows"][0]["causes"][0])
    row = report.rows[0].model_copy(update={"causes": [cause]})
    new = json.loads(report.model_copy(update={"rows": [row]}).model_dump_json())
    assert types(documented(new)) == types(documented(stored))
    assert (new["format"], new["outcome"]) == (stored["format"], stored["outcome"])
    assert new["rows"][0]["verdict"] == stored["rows"][0]["verdict"]

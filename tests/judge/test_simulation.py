"""A small run of what `make calibrate` simulates in full."""

import pytest

from tools.calibration.simulation import SCENARIOS, recorded_noise


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.title)
def test_the_share_of_reports_is_within_its_target(scenario):
    reports = scenario.reports // 5  # Fewer could not tell one in 1,000 from one in 2,000.
    hits = scenario.count(recorded_noise(), reports)
    assert scenario.holds(hits, reports), f"{hits} of {reports}"

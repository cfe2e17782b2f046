import pytest

from drcompile.errors import UserError
from drcompile.models.measurements import read_measurements
from tests.support.reports import cycling, measurements, sampled

WHOLE = measurements(sampled("model", cycling(123456), cycling(123456)))
DATA = WHOLE.model_dump_json().encode()


def test_measurements_come_back_as_written():
    assert read_measurements(DATA) == WHOLE


@pytest.mark.parametrize("count", [b"0", b"-5", b"NaN", b"null", b"18446744073709551615", b'"7"'])
def test_an_impossible_count_is_an_error(count):
    with pytest.raises(UserError, match="Measure again"):
        read_measurements(DATA.replace(b"123456", count, 1))


def test_a_file_that_was_cut_short_is_never_a_result():
    for length in range(0, len(DATA), 7):
        with pytest.raises(UserError, match="cut short"):
            read_measurements(DATA[:length])


def test_an_unknown_format_is_named():
    with pytest.raises(UserError, match="format 9"):
        read_measurements(DATA.replace(b'"format":1', b'"format":9'))


def test_a_file_without_a_format_is_an_error():
    with pytest.raises(UserError, match="does not say which format"):
        read_measurements(DATA.replace(b'"format":1,', b""))

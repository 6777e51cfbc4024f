from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmabm.errors import InputError
from llmabm.world.calendar import DEFAULT_START, Calendar, parse_date

DATES = st.dates(date(1970, 1, 1), date(2068, 1, 1))


def test_the_default_week_starts_on_monday():
    assert [Calendar(DEFAULT_START).is_weekend(day) for day in range(8)] == [0, 0, 0, 0, 0, 1, 1, 0]


@given(DATES, st.integers(-5000, 5000))
def test_days_and_dates_agree(start, day):
    calendar = Calendar(start)
    assert calendar.day_of(calendar.date(day)) == day
    assert calendar.is_weekend(day) == (calendar.date(day).weekday() >= 5)


@given(DATES)
def test_clear_spellings_are_read(day):
    for spelling in (
        *("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", " %Y-%m-%d 00:00:00 ", "%Y-%m-%dT23:30:00+01:00"),
        *("%d %B %Y", "%b %d, %Y", "%A %d %b %Y", "%d-%b-%Y"),
    ):
        assert parse_date(day.strftime(spelling)) == day


@given(DATES, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%Y 12:00 AM"]))
def test_day_and_month_are_never_guessed(day, spelling):
    if day.day > 12 or day.day == day.month:
        assert parse_date(day.strftime(spelling)) == day
    else:
        with pytest.raises(InputError, match=f"could be .*{day}"):
            parse_date(day.strftime(spelling))


@pytest.mark.parametrize("text", ["", "7", "March 2020", "23 March", "2020-02-30", "2020-13-01", "Monday"])
def test_part_of_a_date_is_refused(text):
    with pytest.raises(InputError, match="is not a date"):
        parse_date(text)


@given(st.lists(st.sampled_from(["mar", "1", "99999999", "2020", "-", "/", ":", " ", "T", "."])).map("".join))
def test_any_text_gives_a_date_or_an_input_error(text):
    with suppress(InputError):
        parse_date(text)

//! The hybrid calendar of `java.util.GregorianCalendar`, which is Julian until October 1582.
//!
//! Hive 2 and Spark 2 stored a date as the day that has its name in that calendar. Both functions
//! keep the year, month and day, and change the count of days since 1970.

use chrono::{Datelike, Days, NaiveDate};

/// 1582-10-15. From here on the calendars agree.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
const JULIAN_MARCH_1_OF_YEAR_0: i64 = -719_470;

/// A leap day that only the Julian calendar has becomes 1 March, as in Spark's `RebaseDateTime`.
pub fn from_julian(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let days = day - JULIAN_MARCH_1_OF_YEAR_0;
    let year = (4 * days + 3).div_euclid(1461);
    let into_year = days - (1461 * year).div_euclid(4);
    let march = i32::try_from(year).ok().and_then(|year| NaiveDate::from_ymd_opt(year, 3, 1));
    let date = march.and_then(|march| march.checked_add_days(Days::new(into_year as u64)));
    date.map_or(day, |date| date.to_epoch_days().into())
}

/// `None` for the ten days that the reform left out.
pub fn to_julian(day: i64) -> Option<i64> {
    if day >= FIRST_GREGORIAN_DAY {
        return Some(day);
    }
    let date = NaiveDate::from_epoch_days(day.try_into().ok()?)?;
    let year = date.year() - i32::from(date.month() < 3);
    let into_year = day - i64::from(NaiveDate::from_ymd_opt(year, 3, 1)?.to_epoch_days());
    let julian = JULIAN_MARCH_1_OF_YEAR_0 + (1461 * i64::from(year)).div_euclid(4) + into_year;
    (julian < FIRST_GREGORIAN_DAY).then_some(julian)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(date: &str) -> i64 {
        date.parse::<NaiveDate>().unwrap().to_epoch_days().into()
    }

    #[test]
    fn days_are_those_of_java_sql_date() {
        let cases = [
            ("0001-01-01", -719_164),
            ("1000-03-01", -354_220),
            ("1500-02-28", -171_597),
            ("1582-10-04", -141_428),
            ("1582-10-15", -141_427),
        ];
        for (date, julian) in cases {
            assert_eq!(from_julian(julian), day(date));
            assert_eq!(to_julian(day(date)), Some(julian));
        }
    }

    #[test]
    fn every_day_but_ten_comes_back() {
        let days = day("0000-01-01")..day("1583-01-01");
        let lost: Vec<_> =
            days.filter(|&day| to_julian(day).map(from_julian) != Some(day)).collect();
        assert_eq!(lost, Vec::from_iter(day("1582-10-05")..=day("1582-10-14")));
    }
}

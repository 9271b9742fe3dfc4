//! Reading the times that events carry and that users type.

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};

use crate::error::{Error, Result};
use crate::json::Json;

pub type Time = DateTime<Utc>;

/// RFC 3339 in UTC, to the millisecond.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// An ISO 8601 time or date. One that names no zone is in UTC.
pub fn parse(text: &str) -> Option<Time> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()) {
        return Some(time.to_utc());
    }
    let text = text.replacen(' ', "T", 1);
    let minutes = || NaiveDateTime::parse_from_str(text.trim_end_matches('Z'), "%Y-%m-%dT%H:%M");
    let midnight = || text.parse::<NaiveDate>().map(NaiveDateTime::from);
    text.parse().or_else(|_| minutes()).or_else(|_| midnight()).ok().map(|time| time.and_utc())
}

/// A time in an event: text, or seconds, milli-, micro- or nanoseconds since 1970.
pub fn of_json(value: &Json) -> Option<Time> {
    // The units are a thousandfold apart, so a date between 1973 and 5138 fits only one of them.
    const PLAUSIBLE_SECONDS: std::ops::Range<f64> = 1e8..1e11;
    if let Some(text) = value.as_str() {
        return parse(text);
    }
    let number: f64 = value.as_number()?;
    let seconds = [1.0, 1e3, 1e6, 1e9].map(|unit| number / unit);
    let seconds = seconds.into_iter().find(|seconds| PLAUSIBLE_SECONDS.contains(seconds))?;
    DateTime::from_timestamp_micros((seconds * 1e6).round() as i64)
}

/// A time on the command line: RFC 3339, a date, or an age such as `2h`.
pub fn parse_argument(text: &str) -> Result<Time> {
    let ago = || {
        let age = chrono::TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?;
        Utc::now().checked_sub_signed(age)
    };
    parse(text).or_else(ago).ok_or_else(|| {
        Error::new(
            "give a time like 2027-01-02T02:10:00Z, a date like 2027-01-02, or an age like 2h",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_name_the_same_moment() {
        for spelling in [
            r#""2024-11-15T02:17:00Z""#,
            r#""2024-11-15T03:17:00+01:00""#,
            r#""2024-11-15T03:17:00+0100""#,
            r#""2024-11-15T02:17:00.000000""#,
            r#""2024-11-15 02:17:00""#,
            r#""2024-11-15 02:17:00 UTC""#,
            r#""2024-11-15 02:17""#,
            "1731637020",
            "1731637020.0",
            "1731637020000",
            "1731637020000000000",
        ] {
            let time = of_json(&Json::parse(spelling.as_bytes()).unwrap());
            assert_eq!(
                time.map(rfc3339).as_deref(),
                Some("2024-11-15T02:17:00.000Z"),
                "{spelling}"
            );
        }
        assert_eq!(of_json(&Json::from(12_u64)), None);
    }
}

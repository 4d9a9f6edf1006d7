//! The patterns of Java's `SimpleDateFormat`, such as `yyyy-MM-dd HH:mm:ss`.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, TimeDelta, Timelike};
use itertools::Itertools;

const LETTERS: &str = "yYMdDEuwaHkKhmsSzZX";

pub struct DatePattern(Vec<Piece>);

enum Piece {
    Text(char),
    /// A letter, and how often it repeats.
    Field(char, usize),
}

impl DatePattern {
    /// Reads a pattern as Java does. The error is the whole message.
    pub fn new(pattern: &str) -> Result<Self, String> {
        let pieces = Self::pieces(pattern);
        let unknown = pieces.iter().find_map(|piece| match piece {
            Piece::Field(letter, _) => Some(letter).filter(|letter| !LETTERS.contains(**letter)),
            Piece::Text(_) => None,
        });
        match unknown {
            Some(letter) => Err(format!(
                "the date pattern {pattern:?} has the letter {letter}; use those of {LETTERS}, and put text in single quotes"
            )),
            None => Ok(Self(pieces)),
        }
    }

    /// Reads `DD/mm/YYYY` as the day, month and year that whoever typed it meant.
    pub fn as_people_mean_it(pattern: &str) -> Self {
        let mut pieces = Self::pieces(pattern);
        let has = |letters: &str| {
            pieces.iter().any(|piece| matches!(piece, Piece::Field(it, _) if letters.contains(*it)))
        };
        let has_hour = has("Hh");
        let has_half = has("a");
        for piece in &mut pieces {
            let Piece::Field(letter, _) = piece else { continue };
            *letter = match *letter {
                'Y' => 'y',
                'D' => 'd',
                'm' if !has_hour => 'M',
                'h' if !has_half => 'H',
                other => other,
            };
        }
        Self(pieces)
    }

    fn pieces(pattern: &str) -> Vec<Piece> {
        let (mut pieces, mut quoted) = (Vec::new(), false);
        for (count, character) in pattern.chars().dedup_with_count() {
            let mut text = |count| pieces.extend((0..count).map(|_| Piece::Text(character)));
            if character == '\'' {
                text(count / 2);
                quoted ^= count % 2 == 1;
            } else if quoted || !character.is_ascii_alphabetic() {
                text(count);
            } else {
                pieces.push(Piece::Field(character, count));
            }
        }
        pieces
    }

    /// For reading with chrono. A letter that names no field, such as the `T` of ISO 8601, is text.
    pub fn to_strftime(&self) -> String {
        let mut strftime = String::new();
        for piece in &self.0 {
            let code = match *piece {
                Piece::Text('%') => "%%",
                Piece::Text(character) => &character.to_string(),
                Piece::Field('y', 2) => "%y",
                Piece::Field('y', _) => "%Y",
                Piece::Field('M', ..=2) => "%m",
                Piece::Field('d', _) => "%d",
                Piece::Field('H', _) => "%H",
                Piece::Field('h', _) => "%I",
                Piece::Field('m', _) => "%M",
                Piece::Field('s', _) => "%S",
                // chrono's code takes the point with the fraction, and both may be absent.
                Piece::Field('S', _) if strftime.ends_with('.') => {
                    strftime.pop();
                    "%.f"
                }
                Piece::Field('X', _) => "%:z",
                Piece::Field(letter @ ('M' | 'E' | 'a'), width) => {
                    word(letter, width).unwrap_or_default()
                }
                Piece::Field(letter, width) => &letter.to_string().repeat(width),
            };
            strftime.push_str(code);
        }
        strftime
    }

    pub fn format(&self, time: NaiveDateTime) -> String {
        let mut text = String::new();
        for piece in &self.0 {
            let _infallible = match *piece {
                Piece::Text(character) => text.write_char(character),
                Piece::Field('z', _) => text.write_str("UTC"),
                Piece::Field('Z', _) => text.write_str("+0000"),
                Piece::Field('X', _) => text.write_str("Z"),
                Piece::Field(letter, width) => match word(letter, width) {
                    Some(code) => write!(text, "{}", time.format(code)),
                    None => write!(text, "{:0width$}", number(letter, width, time)),
                },
            };
        }
        text
    }

    /// The time in UTC. As in Java, text after the last field is not looked at.
    pub fn parse(&self, text: &str) -> Option<NaiveDateTime> {
        self.parse_start(text)?.0.with_nanosecond(0)
    }

    /// As `java.time` reads: all of the text must fit, and `S` is a fraction of a second.
    pub fn parse_whole(&self, text: &str) -> Option<NaiveDateTime> {
        self.parse_start(text).filter(|(_, rest)| rest.is_empty()).map(|(time, _)| time)
    }

    fn parse_start<'t>(&self, mut text: &'t str) -> Option<(NaiveDateTime, &'t str)> {
        let mut nanos = 0;
        let [mut year, mut month, mut day, mut hour, mut minute, mut second] =
            [1970, 1, 1, 0, 0, 0];
        let (mut words, mut day_of_year) = (Parsed::new(), None);
        for (at, piece) in self.0.iter().enumerate() {
            let (letter, width) = match *piece {
                Piece::Text(character) => {
                    text = text.strip_prefix(character)?;
                    continue;
                }
                Piece::Field(letter, width) => (letter, width),
            };
            text = text.trim_start_matches(' ');
            if letter == 'z'
                && let Some(rest) = text.strip_prefix("UTC").or(text.strip_prefix("GMT"))
            {
                text = rest;
                continue;
            }
            if let Some(code) = word(letter, 4).filter(|_| word(letter, width).is_some()) {
                text = parse_and_remainder(&mut words, text, StrftimeItems::new(code)).ok()?;
                continue;
            }
            // The width counts only where another field follows at once, as in yyyyMMdd.
            let is_crowded = matches!(self.0.get(at + 1), Some(&Piece::Field(next, wide)) if word(next, wide).is_none());
            let most = if is_crowded { width } else { 9 };
            let digits;
            (digits, text) =
                text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
            let value: u32 = digits.parse().ok()?;
            match letter {
                'y' | 'Y' if width <= 2 && digits.len() == 2 => {
                    year = value + if value < 50 { 2000 } else { 1900 }
                }
                'y' | 'Y' => year = value,
                'M' => month = value,
                'd' => day = value,
                'D' => day_of_year = Some(value),
                'H' => hour = value,
                'k' => hour = value % 24,
                'h' | 'K' => hour = if value == 12 { 0 } else { value },
                'm' => minute = value,
                's' => second = value,
                'S' => nanos = value * 10u32.pow(9u32.checked_sub(digits.len() as u32)?),
                _ => {}
            }
        }
        let date = match day_of_year {
            Some(ordinal) => NaiveDate::from_yo_opt(year as i32, ordinal),
            None => NaiveDate::from_ymd_opt(year as i32, words.month().unwrap_or(month), day),
        };
        let time =
            date?.and_hms_opt(hour + 12 * words.hour_div_12().unwrap_or(0), minute, second)?;
        let offset = TimeDelta::seconds(words.offset().unwrap_or(0).into());
        Some((time.with_nanosecond(nanos)?.checked_sub_signed(offset)?, text))
    }
}

/// chrono's code for a field that is not a number.
fn word(letter: char, width: usize) -> Option<&'static str> {
    Some(match (letter, width) {
        ('M', 3) => "%b",
        ('M', 4..) => "%B",
        ('E', ..=3) => "%a",
        ('E', _) => "%A",
        ('a', _) => "%p",
        ('z' | 'Z' | 'X', _) => "%#z",
        _ => return None,
    })
}

fn number(letter: char, width: usize, time: NaiveDateTime) -> i64 {
    // In the United States, whose weeks Hive follows, a week belongs to the year of its Saturday.
    let to_saturday = Days::new((6 - time.weekday().num_days_from_sunday()).into());
    let saturday = || time.checked_add_days(to_saturday).unwrap_or(time);
    let year = |year: i32| i64::from(if width == 2 { year % 100 } else { year });
    i64::from(match letter {
        'y' => return year(time.year()),
        'Y' => return year(saturday().year()),
        'w' => saturday().ordinal0() / 7 + 1,
        'M' => time.month(),
        'd' => time.day(),
        'D' => time.ordinal(),
        'u' => time.weekday().number_from_monday(),
        'H' => time.hour(),
        'k' => (time.hour() + 23) % 24 + 1,
        'K' => time.hour() % 12,
        'h' => time.hour12().1,
        'm' => time.minute(),
        's' => time.second(),
        _ => time.nanosecond() / 1_000_000,
    })
}

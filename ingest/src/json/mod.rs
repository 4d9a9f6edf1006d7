//! JSON Lines: one object on each line, or several with nothing between them.

mod flat;

use std::borrow::Cow;

use foldhash::HashMap;
use serde::de::IgnoredAny;
use skep_layout::simd::are_equal;

use super::grid::{CellText, Grid, Span};
use super::part::{BadRow, Cells, Field, Part};
use super::{InputOptions, MAX_COLUMNS, column_name};
use crate::convert::{JsonObject, excerpt, json_text};

/// Sparse objects make far more cells than text, so a part is cut off at this many.
const MAX_CELLS: usize = 1 << 20;

/// Why this text, which starts like JSON, is not JSON Lines.
pub(super) fn document_advice(head: &str) -> Option<&'static str> {
    let head = head.trim_start();
    let is_array =
        head.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']));
    if is_array {
        return Some(
            "it is one JSON array, and skep reads one object a line; pipe it through `jq -c '.[]'` and load `-`",
        );
    }
    (head.lines().next()?.trim_end() == "{")
        .then_some("its JSON is spread over lines, and skep reads one object a line; pipe it through `jq -c .` and load `-`")
}

/// How many bytes at the start of `text` are whole objects, if any are.
pub(super) fn whole_objects(text: &[u8]) -> Option<usize> {
    let mut objects = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    std::iter::from_fn(|| objects.next()?.ok().map(|_| objects.byte_offset())).last()
}

/// The first object of a line that has more than one, as Kinesis Firehose writes them, and the rest.
fn first_of_several(line: &str) -> Option<(&str, &str)> {
    let mut objects = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
    objects.next()?.ok()?;
    Some(line.split_at(objects.byte_offset()))
        .filter(|(_, rest)| rest.trim_start().starts_with('{'))
}

/// Hands over the objects of `text` in one part or more. A part has the fields that its own rows name.
pub(super) fn read<E>(
    text: &str,
    newline: u8,
    first_line: u64,
    options: &InputOptions,
    mut take: impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    let (ends, mut start) = (memchr::memchr_iter(newline, text.as_bytes()).chain([text.len()]), 0);
    let lines = ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    let mut lines = lines.zip(first_line..).peekable();
    let mut rest_of_line = None;
    while rest_of_line.is_some() || lines.peek().is_some() {
        let mut table = Table::new(text, options);
        let (mut written, mut numbers, mut broken) = (Vec::new(), Vec::new(), Vec::new());
        while let Some((object, line)) = rest_of_line.take().or_else(|| lines.next()) {
            let mut object = object.trim().trim_start_matches('\u{feff}');
            if object.is_empty() {
                continue;
            }
            let mut added = table.add(object, written.len());
            if added.is_err()
                && let Some((first, rest)) = first_of_several(object)
            {
                (object, rest_of_line) = (first, Some((rest, line)));
                added = table.add(object, written.len());
            }
            match added {
                Ok(()) => {
                    written.push(object);
                    numbers.push(line);
                }
                Err(cause) => {
                    table.columns.iter_mut().for_each(|column| column.truncate(written.len()));
                    let cause = format!("{cause}. The line: {}", excerpt(object));
                    broken.push(BadRow { line, cause, cells: vec![Some(object.to_owned())] });
                }
            }
            if written.len() * table.fields.len() >= MAX_CELLS {
                break;
            }
        }
        table.columns.iter_mut().for_each(|column| column.resize(written.len(), Span::default()));
        let grid = Grid { text: table.text, columns: table.columns, nulls: &options.nulls };
        take(Part {
            fields: &table.fields,
            cells: Cells::Json(grid, written),
            lines: numbers,
            broken,
        })?;
    }
    Ok(())
}

struct Table<'a> {
    options: &'a InputOptions,
    text: CellText<'a>,
    fields: Vec<Field>,
    columns: Vec<Vec<Span>>,
    /// The field of each key as it is written; `None` if it is ignored.
    keys: HashMap<Cow<'a, str>, Option<usize>>,
    /// The same for the keys of the first object, in the order that most objects repeat.
    usual: Vec<(Cow<'a, str>, Option<usize>)>,
    flat_members: Vec<flat::Member<'a>>,
    /// How many objects were not flat. Where most are not, it is no use to try.
    others: usize,
}

impl<'a> Table<'a> {
    fn new(text: &'a str, options: &'a InputOptions) -> Self {
        let text = CellText::new(text, Some(b'"'));
        let (fields, columns, keys, usual, flat_members) = Default::default();
        Self { options, text, fields, columns, keys, usual, flat_members, others: 0 }
    }

    fn add(&mut self, object: &'a str, row: usize) -> Result<(), String> {
        if self.others <= 16 + row / 2 && flat::members(object, &mut self.flat_members).is_some() {
            for place in 0..self.flat_members.len() {
                let (key, value) = self.flat_members[place];
                if let Some(field) = self.field_at(place, key.into())? {
                    self.put(field, row, value.map(Cow::Borrowed))?;
                }
            }
            return Ok(());
        }
        self.others += 1;
        let JsonObject(members) = serde_json::from_str(object).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column ", " at character ");
            let rest = object.get(error.column().saturating_sub(1)..).unwrap_or_default();
            match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word)) {
                Some(word) => format!("JSON has no {word}; write null, or \"{word}\" in quotes"),
                None => format!("it is not a JSON object: {cause}"),
            }
        })?;
        for (place, (key, value)) in members.into_iter().enumerate() {
            let Some(field) = self.field_at(place, key)? else { continue };
            let name = &self.fields[field].name;
            let text = json_text(value).map_err(|error| format!("column `{name}`: {error}"))?;
            self.put(field, row, text)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn put(&mut self, field: usize, row: usize, text: Option<Cow<'a, str>>) -> Result<(), String> {
        let span = match text {
            None => Span::default(),
            Some(Cow::Owned(text)) => self.text.add(|out| out.push_str(&text)),
            Some(Cow::Borrowed(text)) => {
                let start = text.as_ptr().addr() - self.text.chunk.as_ptr().addr();
                Span::new(start, start + text.len())
            }
        };
        let column = &mut self.columns[field];
        if column.len() > row {
            return Err(format!("column `{}` is given twice; keep one", self.fields[field].name));
        }
        column.resize(row, Span::default());
        column.push(span);
        Ok(())
    }

    /// The field of the key that comes at this place in its object.
    #[inline(always)]
    fn field_at(&mut self, place: usize, key: Cow<'a, str>) -> Result<Option<usize>, String> {
        match self.usual.get(place) {
            Some((usual, field)) if are_equal(usual.as_bytes(), key.as_bytes()) => Ok(*field),
            Some(_) => self.field(key),
            None => {
                let field = self.field(key.clone())?;
                Ok(self.usual.push_mut((key, field)).1)
            }
        }
    }

    fn field(&mut self, key: Cow<'a, str>) -> Result<Option<usize>, String> {
        if let Some(&field) = self.keys.get(&key) {
            return Ok(field);
        }
        if self.fields.len() == MAX_COLUMNS {
            return Err("the objects have more different keys than the limit of 10,000".to_owned());
        }
        let name = column_name(&key);
        let field = (!self.options.ignores(&name)).then(|| {
            self.fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
                self.fields.push(Field::named(name));
                self.columns.push(Vec::new());
                self.fields.len() - 1
            })
        });
        self.keys.insert(key, field);
        Ok(field)
    }
}

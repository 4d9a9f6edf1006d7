//! The strings of one column of one stripe: by dictionary for as long as they repeat.

use arrow::array::Array;
use orc_rust::proto::stream::Kind;

use super::stream::{Skip, Stream};
use super::values::Encoded;
use crate::format::dictionary::Dictionary;
use crate::format::prune::Extremes;
use crate::format::strings::{Strings, least_and_greatest};

#[derive(Default)]
pub struct StringStreams {
    group: Strings,
    /// With the numbers of each finished group's values.
    dictionary: Option<(Dictionary, Vec<Vec<u32>>)>,
    data: Stream,
    lengths: Stream,
}

impl StringStreams {
    pub fn with_dictionary() -> Self {
        Self { dictionary: Some((Dictionary::new(None), Vec::new())), ..Self::default() }
    }

    /// Returns how many bytes the values hold.
    pub fn append(&mut self, array: &dyn Array) -> u64 {
        let before = self.group.bytes.len();
        self.group.extend(array);
        (self.group.bytes.len() - before) as u64
    }

    pub fn memory_size(&self) -> usize {
        let numbered = self.dictionary.as_ref().map_or(0, |(dictionary, groups)| {
            dictionary.memory_size() + groups.iter().map(|ids| 4 * ids.len()).sum::<usize>()
        });
        numbered + self.group.memory_size() + self.data.bytes.len() + self.lengths.bytes.len()
    }

    pub fn end_group(&mut self) -> Option<Extremes> {
        let mut group = std::mem::take(&mut self.group);
        let extremes = self.number(&group).unwrap_or_else(|| {
            self.write_directly(&group);
            least_and_greatest(group.iter()).map(Extremes::bytes)
        });
        group.clear();
        self.group = group;
        extremes
    }

    /// `None` if there is no dictionary, or no longer.
    fn number(&mut self, group: &Strings) -> Option<Option<Extremes>> {
        let (mut dictionary, mut groups) = self.dictionary.take()?;
        if let Some(ids) = dictionary.encode(group) {
            let extremes = dictionary.least_and_greatest(&ids).map(Extremes::bytes);
            groups.push(ids);
            self.dictionary = Some((dictionary, groups));
            return Some(extremes);
        }
        for ids in groups {
            let mut earlier = Strings::default();
            ids.iter().for_each(|&id| earlier.push(dictionary.entries.get(id as usize).bytes));
            self.write_directly(&earlier);
        }
        None
    }

    fn write_directly(&mut self, group: &Strings) {
        self.data.bytes.extend_from_slice(&group.bytes);
        self.data.end_group(Skip::Nothing);
        self.lengths.integer_group(&group.lengths().map(|n| n as i64).collect::<Vec<_>>(), false);
    }

    pub fn finish(mut self) -> Encoded {
        let Some((Dictionary { entries, .. }, groups)) = self.dictionary else {
            return Encoded::with_runs(vec![(Kind::Data, self.data), (Kind::Length, self.lengths)]);
        };
        let mut sorted: Vec<usize> = (0..entries.len()).collect();
        sorted.sort_unstable_by_key(|&id| entries.get(id).bytes);
        let (mut ranks, mut lengths, mut text) =
            (vec![0; sorted.len()], Vec::new(), Stream::default());
        for (rank, &id) in sorted.iter().enumerate() {
            ranks[id] = rank as i64;
            lengths.push(entries.get(id).bytes.len() as i64);
            text.bytes.extend_from_slice(entries.get(id).bytes);
        }
        super::runs::integers(&mut self.lengths.bytes, &lengths, false);
        for ids in groups {
            let ranked: Vec<_> = ids.iter().map(|&id| ranks[id as usize]).collect();
            self.data.integer_group(&ranked, false);
        }
        let streams = vec![
            (Kind::Data, self.data),
            (Kind::Length, self.lengths),
            (Kind::DictionaryData, text),
        ];
        Encoded::with_dictionary(streams, sorted.len())
    }
}

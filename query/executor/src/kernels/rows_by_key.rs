//! The rows of each key of a built side whose keys repeat.

use std::ops::Range;

/// So many rows of a key are copied whatever their count, and the next key's overwrite the excess.
const FEW: usize = if cfg!(test) { 2 } else { 8 };

pub struct RowsByKey {
    /// After the last key comes one with no rows, which stands for any that is absent.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl RowsByKey {
    /// `numbers` has each row's key.
    pub fn new(numbers: &[u32], keys: usize) -> Self {
        let mut starts = vec![0; keys + 2];
        numbers.iter().for_each(|number| starts[*number as usize] += 1);
        (1..keys + 2).for_each(|key| starts[key] += starts[key - 1]);
        let mut rows = vec![0; numbers.len() + FEW];
        for (row, number) in numbers.iter().enumerate().rev() {
            starts[*number as usize] -= 1;
            rows[starts[*number as usize] as usize] = row as u32;
        }
        Self { starts, rows }
    }

    #[inline]
    fn span(&self, number: u32) -> Range<usize> {
        let key = (number as usize).min(self.starts.len() - 2);
        self.starts[key] as usize..self.starts[key + 1] as usize
    }

    #[inline]
    pub fn rows_of(&self, number: u32) -> &[u32] {
        &self.rows[self.span(number)]
    }

    /// Up to `most` pairs of a place in `numbers` and a row with that key. They start at `position`,
    /// which is a place and how many of its rows have been given, and which is moved on.
    pub fn pairs(
        &self,
        numbers: &[u32],
        position: &mut (usize, usize),
        most: usize,
    ) -> (Vec<u32>, Vec<u32>) {
        let (mut places, mut rows, mut count) = (vec![0; most + FEW], vec![0; most + FEW], 0);
        let (mut place, mut given) = *position;
        while place < numbers.len() && count < most {
            let Range { start, end } = self.span(numbers[place]);
            let (own, left) = (&self.rows[start + given..], end - start - given);
            if left <= FEW && count + left <= most {
                places[count..count + FEW].fill(place as u32);
                rows[count..count + FEW].copy_from_slice(&own[..FEW]);
                (count, place, given) = (count + left, place + 1, 0);
            } else {
                let taken = left.min(most - count);
                places[count..count + taken].fill(place as u32);
                rows[count..count + taken].copy_from_slice(&own[..taken]);
                count += taken;
                (place, given) =
                    if taken == left { (place + 1, 0) } else { (place, given + taken) };
            }
        }
        *position = (place, given);
        for list in [&mut places, &mut rows] {
            list.truncate(count);
            list.shrink_to_fit();
        }
        (places, rows)
    }
}

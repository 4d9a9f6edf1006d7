//! Looks a text up once for each run of rows that repeat it, as the rows of a sorted key do.

use arrow::array::{Array, StringArray};
use skep_layout::simd::are_equal;

/// So many rows show whether runs are worth looking for.
const TRIAL_ROWS: usize = if cfg!(test) { 4 } else { 64 };

pub struct Repeats {
    /// The first row of each run.
    pub firsts: Vec<u32>,
    run_of_row: Vec<u32>,
}

impl Repeats {
    /// `None` if there are NULLs, or if few rows repeat the one before.
    pub fn of(texts: &StringArray) -> Option<Self> {
        let (ends, bytes) = (texts.value_offsets().windows(3), texts.value_data());
        let repeats = |ends: &[i32]| {
            let both = &bytes[ends[0] as usize..ends[2] as usize];
            let (before, text) = both.split_at((ends[1] - ends[0]) as usize);
            are_equal(before, text)
        };
        let trial = ends.clone().step_by((texts.len() / TRIAL_ROWS).max(1));
        if texts.null_count() > 0 || trial.filter(|ends| repeats(ends)).count() < TRIAL_ROWS / 4 {
            return None;
        }
        let (mut firsts, mut run_of_row, mut run) = (vec![0; texts.len()], vec![0; texts.len()], 0);
        for ((row, own), ends) in (1..).zip(&mut run_of_row[1..]).zip(ends) {
            firsts[run + 1] = row;
            run += usize::from(!repeats(ends));
            *own = run as u32;
        }
        firsts.truncate(run + 1);
        Some(Self { firsts, run_of_row })
    }

    /// From a number for each run to one for each row.
    pub fn spread(mut self, numbers: &[u32]) -> Vec<u32> {
        self.run_of_row.iter_mut().for_each(|run| *run = numbers[*run as usize]);
        self.run_of_row
    }
}

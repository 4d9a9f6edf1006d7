use super::{Ewah, Marker, WORD_BITS};

/// Builds a bitmap from its low end, bit by bit or word by word.
pub(crate) struct EwahBuilder {
    words: Vec<u64>,
    last_marker: usize,
    bit_length: u64,
    /// The last marker, which is stored only when it is complete.
    marker: Marker,
    /// Words pushed so far, `zeros` included.
    length: u64,
    /// Zero words held back, because a bitmap ends at its highest set bit.
    zeros: u64,
    /// The word after those, which [`Self::set`] is filling.
    open: u64,
}

impl Default for EwahBuilder {
    fn default() -> Self {
        Self::with_capacity(1)
    }
}

impl EwahBuilder {
    pub(super) fn with_capacity(words: usize) -> Self {
        let (mut words, marker) = (Vec::with_capacity(words), Marker::default());
        words.push(marker.pack());
        Self { words, last_marker: 0, bit_length: 0, marker, length: 0, zeros: 0, open: 0 }
    }

    /// Sets a bit.
    ///
    /// # Panics
    /// If the bit lies in an earlier word than the last one set.
    pub fn set(&mut self, bit: u64) {
        let word = bit / WORD_BITS;
        assert!(word >= self.length, "bits are set in ascending order");
        if word > self.length {
            self.close_word();
            self.push_run(false, word - self.length);
        }
        self.open |= 1 << (bit % WORD_BITS);
    }

    pub fn finish(mut self) -> Ewah {
        self.close_word();
        self.words[self.last_marker] = self.marker.pack();
        Ewah {
            words: self.words.into(),
            last_marker: self.last_marker,
            bit_length: self.bit_length,
        }
    }

    fn close_word(&mut self) {
        let word = std::mem::take(&mut self.open);
        self.push_word(word);
    }

    #[inline]
    pub(super) fn push_word(&mut self, word: u64) {
        if word == 0 || word == u64::MAX {
            return self.push_run(word != 0, 1);
        }
        self.store_zeros();
        if self.marker.literals == Marker::MOST_LITERALS {
            self.start_marker();
        }
        self.marker.literals += 1;
        self.words.push(word);
        self.length += 1;
        self.bit_length = self.length * WORD_BITS - u64::from(word.leading_zeros());
    }

    /// Pushes at most one marker's worth of words, all as literals. Testing each for a run would
    /// take several times as long, so the result may be longer than Hive's form of the same set.
    #[inline]
    pub(super) fn push_literals(&mut self, words: impl ExactSizeIterator<Item = u64>) {
        let count = words.len() as u64;
        self.store_zeros();
        if self.marker.literals + count > Marker::MOST_LITERALS {
            self.start_marker();
        }
        let start = self.words.len();
        self.words.extend(words);
        let pushed = &self.words[start..];
        if let Some(last) = pushed.iter().rposition(|&word| word != 0) {
            let end = (self.length + last as u64 + 1) * WORD_BITS;
            self.bit_length = end - u64::from(pushed[last].leading_zeros());
        }
        self.marker.literals += count;
        self.length += count;
    }

    pub(super) fn push_run(&mut self, bit: bool, words: u64) {
        self.length += words;
        if bit {
            self.store_zeros();
            self.store_run(true, words);
            self.bit_length = self.length * WORD_BITS;
        } else {
            self.zeros += words;
        }
    }

    #[inline]
    fn store_zeros(&mut self) {
        if self.zeros > 0 {
            let zeros = std::mem::take(&mut self.zeros);
            self.store_run(false, zeros);
        }
    }

    fn store_run(&mut self, bit: bool, mut words: u64) {
        while words > 0 {
            let Marker { bit: current, run, literals } = self.marker;
            if literals > 0 || run == Marker::LONGEST_RUN || (run > 0 && current != bit) {
                self.start_marker();
            }
            let taken = words.min(Marker::LONGEST_RUN - self.marker.run);
            self.marker.bit = bit;
            self.marker.run += taken;
            words -= taken;
        }
    }

    fn start_marker(&mut self) {
        self.words[self.last_marker] = std::mem::take(&mut self.marker).pack();
        self.last_marker = self.words.len();
        self.words.push(0);
    }
}

/// Collects ascending bit positions.
impl FromIterator<u64> for Ewah {
    fn from_iter<Bits: IntoIterator<Item = u64>>(bits: Bits) -> Self {
        let mut builder = EwahBuilder::default();
        bits.into_iter().for_each(|bit| builder.set(bit));
        builder.finish()
    }
}

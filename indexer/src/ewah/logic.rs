//! Set operations on the compressed words: a run costs one step, however long it is.

use super::{Ewah, EwahBuilder, Piece, Pieces, WORD_BITS};

impl Ewah {
    pub fn and(&self, other: &Self) -> Self {
        self.combine(other, |left, right| left & right)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.combine(other, |left, right| left | right)
    }

    pub fn and_not(&self, other: &Self) -> Self {
        self.combine(other, |left, right| left & !right)
    }

    /// The union of many, paired off in rounds so that no word is copied more than log n times.
    pub fn union(mut bitmaps: Vec<Self>) -> Self {
        while bitmaps.len() > 1 {
            let odd_one = if bitmaps.len() % 2 == 1 { bitmaps.pop() } else { None };
            let pairs = bitmaps.chunks_exact(2).map(|pair| pair[0].or(&pair[1]));
            bitmaps = pairs.chain(odd_one).collect();
        }
        bitmaps.pop().unwrap_or_default()
    }

    /// The bits below `length`.
    pub fn full(length: u64) -> Self {
        let mut builder = EwahBuilder::default();
        if length >= WORD_BITS {
            builder.push_run(true, length / WORD_BITS);
        }
        builder.push_word((1 << (length % WORD_BITS)) - 1);
        builder.finish()
    }

    fn combine(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        let mut result = EwahBuilder::with_capacity(self.words.len().min(other.words.len()));
        let (mut left, mut right) = (Cursor::new(self), Cursor::new(other));
        while left.piece.is_some() || right.piece.is_some() {
            let words = left.words().min(right.words());
            match (left.take(words), right.take(words)) {
                (Piece::Run { bit: left, .. }, Piece::Run { bit: right, .. }) => {
                    result.push_run(operation(fill(left), fill(right)) != 0, words);
                }
                (Piece::Run { bit, .. }, Piece::Literals(literals)) => {
                    push_mapped(&mut result, literals, |word| operation(fill(bit), word));
                }
                (Piece::Literals(literals), Piece::Run { bit, .. }) => {
                    push_mapped(&mut result, literals, |word| operation(word, fill(bit)));
                }
                (Piece::Literals(left), Piece::Literals(right)) => {
                    result.push_literals(left.iter().zip(right).map(|(&a, &b)| operation(a, b)));
                }
            }
        }
        result.finish()
    }
}

fn fill(bit: bool) -> u64 {
    if bit { u64::MAX } else { 0 }
}

/// Pushes literals that face a run. Where the run alone settles the outcome, they go unread.
fn push_mapped(result: &mut EwahBuilder, literals: &[u64], map: impl Fn(u64) -> u64) {
    if map(0) == map(u64::MAX) {
        result.push_run(map(0) != 0, literals.len() as u64);
    } else {
        result.push_literals(literals.iter().map(|&word| map(word)));
    }
}

/// A position in a bitmap. Past the end lie endless zeros.
struct Cursor<'a> {
    piece: Option<Piece<'a>>,
    rest: Pieces<'a>,
}

impl<'a> Cursor<'a> {
    fn new(bitmap: &'a Ewah) -> Self {
        let mut rest = bitmap.pieces();
        Self { piece: rest.next(), rest }
    }

    /// How many words are left in the current piece.
    fn words(&self) -> u64 {
        match self.piece {
            Some(Piece::Run { words, .. }) => words,
            Some(Piece::Literals(literals)) => literals.len() as u64,
            None => u64::MAX,
        }
    }

    fn take(&mut self, words: u64) -> Piece<'a> {
        let (taken, left_over) = match self.piece {
            Some(Piece::Run { bit, words: all }) => {
                (Piece::Run { bit, words }, Piece::Run { bit, words: all - words })
            }
            Some(Piece::Literals(literals)) => {
                let (taken, left_over) = literals.split_at(words as usize);
                (Piece::Literals(taken), Piece::Literals(left_over))
            }
            None => return Piece::Run { bit: false, words },
        };
        self.piece = if words == self.words() { self.rest.next() } else { Some(left_over) };
        taken
    }
}

//! An ordered map that is changed in place, and can undo its changes since it last committed.

use std::collections::BTreeMap;

use jackfield_limits::KEPT_UNDO_BYTES;
use smallvec::SmallVec;

use super::ranks::sortable_bits;
use super::{Token, is_mostly_spare};

/// A run of [`Token`]s. A number needs no allocation of its own.
type Encoded = SmallVec<[u8; 16]>;

/// A key is an integer, a number that is not NaN, or text, and all the keys of one map are of one kind.
#[derive(Clone, Default)]
pub struct Map {
    entries: Entries,
    /// For each write, its key and then, as text, what the key held before: nothing at all if it was absent.
    undo: Vec<u8>,
    /// What the first `clear` took away. Putting that back undoes all later writes, so they are not noted.
    cleared: Option<Entries>,
}

#[derive(Clone, Default)]
struct Entries {
    by_word: BTreeMap<i64, Encoded>,
    by_text: BTreeMap<Box<[u8]>, Encoded>,
    /// Whether the words stand for numbers.
    has_numbers: bool,
    /// Of the keys and values that have allocations of their own.
    heap_bytes: usize,
}

/// The word of a key that is not text. The two zeros are one key.
#[inline]
fn word_of(key: Token<'_>) -> i64 {
    match key {
        Token::Integer(integer) => integer,
        Token::Number(number) => sortable_bits((number + 0.0).to_bits() as i64),
        _ => 0,
    }
}

#[inline]
fn heap_bytes(value: &Encoded) -> usize {
    if value.spilled() { value.capacity() } else { 0 }
}

impl Entries {
    #[inline]
    fn key_of(&self, word: i64) -> Token<'static> {
        match self.has_numbers {
            true => Token::Number(f64::from_bits(sortable_bits(word) as u64)),
            false => Token::Integer(word),
        }
    }

    /// Replaces the value of `key` with what `write` makes of the old one, which is empty if there was none.
    #[inline]
    fn update(&mut self, key: Token<'_>, write: impl FnOnce(&mut Encoded)) {
        let value = if let Token::Text(text) = key {
            if !self.by_text.contains_key(text) {
                self.by_text.insert(text.into(), Encoded::new());
                self.heap_bytes += text.len();
            }
            self.by_text.get_mut(text).expect("inserted above")
        } else {
            self.has_numbers = matches!(key, Token::Number(_));
            self.by_word.entry(word_of(key)).or_default()
        };
        self.heap_bytes -= heap_bytes(value);
        write(value);
        // A map has many values, so none may keep a small buffer's allowance.
        if value.spilled() && value.capacity() > 4 * value.len() {
            value.shrink_to_fit();
        }
        self.heap_bytes += heap_bytes(value);
    }

    #[inline]
    fn remove(&mut self, key: Token<'_>) -> Option<Encoded> {
        let (value, key_bytes) = match key {
            Token::Text(text) => (self.by_text.remove(text)?, text.len()),
            _ => (self.by_word.remove(&word_of(key))?, 0),
        };
        self.heap_bytes -= key_bytes + heap_bytes(&value);
        Some(value)
    }
}

#[inline]
fn note_write(undo: &mut Vec<u8>, key: Token<'_>, old: &[u8]) {
    let out = &mut |bytes: &[u8]| undo.extend_from_slice(bytes);
    key.write(out);
    Token::Text(old).write(out);
}

impl Map {
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.by_word.len() + self.entries.by_text.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The tokens of the value at `key`.
    #[inline]
    pub fn get(&self, key: Token<'_>) -> Option<&[u8]> {
        match key {
            Token::Text(text) => self.entries.by_text.get(text),
            _ => self.entries.by_word.get(&word_of(key)),
        }
        .map(Encoded::as_slice)
    }

    /// Each key with the tokens of its value, least first.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Token<'_>, &[u8])> {
        let words = self.entries.by_word.iter().map(|(&word, value)| (self.entries.key_of(word), &value[..]));
        words.chain(self.entries.by_text.iter().map(|(text, value)| (Token::Text(text), &value[..])))
    }

    /// The least key, or the greatest, with the tokens of its value.
    #[inline]
    pub fn end(&self, is_greatest: bool) -> Option<(Token<'_>, &[u8])> {
        fn end_of<K: Ord>(entries: &BTreeMap<K, Encoded>, is_greatest: bool) -> Option<(&K, &Encoded)> {
            if is_greatest { entries.last_key_value() } else { entries.first_key_value() }
        }
        match end_of(&self.entries.by_word, is_greatest) {
            Some((&word, value)) => Some((self.entries.key_of(word), value)),
            None => end_of(&self.entries.by_text, is_greatest)
                .map(|(text, value)| (Token::Text(text), &value[..])),
        }
    }

    /// `write` appends the tokens of the value, of which there is at least one.
    #[inline]
    pub fn set(&mut self, key: Token<'_>, write: impl FnOnce(&mut Encoded)) {
        self.entries.update(key, |value| {
            if self.cleared.is_none() {
                note_write(&mut self.undo, key, value);
            }
            value.clear();
            write(value);
        });
    }

    #[inline]
    pub fn remove(&mut self, key: Token<'_>) {
        if let (Some(old), None) = (self.entries.remove(key), &self.cleared) {
            note_write(&mut self.undo, key, &old);
        }
    }

    pub fn clear(&mut self) {
        let entries = std::mem::take(&mut self.entries);
        self.cleared.get_or_insert(entries);
    }

    /// Keeps the writes so far.
    #[inline]
    pub fn commit(&mut self) {
        let (length, capacity) = (self.undo.len(), self.undo.capacity());
        if capacity > KEPT_UNDO_BYTES || is_mostly_spare::<u8>(length, capacity) {
            self.undo = Vec::new();
        }
        self.undo.clear();
        if self.cleared.is_some() {
            self.cleared = None;
        }
    }

    /// Undoes the writes since the last commit.
    pub fn roll_back(&mut self) {
        if let Some(entries) = self.cleared.take() {
            self.entries = entries;
        }
        let (mut rest, mut writes) = (&self.undo[..], Vec::new());
        while let (key, Token::Text(old)) = (Token::read(&mut rest), Token::read(&mut rest)) {
            writes.push((key, old));
        }
        for (key, old) in writes.into_iter().rev() {
            match old {
                [] => _ = self.entries.remove(key),
                _ => self.entries.update(key, |value| *value = old.into()),
            }
        }
        self.commit();
    }

    /// The memory that the writes since the last commit take to undo.
    #[inline]
    pub fn undo_bytes(&self) -> usize {
        self.undo.len()
    }

    /// An estimate of its memory. Keys that come in order leave the nodes of a tree half full.
    #[inline]
    pub fn bytes(&self) -> usize {
        /// The first node is allocated whole.
        const FIRST_NODE_BYTES: usize = 11 * size_of::<(Box<[u8]>, Encoded)>();
        let Entries { by_word, by_text, heap_bytes, .. } = &self.entries;
        let in_nodes =
            by_word.len() * size_of::<(i64, Encoded)>() + by_text.len() * size_of::<(Box<[u8]>, Encoded)>();
        size_of::<Self>() + FIRST_NODE_BYTES + 2 * in_nodes + heap_bytes + self.undo.capacity()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// In ascending order.
    const KEYS: [[Token<'static>; 5]; 3] = {
        use Token::{Integer, Number, Text};
        [
            [Integer(i64::MIN), Integer(-1), Integer(0), Integer(1), Integer(i64::MAX)],
            [Number(f64::NEG_INFINITY), Number(-2.5), Number(-1.0), Number(0.0), Number(5e-324)],
            [Text(b""), Text(b"a"), Text(b"ab"), Text(b"b"), Text(b"\xc3\xa9")],
        ]
    };

    proptest! {
        #[test]
        fn it_agrees_with_a_map_that_is_copied_at_each_commit(
            kind in 0..3usize,
            steps in prop::collection::vec((0..12u8, 0..5usize, 1..60usize), 0..80),
        ) {
            let (keys, mut map) = (KEYS[kind], Map::default());
            let (mut model, mut committed) = (BTreeMap::new(), BTreeMap::new());
            for (step, key, length) in steps {
                match step {
                    0..6 => {
                        map.set(keys[key], |value| value.resize(length, step));
                        model.insert(key, vec![step; length]);
                    }
                    6..9 => { map.remove(keys[key]); model.remove(&key); }
                    9 => { map.clear(); model.clear(); }
                    10 => { map.commit(); committed = model.clone(); }
                    _ => { map.roll_back(); model = committed.clone(); }
                }
                prop_assert!(map.iter().eq(model.iter().map(|(&key, value)| (keys[key], &value[..]))));
                prop_assert_eq!((map.end(false), map.end(true)), (map.iter().next(), map.iter().next_back()));
                prop_assert_eq!(map.get(keys[key]), model.get(&key).map(Vec::as_slice));
            }
            keys.into_iter().for_each(|key| map.remove(key));
            prop_assert_eq!(map.entries.heap_bytes, 0);
        }
    }
}

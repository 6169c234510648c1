//! A decoded string that remembers where each of its characters was written.

use std::ops::Range;

use super::Span;

#[derive(Clone, Debug)]
pub struct TextLiteral {
    pub value: String,
    /// Where the first character goes, which is all that an empty value can point at.
    origin: Span,
    /// Covers `value` in order, without gaps.
    pieces: Vec<Piece>,
}

/// A run of the value that is either a copy of its source or one escape.
#[derive(Clone, Debug)]
struct Piece {
    value_start: usize,
    source: Range<usize>,
    verbatim: bool,
}

impl TextLiteral {
    /// An empty string whose contents will begin at `origin`.
    pub fn new(origin: Span) -> Self {
        Self { value: String::new(), origin, pieces: Vec::new() }
    }

    /// Text that was worked out from the code at `origin`, to which every part of it points.
    pub fn computed(value: String, origin: Span) -> Self {
        Self { value, origin, pieces: Vec::new() }
    }

    pub fn is_computed(&self) -> bool {
        self.pieces.is_empty() && !self.value.is_empty()
    }

    /// Appends a character that was written as the bytes `source`.
    pub fn push(&mut self, character: char, source: Range<usize>) {
        let verbatim = source.len() == character.len_utf8();
        match self.pieces.last_mut() {
            Some(last) if verbatim && last.verbatim && last.source.end == source.start => {
                last.source.end = source.end;
            }
            _ => self.pieces.push(Piece { value_start: self.value.len(), source, verbatim }),
        }
        self.value.push(character);
    }

    /// Where the bytes `range` of the value were written.
    pub fn span_of(&self, range: Range<usize>) -> Span {
        let Some(last) = self.pieces.last() else { return self.origin };
        let written = |offset: usize| {
            let piece = &self.pieces[self.pieces.partition_point(|piece| piece.value_start <= offset) - 1];
            if offset >= self.value.len() {
                last.source.end..last.source.end
            } else if piece.verbatim {
                let start = piece.source.start + offset - piece.value_start;
                start..start + 1
            } else {
                piece.source.clone()
            }
        };
        let start = written(range.start).start;
        let end = if range.is_empty() { start } else { written(range.end - 1).end };
        Span::new(self.origin.file, start..end)
    }
}

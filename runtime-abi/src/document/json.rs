//! The plain reader of JSON. Beyond the standard it takes a byte-order mark, a comma before a closing bracket, any
//! escape, raw control characters, and bare words for numbers that are not finite.
//!
//! Each function gives the end of what it has read, or none once the text has broken off.

use jackfield_limits::JSON_GET_DEPTH;

use super::tokens::Text;
use super::{Document, Kind, Node, Validity};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

impl Document {
    pub(super) fn read_json(&mut self, text: &Text<'_>) {
        self.clear();
        let bytes = text.bytes();
        let mut start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        text.next_token(&mut start, &mut true);
        if u32::try_from(bytes.len()).is_err() {
            self.stop::<()>("the text is too long", 0);
        } else if let Some(mut end) = self.value(text, Node::new(Kind::Missing, start..start), 0) {
            text.next_token(&mut end, &mut true);
            if end < bytes.len() {
                self.stop::<()>("expected nothing after the object", end);
            }
        }
        self.finish();
    }

    #[cold]
    fn stop<T>(&mut self, problem: &'static str, at: usize) -> Option<T> {
        (self.breakage, self.validity) = (Some((problem, at)), Validity::Invalid);
        None
    }

    /// Adds `node`, which has its start and its key, and is in a container at `depth`.
    #[inline(always)]
    fn value(&mut self, text: &Text<'_>, node: Node, depth: usize) -> Option<usize> {
        let Some((kind, end)) = text.at(node.start as usize).usual_scalar() else {
            return self.other_value(text, node, depth);
        };
        self.add(Node { kind, end: end.position() as u32, ..node });
        Some(end.position())
    }

    /// The same for all that [`usual_scalar`](super::tokens::Cursor::usual_scalar) declines.
    #[inline(never)]
    pub(super) fn other_value(&mut self, text: &Text<'_>, node: Node, depth: usize) -> Option<usize> {
        let start = node.start as usize;
        let scalar = match text.byte(start) {
            b'{' => return self.container::<b'}'>(text, Node { kind: Kind::Object, ..node }, depth + 1),
            b'[' => return self.container::<b']'>(text, Node { kind: Kind::Array, ..node }, depth + 1),
            b'"' => self.string(text, start),
            _ => match text.non_finite_end(start) {
                Some(end) => Some((Kind::NonFinite, end)),
                None => self.stop("expected a value", start),
            },
        };
        let (kind, end) = scalar.unwrap_or((Kind::Missing, start));
        self.add(Node { kind, end: end as u32, ..node });
        scalar.map(|_| end)
    }

    #[inline(never)]
    fn string(&mut self, text: &Text<'_>, start: usize) -> Option<(Kind, usize)> {
        let (kind, end) = text.string(start).or_else(|| self.stop("a string is never closed", start))?;
        if kind == Kind::LenientString {
            self.validity = Validity::Invalid;
        } else if kind == Kind::PlainString || !text.bytes()[start..end].is_ascii() {
            self.validity = self.validity.max(Validity::NotAscii);
        }
        Some((kind, end))
    }

    #[inline]
    fn container<const CLOSER: u8>(&mut self, text: &Text<'_>, node: Node, depth: usize) -> Option<usize> {
        let mut is_compact = true;
        self.open(node);
        let end = self.contents::<CLOSER>(text, node.start as usize, depth, &mut is_compact);
        let node = self.close();
        node.end = end.map_or(node.start, |end| end as u32);
        (node.is_compact, node.is_broken) = (is_compact, end.is_none());
        end
    }

    /// `at` is the opening bracket.
    #[inline]
    fn contents<const CLOSER: u8>(
        &mut self,
        text: &Text<'_>,
        mut at: usize,
        depth: usize,
        is_compact: &mut bool,
    ) -> Option<usize> {
        if depth > JSON_GET_DEPTH {
            return self.stop("the text nests too deeply", at);
        }
        at += 1;
        let mut next = text.next_token(&mut at, is_compact);
        while next != CLOSER {
            if self.is_full() {
                return self.stop("the text has too many values", at);
            }
            let node = match CLOSER {
                b']' => Node::new(Kind::Missing, at..at),
                _ if next == b'"' => self.key(text, at, is_compact)?,
                _ => return self.stop("expected a key in double quotes", at),
            };
            at = self.value(text, node, depth)?;
            next = text.next_token(&mut at, is_compact);
            if next == b',' {
                at += 1;
                next = text.next_token(&mut at, is_compact);
                if next == CLOSER {
                    (self.validity, *is_compact) = (Validity::Invalid, false);
                }
            } else if next != CLOSER {
                return self
                    .stop(if CLOSER == b'}' { "expected `,` or `}`" } else { "expected `,` or `]`" }, at);
            }
        }
        Some(at + 1)
    }

    /// Reads a key and its colon, and gives the start of the member's node.
    #[inline]
    fn key(&mut self, text: &Text<'_>, start: usize, is_compact: &mut bool) -> Option<Node> {
        let (kind, end) = match text.at(start).plain_string_end() {
            Some(end) => (Kind::PlainString, end.position()),
            None => {
                self.string(text, start).inspect(|&(kind, _)| *is_compact &= kind != Kind::LenientString)?
            }
        };
        let mut at = end;
        if text.next_token(&mut at, is_compact) != b':' {
            return self.stop("expected `:`", at);
        }
        at += 1;
        text.next_token(&mut at, is_compact);
        let node = Node::new(Kind::Missing, at..at).with_key(start + 1..end - 1);
        Some(Node { has_escaped_key: kind != Kind::PlainString, ..node })
    }
}

//! Parses YAML text into a document with positions in bytes.
//!
//! Rule files leave operators such as `*` and `-` unquoted where YAML reserves them. The parser is given a copy
//! with those characters masked one for one, and scalars take their characters from the original.

use jackfield_limits::MAX_NESTING;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput};

use super::scalar;
use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::patchbay::read::document::{self, Data, Entry, Value};
use crate::patchbay::read::{number, too_deep};
use crate::patchbay::syntax::NodeKind;

/// The root value, unless there is none or the text is not YAML.
pub fn parse(text: &str, file: FileId, problems: &mut Vec<Diagnostic>) -> Option<Value> {
    let masked = mask_operators(text);
    let mut builder =
        Builder { events: Parser::new_from_str(&masked), text, file, problems, characters: 0, bytes: 0 };
    builder.root().unwrap_or_else(|problem| {
        problem.report(builder.problems);
        None
    })
}

/// Replaces with a letter each character that starts an operator or a filter but would start other YAML syntax.
fn mask_operators(text: &str) -> String {
    let mask = |(at, character): (usize, char)| {
        let after = &text[at + character.len_utf8()..];
        let reserved = match character {
            '*' => true,
            '-' => after.trim_start_matches(' ').starts_with([',', ']']),
            '>' => after.starts_with(['=', '.']),
            _ => false,
        };
        if reserved && text[..at].ends_with([' ', '\t', '\n', '[', ',']) { 'x' } else { character }
    };
    text.char_indices().map(mask).collect()
}

/// A problem after which nothing more can be read.
type Fatal = Box<Diagnostic>;

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    text: &'a str,
    file: FileId,
    problems: &'a mut Vec<Diagnostic>,
    /// The last position converted, as the parser counts it and in bytes. The next is always near.
    characters: usize,
    bytes: usize,
}

impl<'a> Builder<'a> {
    fn root(&mut self) -> Result<Option<Value>, Fatal> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::Scalar(text, ScalarStyle::Plain, ..), _) if text.is_empty() => {}
                (event, span) if root.is_none() => root = Some(self.value(event, span, 0)?),
                (_, span) => {
                    let problem = Diagnostic::error(span, "a file holds one YAML document");
                    problem.help("remove the `---` above, and merge the two").report(self.problems);
                    return Ok(root);
                }
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Fatal> {
        match self.events.next_event().unwrap_or(Ok((Event::StreamEnd, saphyr_parser::Span::default()))) {
            Ok((event, span)) => {
                Ok((event, Span::new(self.file, self.offset(span.start)..self.offset(span.end))))
            }
            Err(error) => Err(Box::new(self.explain(&error))),
        }
    }

    fn offset(&mut self, marker: Marker) -> usize {
        while self.characters < marker.index() && self.bytes < self.text.len() {
            (self.characters, self.bytes) =
                (self.characters + 1, self.text.ceil_char_boundary(self.bytes + 1));
        }
        while self.characters > marker.index() {
            (self.characters, self.bytes) =
                (self.characters - 1, self.text.floor_char_boundary(self.bytes - 1));
        }
        self.bytes
    }

    fn explain(&mut self, error: &ScanError) -> Diagnostic {
        let at = self.offset(*error.marker());
        let span = Span::new(self.file, at..at);
        let line = &self.text[self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)..];
        let mentions = |words: &[&str]| words.iter().any(|word| error.info().contains(word));
        let help = if mentions(&["recursion"]) {
            return too_deep(span);
        } else if line.trim_start_matches(' ').starts_with('\t') || mentions(&["tab"]) {
            "indent with spaces, not tabs"
        } else if mentions(&["escape"]) {
            "write `\\\\` for a backslash, or use single quotes"
        } else if mentions(&["quoted"]) {
            "check that each quote is closed, and followed by a comma or the end of the line"
        } else if mentions(&["flow", "bracket"]) || error.info() == "invalid indentation" {
            "check that each `[` up to here has its commas and its `]`, and indent the lines that continue it"
        } else {
            "line up the items of each list and map, and quote text that holds `: ` or starts with punctuation"
        };
        Diagnostic::error(span, format!("this is not valid YAML: {}", error.info())).help(help)
    }

    fn value(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Value, Fatal> {
        let decorated = matches!(
            &event,
            Event::Scalar(_, _, anchor, tag) | Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag)
                if *anchor != 0 || tag.is_some()
        );
        if decorated {
            Diagnostic::error(span, "jackfield reads no YAML anchors or tags")
                .help("write the value out in full, and quote text that starts with `&` or `!`")
                .report(self.problems);
        }
        match event {
            Event::Scalar(..) if decorated => Ok(Value::invalid(span)),
            Event::Scalar(decoded, style, ..) => Ok(self.scalar(&decoded, style, span)),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth >= MAX_NESTING => {
                Err(Box::new(too_deep(span)))
            }
            Event::SequenceStart(..) => self.sequence(span, depth),
            Event::MappingStart(..) => self.mapping(span, depth),
            _ => {
                Err(Box::new(Diagnostic::error(span, "expected a value").help("write the value out in full")))
            }
        }
    }

    fn sequence(&mut self, start: Span, depth: usize) -> Result<Value, Fatal> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, end) => {
                    let span = self.enclose(start, items.last().map(|item: &Value| item.span), end, ']');
                    return Ok(Value { data: Data::Array(items), span });
                }
                (event, span) => {
                    let item = self.value(event, span, depth + 1)?;
                    items.push(if items.is_empty() { self.minus_or(item) } else { item });
                }
            }
        }
    }

    /// To YAML, the head `- -` of a block list is a list of one blank item.
    fn minus_or(&self, head: Value) -> Value {
        let dash = Span { end: head.span.start + 1, ..head.span };
        match &head.data {
            Data::Array(items)
                if self.text.get(dash.range()) == Some("-")
                    && matches!(&items[..], [item] if item.span.range().is_empty()) =>
            {
                Value {
                    data: Data::Word(scalar::locate("-", ScalarStyle::Plain, self.text, dash).0),
                    span: dash,
                }
            }
            _ => head,
        }
    }

    fn mapping(&mut self, start: Span, depth: usize) -> Result<Value, Fatal> {
        let mut entries = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, end) => {
                    let span = self.enclose(start, entries.last().map(Entry::span), end, '}');
                    return Ok(Value { data: document::map(entries, self.problems), span });
                }
                (event, span) => self.value(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let blank = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text.is_empty());
            // A blank value has no place of its own, so it is found at its key.
            let value = self.value(event, span, depth + 1)?;
            let value = if blank { Value { span: key.span, ..value } } else { value };
            match key.as_str() {
                Some(name) => entries.push(Entry { key: name.to_owned(), key_span: key.span, value }),
                None => drop(key.refuse("a key must be a name", "quote text that holds `: `", self.problems)),
            }
        }
    }

    /// The span of a collection, without the blanks and comments that the parser counts into its brackets.
    fn enclose(&self, start: Span, last: Option<Span>, end: Span, closer: char) -> Span {
        let bracketed = self.text[start.start as usize..].starts_with(['[', '{'])
            && self.text[end.start as usize..].starts_with(closer);
        Span {
            end: if bracketed {
                end.start + 1
            } else {
                last.map_or(start.start, |last| last.end.max(start.start))
            },
            ..start
        }
    }

    fn scalar(&mut self, decoded: &str, style: ScalarStyle, span: Span) -> Value {
        // A lone `>` opens a folded block, but with nothing in the block it is the operator or the filter.
        let header = || self.text[span.start as usize..].split(char::is_whitespace).next();
        if style == ScalarStyle::Folded && decoded.is_empty() && header() == Some(">") {
            return self.scalar(">", ScalarStyle::Plain, Span { end: span.start + 1, ..span });
        }
        let (text, span) = scalar::locate(decoded, style, self.text, span);
        if style != ScalarStyle::Plain {
            return Value { data: Data::Quoted(text), span };
        }
        if self.text[span.range()].contains('\n') {
            Diagnostic::error(span, "this unquoted text runs on into the next line")
                .help("check the next line's indentation and the comma before it, or write long text as a `|` block")
                .report(self.problems);
            return Value::invalid(span);
        }
        let atom = match text.value.as_str() {
            "" | "null" | "nil" | "~" => Some(NodeKind::Nil),
            word @ ("true" | "false") => Some(NodeKind::Bool(word == "true")),
            word => number(word, span, self.problems),
        };
        Value { data: atom.map_or(Data::Word(text), Data::Atom), span }
    }
}

//! Reads EDN: lists, vectors, records, plain and raw strings, numbers, keywords and symbols.
//!
//! A form that is never closed ends where the next top-level form begins, so the rules after it are still read.
//! Where its bracket should go is for `brackets` to say.

use jackfield_limits::MAX_NESTING;

use super::cursor::{Cursor, Strings};
use super::{number, starts_like_number, too_deep};
use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::patchbay::options::top_level_forms;
use crate::patchbay::syntax::{Node, NodeKind};

pub fn read(text: &str, file: FileId, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let mut reader = Reader { text, cursor: Cursor::new(text, file, problems), missing: String::new() };
    let mut forms: Vec<Node> = Vec::new();
    while let Some(next) = reader.skip_blanks() {
        if is_closer(next) {
            let span = reader.cursor.next_character_span();
            reader.cursor.bump();
            let mut problem = Diagnostic::error(span, format!("this `{next}` closes nothing"));
            if let Some(form) = forms.last().filter(|form| form.as_sequence().is_some()) {
                problem = problem
                    .secondary(Span { start: form.span.end - 1, ..form.span }, "the last form ended here");
            }
            reader
                .cursor
                .report(problem.help("remove the bracket that is one too many, which may be an earlier one"));
        } else {
            forms.push(reader.form(0));
        }
    }
    forms
}

struct Reader<'a> {
    text: &'a str,
    cursor: Cursor<'a>,
    /// The closing brackets that the current top-level form has been found to lack, innermost first.
    missing: String,
}

impl Reader<'_> {
    /// Moves to the next token and returns its first character.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            self.cursor.take_while(is_blank);
            let rest = self.cursor.rest();
            if let Some(marker) = ["//", "# ", "##"].into_iter().find(|marker| rest.starts_with(marker)) {
                let start = self.cursor.at;
                self.cursor.eat(marker.trim_end());
                let span = self.cursor.span_from(start);
                let problem = Diagnostic::error(span, "this is not how a comment starts in EDN");
                self.cursor.report(problem.help("start it with `;`").replace(span, ";"));
            } else if !rest.starts_with(';') {
                return self.cursor.peek();
            }
            self.cursor.skip_line();
        }
    }

    fn form(&mut self, depth: usize) -> Node {
        let start = self.cursor.at;
        let kind = match self.cursor.peek() {
            Some('(') => self.items(')', depth).map_or(NodeKind::Invalid, NodeKind::List),
            Some('[') => self.items(']', depth).map_or(NodeKind::Invalid, NodeKind::Vector),
            Some('{') => self.items('}', depth).map_or(NodeKind::Invalid, NodeKind::Record),
            Some('"') => self.cursor.string(Strings::Edn).map_or(NodeKind::Invalid, NodeKind::Text),
            Some('#') if self.cursor.rest().starts_with("#\"") => {
                self.cursor.bump();
                self.cursor.string(Strings::Raw).map_or(NodeKind::Invalid, NodeKind::Text)
            }
            Some('\'' | '`' | '#' | '\\' | '“' | '”' | '‘') => self.foreign(depth),
            _ => self.atom(),
        };
        Node::new(kind, self.cursor.span_from(start))
    }

    /// Reads from the opening bracket that is next to its `closer`. `None` means that it was reported.
    fn items(&mut self, closer: char, depth: usize) -> Option<Vec<Node>> {
        let opener = self.cursor.next_character_span();
        if depth >= MAX_NESTING {
            self.cursor.abandon(too_deep(opener));
            return None;
        }
        self.cursor.bump();
        let mut items = Vec::new();
        while let Some(next) =
            self.skip_blanks().filter(|_| !starts_top_level_form(self.text, self.cursor.at))
        {
            if !is_closer(next) {
                items.push(self.form(depth + 1));
                continue;
            }
            if next != closer {
                let span = self.cursor.next_character_span();
                let problem = Diagnostic::error(span, format!("expected `{closer}`, found `{next}`"))
                    .secondary(opener, "to close this")
                    .help(format!("write `{closer}` here"));
                self.cursor.report(problem);
            }
            self.cursor.bump();
            return Some(items);
        }
        self.missing.push(closer);
        if depth == 0 && !self.cursor.abandoned {
            let missing = std::mem::take(&mut self.missing);
            let problem = Diagnostic::error(opener, "this bracket is never closed");
            self.cursor.report(problem.help(format!("add `{missing}`")));
        }
        None
    }

    fn atom(&mut self) -> NodeKind {
        let start = self.cursor.at;
        let word = self.cursor.take_while(|character| !ends_word(character));
        let span = self.cursor.span_from(start);
        let problem = match word {
            "nil" => return NodeKind::Nil,
            "true" | "false" => return NodeKind::Bool(word == "true"),
            ":" => Diagnostic::error(span, "this keyword has no name")
                .help("put no space after the colon: `:ms`"),
            _ if starts_like_number(word) => match number(word, span, self.cursor.problems) {
                Some(kind) => return kind,
                None => Diagnostic::error(span, format!("`{word}` is not a number"))
                    .help("write a plain decimal such as `1500` or `0.25`, or put text in double quotes"),
            },
            _ => {
                return match word.strip_prefix(':') {
                    Some(name) => NodeKind::Keyword(name.to_owned()),
                    None => NodeKind::Symbol(word.to_owned()),
                };
            }
        };
        self.cursor.report(problem);
        NodeKind::Invalid
    }

    /// Reports and skips syntax that belongs to Clojure, to full EDN or to a word processor.
    fn foreign(&mut self, depth: usize) -> NodeKind {
        let span = self.cursor.next_character_span();
        let marker = self.cursor.bump();
        self.cursor.take_while(|character| !ends_word(character));
        let attached = self.cursor.peek();
        let (message, help) = match (marker, attached) {
            (Some('#'), _) => (
                "patchbay has no sets, tags or other `#` forms",
                "use a vector or a string, or `;` for a comment",
            ),
            (Some('\'' | '`'), Some('(' | '[')) => {
                ("patchbay has no quote", "write data as a vector: `[1 2 3]`")
            }
            _ => ("this is not how a string starts", "put text between straight double quotes: `\"text\"`"),
        };
        self.cursor.report(Diagnostic::error(span, message).help(help));
        match attached {
            Some('(') => drop(self.items(')', depth)),
            Some('[') => drop(self.items(']', depth)),
            Some('{') => drop(self.items('}', depth)),
            _ => {}
        }
        NodeKind::Invalid
    }
}

/// Whether a line starts `at` there with a form that is never found inside another.
pub fn starts_top_level_form(text: &str, at: usize) -> bool {
    let name = || text[at..].strip_prefix('(')?.split(ends_word).next();
    text[..at].ends_with('\n') && name().is_some_and(|name| top_level_forms().any(|form| form == name))
}

pub fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | '\u{FEFF}')
}

pub fn is_closer(character: char) -> bool {
    matches!(character, ')' | ']' | '}')
}

pub fn ends_word(character: char) -> bool {
    is_blank(character) || is_closer(character) || matches!(character, '(' | '[' | '{' | '"' | ';')
}

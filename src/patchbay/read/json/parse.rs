//! Parses JSON text into a document with positions, reading on past the slips that people make by hand.

use jackfield_limits::MAX_NESTING;

use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::patchbay::read::cursor::{Cursor, Strings};
use crate::patchbay::read::document::{self, Data, Entry, Value};
use crate::patchbay::read::{number, too_deep};
use crate::patchbay::syntax::NodeKind;

/// The root value, unless the text is blank.
pub fn parse(text: &str, file: FileId, problems: &mut Vec<Diagnostic>) -> Option<Value> {
    let mut parser = Parser { cursor: Cursor::new(text, file, problems) };
    parser.skip_blanks()?;
    let root = parser.value(0);
    if parser.skip_blanks().is_some() && !root.is_invalid() {
        let problem =
            Diagnostic::error(parser.cursor.next_character_span(), "there is more after the JSON has ended")
                .secondary(Span { start: root.span.end - 1, ..root.span }, "it ends here")
                .help("put all the forms in one array, and check that the brackets balance");
        parser.cursor.report(problem);
    }
    Some(root)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
}

impl Parser<'_> {
    /// Moves to the next token and returns its first character.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            self.cursor.take_while(char::is_whitespace);
            let start = self.cursor.at;
            if self.cursor.eat("/*") {
                while !self.cursor.eat("*/") && self.cursor.bump().is_some() {}
            } else if self.cursor.eat("//") || self.cursor.eat("#") || self.cursor.eat(";") {
                self.cursor.skip_line();
            } else {
                return self.cursor.peek();
            }
            let problem = Diagnostic::error(self.cursor.span_from(start), "JSON has no comments");
            self.cursor.report(problem.help("remove it, or write the rules in EDN or YAML"));
        }
    }

    /// Reads the value that starts at the cursor. It takes at least one character, if any is left.
    fn value(&mut self, depth: usize) -> Value {
        let start = self.cursor.at;
        let data = match self.cursor.peek() {
            Some('[') => self.members(']', depth, |parser| Some(parser.value(depth + 1))).map(Data::Array),
            Some('{') => self
                .members('}', depth, |parser| parser.entry(depth + 1))
                .map(|entries| document::map(entries, self.cursor.problems)),
            Some('"') => self.cursor.string(Strings::Json).map(Data::Word),
            _ => Some(Data::Atom(self.atom())),
        };
        Value { data: data.unwrap_or(Data::Atom(NodeKind::Invalid)), span: self.cursor.span_from(start) }
    }

    /// Reads from the opening bracket that is next to its `closer`. `None` means that it was reported.
    fn members<T>(
        &mut self,
        closer: char,
        depth: usize,
        member: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let opener = self.cursor.next_character_span();
        if depth >= MAX_NESTING {
            self.cursor.abandon(too_deep(opener));
            return None;
        }
        self.cursor.bump();
        let mut members = Vec::new();
        let mut intact = true;
        // Each is set while it is the last thing read.
        let (mut member_end, mut comma) = (None, None);
        while let Some(next) = self.skip_blanks() {
            let span = self.cursor.next_character_span();
            match next {
                ']' | '}' => {
                    if next != closer {
                        let problem = Diagnostic::error(span, format!("expected `{closer}`, found `{next}`"));
                        let help = format!("write `{closer}` here");
                        self.cursor.report(problem.secondary(opener, "to close this").help(help));
                    } else if let Some(comma) = comma {
                        self.stray_comma(comma);
                    }
                    self.cursor.bump();
                    return intact.then_some(members);
                }
                ',' => {
                    match member_end.take() {
                        Some(_) => comma = Some(span),
                        None => self.stray_comma(span),
                    }
                    self.cursor.bump();
                }
                _ => {
                    if let Some(end) = member_end {
                        let problem =
                            Diagnostic::error(span, format!("expected `,` or `{closer}` before this"));
                        self.cursor.report(problem.help("add a comma").replace(end, ","));
                    }
                    let read = member(self);
                    intact &= read.is_some();
                    members.extend(read);
                    (member_end, comma) = (Some(self.cursor.span_from(self.cursor.at)), None);
                }
            }
        }
        if !self.cursor.abandoned {
            let problem = Diagnostic::error(opener, "this bracket is never closed");
            self.cursor
                .abandon(problem.help(format!("add `{closer}`, here or where an inner one is missing")));
        }
        None
    }

    fn stray_comma(&mut self, span: Span) {
        let problem = Diagnostic::error(span, "this comma does not separate two values");
        self.cursor.report(problem.help("remove it").replace(span, ""));
    }

    fn entry(&mut self, depth: usize) -> Option<Entry> {
        let key = self.value(depth);
        if key.as_str().is_none() {
            key.refuse("a key must be a string", "put it in double quotes", self.cursor.problems);
        }
        self.skip_blanks();
        let has_colon = self.cursor.eat(":");
        let has_value = !matches!(self.skip_blanks(), None | Some(',' | ']' | '}'));
        if !(has_colon && has_value || key.is_invalid()) {
            let problem = Diagnostic::error(key.span, "this key needs a colon and a value");
            self.cursor.report(problem.help(r#"write `"key": value`"#));
        }
        let value = has_value.then(|| self.value(depth))?;
        Some(Entry { key: key.as_str()?.to_owned(), key_span: key.span, value })
    }

    fn atom(&mut self) -> NodeKind {
        let (start, rest) = (self.cursor.at, self.cursor.rest());
        self.cursor.bump();
        self.cursor.take_while(|next| {
            !next.is_whitespace() && !matches!(next, ',' | ':' | '[' | ']' | '{' | '}' | '"')
        });
        let (word, span) = (&rest[..self.cursor.at - start], self.cursor.span_from(start));
        let problem = Diagnostic::error(span, format!("`{word}` is not a JSON value"));
        let problem = match word {
            "null" => return NodeKind::Nil,
            "true" | "false" => return NodeKind::Bool(word == "true"),
            "nil" | "None" => problem.help("write `null`"),
            "True" | "False" => problem.help(format!("write `{}`", word.to_lowercase())),
            _ if word.starts_with('(') => problem.help("a file of EDN needs a name that ends in `.edn`"),
            _ => match (number(word, span, self.cursor.problems), word.strip_prefix(':')) {
                (Some(kind), _) => return kind,
                (None, Some(name)) => problem.help(format!(r#"write a keyword as `{{"kw": "{name}"}}`"#)),
                (None, None) => problem
                    .help("put text in double quotes")
                    .replace(span, format!("\"{}\"", word.trim_matches(['\'', '“', '”']))),
            },
        };
        self.cursor.report(problem);
        NodeKind::Invalid
    }
}

//! A position in EDN or JSON text, and the double-quoted strings that the two have in common.

use crate::diagnostics::{Diagnostic, FileId, Span, TextLiteral};

#[derive(Clone, Copy, PartialEq)]
pub enum Strings {
    /// May span lines.
    Edn,
    /// EDN's `#"..."`, in which a backslash is itself, and keeps a quote after it from ending the string.
    Raw,
    /// Stay on one line, and have three more escapes.
    Json,
}

pub struct Cursor<'a> {
    text: &'a str,
    file: FileId,
    pub at: usize,
    pub problems: &'a mut Vec<Diagnostic>,
    /// The rest of the text was given up, so open brackets are not worth reporting.
    pub abandoned: bool,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, file: FileId, problems: &'a mut Vec<Diagnostic>) -> Self {
        let at = text.len() - text.trim_start_matches('\u{FEFF}').len();
        Self { text, file, at, problems, abandoned: false }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn bump(&mut self) -> Option<char> {
        self.peek().inspect(|character| self.at += character.len_utf8())
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !wanted(character)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    pub fn skip_line(&mut self) {
        self.take_while(|character| !matches!(character, '\r' | '\n'));
    }

    pub fn span_from(&self, start: usize) -> Span {
        Span::new(self.file, start..self.at)
    }

    pub fn next_character_span(&self) -> Span {
        Span::new(self.file, self.at..self.at + self.peek().map_or(0, char::len_utf8))
    }

    pub fn report(&mut self, problem: Diagnostic) {
        problem.report(self.problems);
    }

    /// Reports a problem after which nothing more can be read.
    pub fn abandon(&mut self, problem: Diagnostic) {
        self.report(problem);
        self.at = self.text.len();
        self.abandoned = true;
    }

    /// Reads the string whose opening quote is next. `None` means that it was reported.
    pub fn string(&mut self, dialect: Strings) -> Option<TextLiteral> {
        let quote = self.next_character_span();
        self.bump();
        let mut literal = TextLiteral::new(quote.after());
        let mut intact = true;
        loop {
            let start = self.at;
            let character = match self.bump() {
                Some('"') => return intact.then_some(literal),
                Some('\\') if dialect == Strings::Raw => {
                    literal.push('\\', start..self.at);
                    if let Some(kept @ ('"' | '\\')) = self.peek() {
                        self.bump();
                        literal.push(kept, start + 1..self.at);
                    }
                    continue;
                }
                Some('\\') => self.escape(start, dialect),
                Some('\r' | '\n') if dialect == Strings::Json => break,
                Some('\r') if self.eat("\n") => Some('\n'),
                Some(character) => Some(character),
                None => break,
            };
            match character {
                Some(character) => literal.push(character, start..self.at),
                None => intact = false,
            }
        }
        let help = match dialect {
            Strings::Edn | Strings::Raw => "add a closing `\"`, here or to an earlier string",
            Strings::Json => "add a closing `\"`; a line break inside a string is written `\\n`",
        };
        self.abandon(Diagnostic::error(quote, "this string is never closed").help(help));
        None
    }

    /// Reads what follows the backslash at `start`.
    fn escape(&mut self, start: usize, dialect: Strings) -> Option<char> {
        let character = match (self.bump()?, dialect) {
            ('n', _) => Some('\n'),
            ('r', _) => Some('\r'),
            ('t', _) => Some('\t'),
            ('b', Strings::Json) => Some('\u{8}'),
            ('f', Strings::Json) => Some('\u{c}'),
            (same @ ('"' | '\\'), _) | (same @ '/', Strings::Json) => Some(same),
            ('u', _) => self.unicode_escape(),
            _ => None,
        };
        if character.is_none() {
            let message = format!("`{}` is not a valid escape", self.text[start..self.at].trim_end());
            let help = "write `\\\\` for a backslash; the other escapes are `\\n`, `\\r`, `\\t`, `\\\"` and `\\uXXXX`";
            self.report(Diagnostic::error(self.span_from(start), message).help(help));
        }
        character
    }

    fn unicode_escape(&mut self) -> Option<char> {
        let first = self.code_unit()?;
        let second =
            if (0xD800..0xDC00).contains(&first) && self.eat("\\u") { self.code_unit() } else { None };
        char::decode_utf16([first].into_iter().chain(second)).next()?.ok()
    }

    fn code_unit(&mut self) -> Option<u16> {
        let digits =
            self.rest().get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        self.at += digits.len();
        u16::from_str_radix(digits, 16).ok()
    }
}

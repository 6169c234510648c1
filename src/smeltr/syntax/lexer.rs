//! Cuts Smeltr text into tokens. The last is always `End`.
//!
//! Each `>` is a token of its own, since it may close a type; the parser joins `>>` and `>=`.

use jackfield_limits::MAX_TOKENS;

use super::Pattern;
use crate::diagnostics::{Diagnostic, FileId, Span};

/// Words that can be a name only after a dot or as a key.
pub const RESERVED: [&str; 21] = [
    "let",
    "if",
    "else",
    "switch",
    "case",
    "default",
    "for",
    "while",
    "break",
    "continue",
    "function",
    "return",
    "try",
    "catch",
    "finally",
    "throw",
    "as",
    "true",
    "false",
    "null",
    "undefined",
];

/// Longest first. Those that the language lacks are here so that the parser can name the fix.
const SYMBOLS: [&str; 48] = [
    "...", "**=", "<<=", "&&=", "||=", "??=", "=>", "==", "!=", "<=", "<<", "&&", "||", "??", "**", "++",
    "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "(", ")", "[", "]", "{", "}", ",", ";", ":", ".", "?",
    "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!",
];

/// JavaScript that has a plain equivalent: what was written, what it is read as, and why.
const RESPELT: [(&str, &str, &str); 3] = [
    ("===", "==", "write `==`, which never converts its operands"),
    ("!==", "!=", "write `!=`, which never converts its operands"),
    ("?.", ".", "leave it out: reading from null already gives null"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Name,
    Reserved,
    Symbol,
    /// Without its sign, so it may not fit an `i64`.
    Integer(u64),
    Float(f64),
    Text(Box<str>),
    Pattern(Box<Pattern>),
    /// Already reported.
    Invalid,
    End,
}

/// What the parser took a token for, where its text does not say. The formatter goes by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Prefix,
    Infix,
    /// The second character of `>>` or `>=`.
    RestOfInfix,
    /// The `{` of statements or of cases, and not of an object.
    Block,
    /// `case` or `default`.
    Label,
}

/// What a token is the first of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    Statement,
    /// The one statement of an `if` or an `else` that has no braces.
    Branch,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub role: Role,
    pub starts: Option<Start>,
    /// Empty for a string, so that no string is taken for a symbol.
    pub text: &'a str,
    pub span: Span,
}

impl<'a> Token<'a> {
    fn new(kind: Kind, text: &'a str, span: Span) -> Self {
        Self { kind, role: Role::Plain, starts: None, text, span }
    }

    pub fn is_word(&self) -> bool {
        matches!(self.kind, Kind::Name | Kind::Reserved)
    }
}

/// A template comes as `` ` ``, then strings and `${` ... `}` groups, then `` ` ``.
pub fn tokens<'a>(text: &'a str, file: FileId, problems: &mut Vec<Diagnostic>) -> Vec<Token<'a>> {
    let mut lexer = Lexer { text, file, at: 0, tokens: Vec::new(), braces: Vec::new(), problems };
    while let Some(first) = lexer.skip_blanks() {
        lexer.token(first);
        if let Some(excess) = lexer.tokens.get(MAX_TOKENS) {
            Diagnostic::error(excess.span, format!("by here the program has over {MAX_TOKENS} tokens"))
                .help("put its data in a lookup table, or split it")
                .report(lexer.problems);
            lexer.tokens = Vec::new();
            break;
        }
    }
    let end = lexer.tokens.last().map_or(Span::new(file, 0..0), |last| last.span.after());
    lexer.tokens.push(Token::new(Kind::End, "", end));
    lexer.tokens
}

/// Whether a name could follow `text`, which it cannot in a comment, a string or a pattern.
pub fn ends_in_code(text: &str) -> bool {
    let text = format!("{text} name");
    let tokens = tokens(&text, FileId::default(), &mut Vec::new());
    matches!(&tokens[..], [.., last, _] if last.kind == Kind::Name && last.span.end as usize == text.len())
}

pub struct Lexer<'a, 'p> {
    pub text: &'a str,
    file: FileId,
    pub at: usize,
    tokens: Vec<Token<'a>>,
    /// The braces that are open. For a `${`, where its template began.
    braces: Vec<Option<Span>>,
    problems: &'p mut Vec<Diagnostic>,
}

impl<'a> Lexer<'a, '_> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn bump(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|character| self.at += character.len_utf8())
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

    pub fn span_from(&self, start: usize) -> Span {
        Span::new(self.file, start..self.at)
    }

    /// Reports the text from `start` to here.
    pub fn refuse(&mut self, start: usize, message: impl Into<String>, help: impl Into<String>) -> Kind {
        Diagnostic::error(self.span_from(start), message).help(help).report(self.problems);
        Kind::Invalid
    }

    fn push(&mut self, kind: Kind, start: usize) {
        let text =
            if matches!(kind, Kind::Text(_) | Kind::Invalid) { "" } else { &self.text[start..self.at] };
        self.tokens.push(Token::new(kind, text, self.span_from(start)));
    }

    /// Moves to the next token and returns its first character.
    fn skip_blanks(&mut self) -> Option<char> {
        loop {
            self.take_while(|character| character.is_whitespace() || character == '\u{FEFF}');
            let start = self.at;
            if self.eat("/*") {
                match self.rest().find("*/") {
                    Some(length) => self.at += length + "*/".len(),
                    None => {
                        let kind = self.refuse(start, "this comment is never closed", "end it with `*/`");
                        self.at = self.text.len();
                        self.push(kind, start);
                    }
                }
                continue;
            }
            if self.eat("#") {
                self.refuse(start, "`#` does not start a comment", "write `//`");
            } else if !self.eat("//") {
                return self.rest().chars().next();
            }
            self.take_while(|character| !matches!(character, '\r' | '\n'));
        }
    }

    fn token(&mut self, first: char) {
        let start = self.at;
        let kind = match first {
            '0'..='9' => self.number(),
            '"' | '\'' => self.string(first),
            '/' if !self.after_operand() => self.pattern(),
            '`' => {
                self.bump();
                self.push(Kind::Symbol, start);
                return self.template(self.span_from(start));
            }
            _ if first == '@' || is_name_part(first) => self.word(),
            _ => return self.symbol(),
        };
        self.push(kind, start);
    }

    /// Whether a `/` here would divide.
    fn after_operand(&self) -> bool {
        match &self.tokens[..] {
            [.., dot, word] if dot.text == "." && word.is_word() => true,
            [.., last] if matches!(last.kind, Kind::Symbol | Kind::Reserved) => {
                matches!(last.text, ")" | "]" | "}" | "`" | "true" | "false" | "null" | "undefined")
            }
            tokens => !tokens.is_empty(),
        }
    }

    fn word(&mut self) -> Kind {
        let start = self.at;
        self.bump();
        self.take_while(is_name_part);
        let word = &self.text[start..self.at];
        let Some(odd) = word.chars().find(|&character| character == '@' || !character.is_ascii()) else {
            return if RESERVED.contains(&word) { Kind::Reserved } else { Kind::Name };
        };
        let dot = self.tokens.last().filter(|last| last.text == ".").map(|dot| dot.span);
        let fix = format!("{}[\"{word}\"]", if dot.is_some() { "" } else { "$" });
        let span = self.span_from(start);
        Diagnostic::error(span, format!("a bare name cannot hold `{odd}`"))
            .help(format!("write `{fix}`"))
            .replace(dot.map_or(span, |dot| dot.to(span)), fix)
            .report(self.problems);
        Kind::Invalid
    }

    fn symbol(&mut self) {
        let (start, rest) = (self.at, self.rest());
        if let Some((written, meant, help)) =
            RESPELT.into_iter().find(|(written, ..)| rest.starts_with(written))
            && !(written == "?." && rest[2..].starts_with(|next: char| next.is_ascii_digit()))
        {
            self.at += written.len();
            let span = self.span_from(start);
            let meant = if meant == "." && self.rest().starts_with(['[', '(']) { "" } else { meant };
            let help = if meant == "." { "write `.`: reading from null already gives null" } else { help };
            Diagnostic::error(span, format!("Smeltr has no `{written}`"))
                .help(help)
                .replace(span, meant)
                .report(self.problems);
            self.tokens.extend((!meant.is_empty()).then_some(Token::new(Kind::Symbol, meant, span)));
            return;
        }
        let Some(symbol) = SYMBOLS.into_iter().find(|symbol| self.eat(symbol)) else {
            let help = match self.bump() {
                Some('“' | '”' | '‘' | '’') => "put text between straight quotes: `\"text\"`",
                _ => "remove it, or put it in a string",
            };
            let kind =
                self.refuse(start, format!("`{}` means nothing here", &self.text[start..self.at]), help);
            return self.push(kind, start);
        };
        self.push(Kind::Symbol, start);
        if symbol == "{" {
            self.braces.push(None);
        } else if symbol == "}"
            && let Some(Some(opener)) = self.braces.pop()
        {
            self.template(opener);
        }
    }

    /// Reads on in the template that began at `opener`, up to its end or its next `${`.
    fn template(&mut self, opener: Span) {
        let start = self.at;
        let text = self.characters(|rest| rest.starts_with('`') || rest.starts_with("${"));
        if !text.is_empty() {
            self.push(Kind::Text(text.into()), start);
        }
        let start = self.at;
        if self.eat("${") {
            self.braces.push(Some(opener));
        } else if !self.eat("`") {
            Diagnostic::error(opener, "this template is never closed")
                .help("end it with a backtick")
                .report(self.problems);
            return self.push(Kind::Invalid, start);
        }
        self.push(Kind::Symbol, start);
    }
}

/// Whether `name` can be written without quotes.
pub fn is_bare_name(name: &str) -> bool {
    name.chars().all(|character| character.is_ascii() && is_name_part(character))
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && !RESERVED.contains(&name)
}

/// Takes letters of any script, so that a name which holds one is refused whole.
pub fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$')
}

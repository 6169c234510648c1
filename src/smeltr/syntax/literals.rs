//! Reads the tokens that have a value: numbers, strings and patterns.

use super::Pattern;
use super::lexer::{Kind, Lexer, is_name_part};

impl Lexer<'_, '_> {
    pub fn number(&mut self) -> Kind {
        let start = self.at;
        let hex = self.eat("0x") || self.eat("0X");
        let digits = self.take_while(|next| next.is_digit(if hex { 16 } else { 10 }));
        let fraction = !hex && self.digits_after(&["."]);
        let exponent = !hex && self.digits_after(&["e", "E", "e+", "E+", "e-", "E-"]);
        let glued = self.take_while(is_name_part);
        let written = &self.text[start..self.at];
        if digits.is_empty() || !glued.is_empty() {
            let help = "write a number as `1000`, `1.5e3` or `0xff`, and a field so named as `$[\"...\"]`";
            return self.refuse(start, format!("`{written}` is not a number"), help);
        }
        if !fraction && !exponent {
            // Whether it fits depends on a minus sign, so the parser decides.
            return Kind::Integer(u64::from_str_radix(digits, if hex { 16 } else { 10 }).unwrap_or(u64::MAX));
        }
        match written.parse() {
            Ok(value) if f64::is_finite(value) => Kind::Float(value),
            _ => self.refuse(start, "this number does not fit `f64`", "the largest is about 1.8e308"),
        }
    }

    /// Takes one of `markers` and the digits after it, if there is a digit.
    fn digits_after(&mut self, markers: &[&str]) -> bool {
        let rest = self.rest();
        let before_digit = |marker: &&&str| {
            rest.strip_prefix(**marker)
                .is_some_and(|after| after.starts_with(|next: char| next.is_ascii_digit()))
        };
        let Some(marker) = markers.iter().find(before_digit) else { return false };
        self.eat(marker);
        self.take_while(|next| next.is_ascii_digit());
        true
    }

    pub fn string(&mut self, quote: char) -> Kind {
        let start = self.at;
        self.bump();
        let text = self.characters(|rest| rest.starts_with([quote, '\r', '\n']));
        if !self.rest().starts_with(quote) {
            let help = format!("add `{quote}`; a line break in a string is written `\\n`");
            return self.refuse(start, "this string is not closed on its line", help);
        }
        self.bump();
        Kind::Text(text.into())
    }

    /// Decodes text up to where `ends` holds, or the source does.
    pub fn characters(&mut self, ends: impl Fn(&str) -> bool) -> String {
        let mut text = String::new();
        while !ends(self.rest())
            && let Some(character) = self.bump_line_aware()
        {
            text.extend(if character == '\\' { self.escape() } else { Some(character) });
        }
        text
    }

    /// The next character, with CRLF counting as one line feed.
    fn bump_line_aware(&mut self) -> Option<char> {
        if self.eat("\r\n") { Some('\n') } else { self.bump() }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Option<char> {
        let start = self.at - 1;
        let character = match self.bump_line_aware()? {
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'v' => Some('\u{b}'),
            '0' => Some('\0'),
            'x' => self.hex_digits(2).and_then(char::from_u32),
            'u' => self.unicode_escape(),
            other => Some(other),
        };
        if character.is_none() {
            let help =
                "write `\\xHH`, `\\uHHHH` or `\\u{H...}` for a whole character, or `\\\\` for a backslash";
            self.refuse(start, "this escape names no character", help);
        }
        character
    }

    fn unicode_escape(&mut self) -> Option<char> {
        let first = self.code_point()?;
        if !(0xD800..0xDC00).contains(&first) || !self.eat("\\u") {
            return char::from_u32(first);
        }
        let pair = [first, self.code_point()?].map(|unit| u16::try_from(unit).unwrap_or_default());
        char::decode_utf16(pair).next()?.ok()
    }

    fn code_point(&mut self) -> Option<u32> {
        if !self.eat("{") {
            return self.hex_digits(4);
        }
        let digits = self.take_while(|next| next.is_ascii_hexdigit());
        self.eat("}").then(|| u32::from_str_radix(digits, 16).ok())?
    }

    fn hex_digits(&mut self, count: usize) -> Option<u32> {
        let digits =
            self.rest().get(..count).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        self.at += count;
        u32::from_str_radix(digits, 16).ok()
    }

    pub fn pattern(&mut self) -> Kind {
        let start = self.at;
        self.bump();
        let (mut source, mut in_class, mut escaped) = (String::new(), false, false);
        loop {
            let Some(character) = self.rest().chars().next().filter(|next| !matches!(next, '\r' | '\n'))
            else {
                let help = "end it with `/`, and write `\\/` for a slash or `\\[` for a bracket";
                return self.refuse(start, "this pattern is not closed on its line", help);
            };
            self.bump();
            match character {
                '/' if escaped => drop(source.pop()),
                '/' if !in_class => break,
                '[' | ']' if !escaped => in_class = character == '[',
                _ => {}
            }
            source.push(character);
            escaped = character == '\\' && !escaped;
        }
        let flags_start = self.at;
        let flags = self.take_while(is_name_part);
        let bad = |&(index, flag): &(usize, char)| {
            !matches!(flag, 'i' | 'm' | 's') || flags[..index].contains(flag)
        };
        let help = match flags.char_indices().find(bad) {
            None => return Kind::Pattern(Box::new(Pattern { source, flags: flags.to_owned() })),
            Some((_, 'g')) => "leave out `g`: `replaceAll` and `split` take every match",
            Some(_) => "the flags are `i`, `m` and `s`, each given once",
        };
        self.refuse(flags_start, format!("a pattern cannot have the flags `{flags}`"), help)
    }
}

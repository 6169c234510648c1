//! Writes tokens, with the comments and line breaks that were between them. Both languages share this.

use jackfield_limits::MAX_INDENT;

pub struct Page {
    text: String,
    /// Once a line has ended, all end as it did.
    line_end: Option<&'static str>,
    has_windows_lines: bool,
    is_empty: bool,
    /// In characters.
    pub column: usize,
    /// Of the current line.
    pub indent: usize,
}

/// How a token is set apart from the one before it.
#[derive(Clone, Copy, Default)]
pub struct Spacing {
    /// If it starts a line.
    pub indent: usize,
    /// For comments on lines of their own before it.
    pub comment_indent: usize,
    /// If it does not start a line.
    pub is_spaced: bool,
    pub line: Line,
    pub follows_opener: bool,
    pub is_closer: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Line {
    #[default]
    AsWritten,
    New,
    /// Unless a comment has ended it.
    Same,
}

impl Page {
    pub fn new(source: &str) -> Self {
        let text = if source.starts_with('\u{FEFF}') { "\u{FEFF}" } else { "" }.to_owned();
        Self {
            text,
            line_end: None,
            has_windows_lines: source.contains("\r\n"),
            is_empty: true,
            column: 0,
            indent: 0,
        }
    }

    pub fn write(&mut self, token: &str) {
        self.text += token;
        self.is_empty = false;
        self.column = match token.rsplit_once('\n') {
            Some((_, last_line)) => last_line.chars().count(),
            None => self.column + token.chars().count(),
        };
    }

    /// Writes what stands for `gap`, which is the source between two tokens.
    pub fn separate(&mut self, mut gap: &str, spacing: Spacing) {
        let mut is_first = true;
        loop {
            let rest =
                gap.trim_start_matches(|each: char| each.is_whitespace() || matches!(each, ',' | '\u{FEFF}'));
            let blanks = &gap[..gap.len() - rest.len()];
            let breaks = blanks.matches('\n').count().max(blanks.matches('\r').count());
            let has_blank_line = breaks > 1 && !(is_first && spacing.follows_opener);
            if rest.is_empty() {
                let starts_line = match spacing.line {
                    Line::New => true,
                    Line::Same if is_first => false,
                    _ => breaks > 0,
                };
                if starts_line {
                    self.break_line(blanks, has_blank_line && !spacing.is_closer, spacing.indent);
                } else if !self.is_empty && if is_first { spacing.is_spaced } else { !blanks.is_empty() } {
                    self.write(" ");
                }
                return;
            }
            if breaks > 0 {
                self.break_line(blanks, has_blank_line, spacing.comment_indent);
            } else if !self.is_empty {
                // Authors line up the comments at the ends of their lines.
                let least = usize::from(!(spacing.follows_opener && rest.starts_with("/*")));
                self.write(&" ".repeat(blanks.matches(' ').count().max(least)));
            }
            let length = match rest.strip_prefix("/*") {
                Some(inside) => inside.find("*/").map(|length| length + "/**/".len()),
                None => rest.find(['\r', '\n']),
            };
            let (comment, after) = rest.split_at(length.unwrap_or(rest.len()));
            self.write(comment.trim_end());
            (is_first, gap) = (false, after);
        }
    }

    /// `blanks` are what the source has in its place.
    fn break_line(&mut self, blanks: &str, has_blank_line: bool, indent: usize) {
        if !self.is_empty {
            let is_windows =
                if blanks.contains('\n') { blanks.contains("\r\n") } else { self.has_windows_lines };
            let line_end = self.line_end.get_or_insert(if is_windows { "\r\n" } else { "\n" });
            self.text += &line_end.repeat(1 + usize::from(has_blank_line));
            (self.indent, self.column) = (indent.min(MAX_INDENT), 0);
            self.write(&" ".repeat(self.indent));
        }
    }

    /// `gap` is what follows the last token.
    pub fn finish(mut self, gap: &str) -> String {
        self.separate(gap, Spacing { line: Line::New, is_closer: true, ..Spacing::default() });
        self.text
    }
}

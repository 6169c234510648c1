//! The layout of EDN: each line is indented from the bracket that it is in, and closing brackets end lines.

use super::page::{Line, Page, Spacing};
use crate::patchbay::config;
use crate::patchbay::read::tokens::{Kind, Token, tokens};

/// The arguments of these are all alike, so they line up under the first. So do those of `->`, `+` and other signs,
/// and the options of a link.
const ALIGNED: [&str; 9] = ["and", "or", "cond", "do", "min", "max", "str", "str-concat", "not="];

struct Open<'a> {
    column: usize,
    is_list: bool,
    /// The indentation of its line, if nothing else follows it there.
    hanging_from: Option<usize>,
    items: usize,
    head: &'a str,
    /// The column of the first argument, if that is on the line of the head.
    first_argument: Option<usize>,
    /// Whether the last item was the keyword of an option.
    awaits_value: bool,
}

impl Open<'_> {
    fn indent(&self, next: &Token<'_>) -> usize {
        let is_aligned = ALIGNED.contains(&self.head)
            || config::FORMS.contains(&self.head)
            || !self.head.contains(char::is_alphabetic);
        let is_rule = matches!(self.head, "on" | "every");
        match self.first_argument {
            _ if !self.is_list => self.hanging_from.map_or(self.column + 1, |indent| indent + 2),
            _ if self.items == 0 => self.column + 1,
            Some(column) if is_aligned => column,
            // A rule's options stand apart from its body.
            _ if is_rule && (self.awaits_value || next.text.starts_with(':')) => self.column + 4,
            _ => self.column + 2,
        }
    }
}

/// `text` must have no syntax errors.
pub fn lay_out(text: &str) -> String {
    let (tokens, mut page, mut open, mut end) = (tokens(text), Page::new(text), Vec::<Open<'_>>::new(), 0);
    for (position, token) in tokens.iter().enumerate() {
        let gap = &text[end..token.range.start];
        let follows_opener = open.last().is_some_and(|list| list.items == 0);
        let is_closer = matches!(token.kind, Kind::Closer(_));
        let line = match open.last() {
            None => Line::New,
            Some(list) if is_closer || follows_opener && list.is_list => Line::Same,
            Some(_) => Line::AsWritten,
        };
        let is_spaced = !follows_opener && !is_closer;
        if is_spaced && !open.is_empty() && gap.split(';').next().is_some_and(|blanks| blanks.contains(',')) {
            page.write(",");
        }
        let indent = open.last().map_or(0, |list| list.indent(token));
        page.separate(
            gap,
            Spacing { indent, comment_indent: indent, is_spaced, line, follows_opener, is_closer },
        );

        if let Some(list) = open.last_mut() {
            match list.items {
                0 => list.head = token.text,
                1 if !has_line_break(gap) => list.first_argument = Some(page.column),
                _ => {}
            }
            list.items += 1;
            list.awaits_value = !list.awaits_value && token.text.starts_with(':');
        }
        end = token.range.end;
        match token.kind {
            Kind::Opener(closer) => {
                let first = tokens.get(position + 1).filter(|next| !matches!(next.kind, Kind::Closer(_)));
                let ends_line = first.is_some_and(|next| has_line_break(&text[end..next.range.start]));
                open.push(Open {
                    column: page.column,
                    is_list: closer == ')',
                    hanging_from: ends_line.then_some(page.indent),
                    items: 0,
                    head: "",
                    first_argument: None,
                    awaits_value: false,
                });
            }
            Kind::Closer(_) => _ = open.pop(),
            Kind::Text | Kind::Word => {}
        }
        page.write(token.text);
    }
    page.finish(&text[end..])
}

fn has_line_break(gap: &str) -> bool {
    gap.contains(['\r', '\n'])
}

//! The layout of Smeltr: two spaces for each bracket that a line is in, and two more where it continues another.

use super::page::{Line, Page, Spacing};
use crate::smeltr::syntax::{Role, Start, Token, TokenKind};

const STEP: usize = 2;

/// An open bracket, or the program.
#[derive(Default)]
struct Open {
    /// The indentation of its closing bracket.
    outer: usize,
    /// That of its statements or items.
    inner: usize,
    /// That of the line on which the current statement or item began.
    item: usize,
    is_block: bool,
    /// The parentheses after `if` or `while`. Their further lines must not look like the body.
    is_condition: bool,
    has_labels: bool,
    /// The indentation of each `if` in the current statement that can still have an `else`.
    conditionals: Vec<usize>,
}

/// A token, or a whole template, which is left as it is.
struct Piece<'t> {
    token: &'t Token<'t>,
    source: &'t str,
    is_keyword: bool,
}

impl Piece<'_> {
    fn is(&self, keyword: &str) -> bool {
        self.is_keyword && self.token.text == keyword
    }

    fn is_opener(&self) -> bool {
        matches!(self.token.text, "(" | "[" | "{")
    }

    fn is_closer(&self) -> bool {
        matches!(self.token.text, ")" | "]" | "}")
    }

    /// Whether a `(` or a `[` after it would call or index it.
    fn ends_operand(&self) -> bool {
        self.token.role == Role::Plain
            && !self.is_keyword
            && (self.token.kind != TokenKind::Symbol || self.is_closer() || self.token.text == "`")
    }
}

/// `tokens` are those of `text`, which must have no syntax errors.
pub fn lay_out(text: &str, tokens: &[Token<'_>]) -> String {
    let (mut page, mut open, mut outer) =
        (Page::new(text), Open { is_block: true, ..Open::default() }, Vec::new());
    // What the next bracket is indented from: the current line, or the line that opened the bracket just closed.
    let (mut anchor, mut end, mut previous) = (0, 0, None::<Piece<'_>>);
    for piece in pieces(text, tokens) {
        let (token, start) = (piece.token, piece.token.span.start as usize);
        let follows_opener = previous.as_ref().is_some_and(Piece::is_opener);
        let follows_comma = previous.as_ref().is_some_and(|previous| previous.token.text == ",");
        let starts_item = token.starts.is_some() || !open.is_block && (follows_opener || follows_comma);
        let statements = open.inner + if open.has_labels { STEP } else { 0 };
        let indent = match token.starts {
            Some(Start::Statement) => statements,
            Some(Start::Branch) => open.item + STEP,
            None if piece.is_closer() => open.outer,
            None if token.role == Role::Label || starts_item => open.inner,
            None if piece.is("else") => open.conditionals.pop().unwrap_or(open.item),
            None if piece.is("catch") || piece.is("finally") || token.role == Role::Block => open.item,
            None if open.is_condition && open.item == open.outer => open.item + 2 * STEP,
            None => open.item + STEP,
        };
        let spacing = Spacing {
            indent,
            comment_indent: if piece.is_closer() { statements } else { indent },
            is_spaced: previous.as_ref().is_some_and(|previous| is_spaced(previous, &piece, &open)),
            line: Line::AsWritten,
            follows_opener,
            is_closer: piece.is_closer(),
        };
        let gap = &text[end..start];
        page.separate(gap, spacing);
        if gap.contains(['\r', '\n']) {
            anchor = page.indent;
        }
        page.write(piece.source);

        if token.starts == Some(Start::Statement) {
            open.conditionals.clear();
        }
        if starts_item || piece.is("else") {
            open.item = anchor;
        }
        open.conditionals.extend(piece.is("if").then_some(anchor));
        open.has_labels |= token.role == Role::Label;
        if piece.is_opener() {
            let inner = Open {
                outer: anchor,
                inner: anchor + STEP,
                item: anchor,
                is_block: token.role == Role::Block,
                is_condition: previous.is_some_and(|previous| previous.is("if") || previous.is("while")),
                ..Open::default()
            };
            outer.push(std::mem::replace(&mut open, inner));
        } else if piece.is_closer() {
            anchor = open.outer;
            open = outer.pop().unwrap_or_default();
        }
        (end, previous) = (start + piece.source.len(), Some(piece));
    }
    page.finish(&text[end..])
}

/// Whether there is a space between two pieces on one line, the second of which is in `open` or closes it.
fn is_spaced(left: &Piece<'_>, right: &Piece<'_>, open: &Open) -> bool {
    let (left_role, right_role) = (left.token.role, right.token.role);
    match (left.token.text, right.token.text) {
        (_, "," | ";") | ("{", "}") => false,
        ("{", _) | (_, "}") => open.is_block,
        // Joined, they would look like JavaScript's `--`.
        ("-", "-") => true,
        _ if left_role == Role::Prefix || right_role == Role::RestOfInfix => false,
        _ if left_role == Role::Infix || right_role == Role::Infix || right.token.starts.is_some() => true,
        ("(" | "[" | "." | "..." | "<", _) | (_, ")" | "]" | "." | ":" | "<" | ">") => false,
        (_, "(" | "[") => !left.ends_operand(),
        _ => true,
    }
}

fn pieces<'t>(text: &'t str, tokens: &'t [Token<'t>]) -> Vec<Piece<'t>> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while tokens[at].kind != TokenKind::End {
        let (token, last) =
            (&tokens[at], at + if tokens[at].text == "`" { template_length(&tokens[at..]) } else { 0 });
        // A reserved word can name a field.
        let is_field = at > 0 && tokens[at - 1].text == "." || tokens[at + 1].text == ":";
        let is_keyword = token.kind == TokenKind::Reserved && !is_field;
        pieces.push(Piece { token, source: &text[token.span.to(tokens[last].span).range()], is_keyword });
        at = last + 1;
    }
    pieces
}

/// The position of the backtick that ends the template which `tokens` start with.
fn template_length(tokens: &[Token<'_>]) -> usize {
    let mut open = Vec::new();
    let ends = |token: &Token<'_>| {
        match token.text {
            "}" => _ = open.pop(),
            "`" if open.last() == Some(&true) => _ = open.pop(),
            "`" | "${" | "{" => open.push(token.text == "`"),
            _ => {}
        }
        open.is_empty()
    };
    tokens.iter().position(ends).unwrap_or(0)
}

//! Finds the places where a missing bracket could go in EDN, or a surplus one come from, going by the indentation.
//!
//! Indentation says which line is meant, but not where in that line. The checker chooses among those places.

use std::collections::HashSet;

use jackfield_limits::{MAX_REPAIR_PLACES, MAX_REPAIRED_TOKENS};

use super::edn;
use super::tokens::{Kind, Token, tokens};
use crate::diagnostics::{FileId, Span};
use crate::patchbay::syntax::Node;

/// A form whose brackets do not match.
pub struct Imbalance {
    /// The bracket that the reader reported.
    pub reported: Span,
    /// Each gives a different tree.
    pub repairs: Vec<Repair>,
}

pub struct Repair {
    pub span: Span,
    /// Empty if the bracket at `span` is to go.
    pub text: String,
    /// What would then be read. Their spans mean nothing.
    pub forms: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Placed {
    kind: Kind,
    column: usize,
    starts_line: bool,
}

pub fn imbalances(text: &str, file: FileId, most: usize) -> Vec<Imbalance> {
    let tokens = tokens(text);
    let starts_form = |token: &Token<'_>| edn::starts_top_level_form(text, token.range.start);
    let forms =
        tokens.chunk_by(|_, next| !starts_form(next)).filter(|form| form.len() <= MAX_REPAIRED_TOKENS);
    forms.filter_map(|form| imbalance(text, file, form)).take(most).collect()
}

fn imbalance(text: &str, file: FileId, form: &[Token<'_>]) -> Option<Imbalance> {
    let placed = place(text, form);
    let reported = Span::new(file, form[misplaced_lines(&placed).err()?].range.clone());
    let count = |wanted: fn(Kind) -> bool| form.iter().filter(|token| wanted(token.kind)).count();
    let missing = count(|kind| matches!(kind, Kind::Opener(_)))
        .checked_sub(count(|kind| matches!(kind, Kind::Closer(_))));

    let (mut edits, mut open) = (Vec::new(), Vec::new());
    for (position, token) in form.iter().enumerate() {
        match token.kind {
            Kind::Opener(closer) => open.push(closer),
            Kind::Closer(_) => _ = open.pop(),
            Kind::Text | Kind::Word => {}
        }
        let (kept, range, added): (_, _, String) = match (missing, token.kind) {
            (Some(missing), _) => {
                (position + 1, token.range.end..token.range.end, open.iter().rev().take(missing).collect())
            }
            (None, Kind::Closer(_)) => (position, token.range.clone(), String::new()),
            (None, _) => continue,
        };
        let closers =
            added.chars().map(|closer| Placed { kind: Kind::Closer(closer), column: 0, starts_line: false });
        let edited =
            placed[..kept].iter().copied().chain(closers).chain(placed[position + 1..].iter().copied());
        edits.extend(misplaced_lines(&edited.collect::<Vec<_>>()).ok().map(|lines| (lines, range, added)));
    }
    let fewest = edits.iter().map(|&(lines, ..)| lines).min();
    edits.retain(|&(lines, ..)| Some(lines) == fewest);
    if edits.len() > MAX_REPAIR_PLACES {
        edits.clear();
    }

    let (start, end, mut trees) = (form[0].range.start, form[form.len() - 1].range.end, HashSet::new());
    let repairs = edits.into_iter().rev().filter_map(|(_, range, added)| {
        let (edited, mut problems) =
            ([&text[start..range.start], &added, &text[range.end..end]].concat(), Vec::new());
        let forms = edn::read(&edited, file, &mut problems);
        let is_new = trees.insert(forms.iter().map(Node::to_string).collect::<Vec<_>>());
        (problems.is_empty() && is_new).then(|| Repair { span: Span::new(file, range), text: added, forms })
    });
    Some(Imbalance { reported, repairs: repairs.collect() })
}

fn place(text: &str, form: &[Token<'_>]) -> Vec<Placed> {
    let (mut at, mut column) = (text[..form[0].range.start].rfind('\n').map_or(0, |newline| newline + 1), 0);
    let mut previous_end = at;
    let placed = form.iter().map(|token| {
        for character in text[at..token.range.start].chars() {
            column = if character == '\n' { 0 } else { column + 1 };
        }
        let starts_line = text[previous_end..token.range.start].contains('\n');
        (at, previous_end) = (token.range.start, token.range.end);
        Placed { kind: token.kind, column, starts_line }
    });
    placed.collect()
}

/// How many lines are indented as if they belonged to another bracket, or else the token that matches none.
fn misplaced_lines(tokens: &[Placed]) -> Result<usize, usize> {
    let (mut open, mut just_closed, mut lines) = (Vec::<usize>::new(), None::<usize>, 0);
    for (position, token) in tokens.iter().enumerate() {
        if let Kind::Closer(closer) = token.kind {
            just_closed = Some(
                open.pop().filter(|&opener| tokens[opener].kind == Kind::Opener(closer)).ok_or(position)?,
            );
            continue;
        }
        let is_indented_under = |opener: usize| token.column > tokens[opener].column;
        let looks_outside = open.last().is_some_and(|&opener| !is_indented_under(opener));
        let looks_inside = just_closed.take().is_some_and(is_indented_under);
        lines += usize::from(token.starts_line && (looks_outside || looks_inside));
        if let Kind::Opener(_) = token.kind {
            open.push(position);
        }
    }
    open.first().map_or(Ok(lines), |&outermost| Err(outermost))
}

//! Smeltr's grammar: text in, a tree and errors out.
//!
//! Knows no types or functions. Parsing always yields a tree, with `Invalid` where something was reported, and
//! the tree is never deeper than `MAX_TREE_DEPTH`.

mod lexer;
mod literals;
mod mentions;
mod parser;
#[cfg(test)]
pub mod tests;
mod tree;

pub use lexer::{Kind as TokenKind, RESERVED, Role, Start, Token, ends_in_code, is_bare_name, is_name_part};
pub use mentions::Mentions;
pub use parser::type_names;
pub use tree::*;

use crate::diagnostics::{Diagnostic, FileId, Sources};

pub fn parse(sources: &Sources, file: FileId, problems: &mut Vec<Diagnostic>) -> Block {
    parse_with_tokens(sources, file, problems).0
}

/// The last token is `End`.
pub fn parse_with_tokens<'s>(
    sources: &'s Sources,
    file: FileId,
    problems: &mut Vec<Diagnostic>,
) -> (Block, Vec<Token<'s>>) {
    let text = sources.text(file);
    parser::program(text, lexer::tokens(text, file, problems), problems)
}

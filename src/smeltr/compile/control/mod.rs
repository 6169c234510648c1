//! Statements, and the paths that they make through a program.

pub mod exceptions;
pub mod flow;
pub mod functions;
pub mod loops;
pub mod statements;

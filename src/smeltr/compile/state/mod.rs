//! What lasts from one record to the next, and the transaction that each record is.
//!
//! A state variable is a local that is loaded when a record starts and stored when it commits, so undoing costs
//! nothing. A map is too large for that: it is changed in place, and keeps what it needs to undo the changes.

pub mod declarations;
pub mod maps;
pub mod publish;
pub mod transaction;

use std::collections::BTreeMap;
use std::sync::Arc;

use jackfield_jit::ir::Var;

use self::declarations::Variable;
use self::publish::SubjectParts;
use crate::diagnostics::Span;
use crate::program::{Extern, Slot};

/// What a program is part of.
#[derive(Clone, Copy, Default)]
pub struct Surroundings<'s> {
    /// What [`Program::state_slots`](crate::smeltr::Program::state_slots) became in the rule's layout.
    pub slots: &'s [Slot],
    pub owner: Owner,
    /// The C functions that the rule file has declared.
    pub externs: &'s [Arc<Extern>],
    /// If the code is to show its steps, how the source of one is laid out.
    pub step_line: Option<fn(&str) -> String>,
    /// If the code is to note which statement raises each exception, the first number that it may give a site.
    pub first_site: Option<usize>,
}

/// Whose key the state belongs to.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Rule,
    /// A rule with `:key`.
    KeyedRule,
    /// No rule: there is one state, and nowhere to publish.
    Command,
}

pub struct State<'a> {
    pub surroundings: Surroundings<'a>,
    /// By their slots in the `Env`.
    variables: BTreeMap<usize, Variable<'a>>,
    /// Where each declaration at the top level names its variable.
    declared_at: Vec<Span>,
    /// The messages that wait for the record to commit. It is assigned at each `publish`.
    outbox: Var,
    /// Of each `publish` call.
    pub subjects: BTreeMap<Span, SubjectParts>,
}

impl<'a> State<'a> {
    pub fn new(surroundings: Surroundings<'a>, outbox: Var) -> Self {
        let (variables, declared_at, subjects) = Default::default();
        Self { surroundings, variables, declared_at, outbox, subjects }
    }

    /// Whether there is anything to commit or to undo. It is known once the whole program has been lowered.
    pub fn needs_transaction(&self) -> bool {
        !self.variables.is_empty() || !self.subjects.is_empty()
    }

    pub fn externs(&self) -> &'a [Arc<Extern>] {
        self.surroundings.externs
    }

    pub fn holds(&self, slot: usize) -> bool {
        self.variables.contains_key(&slot)
    }
}

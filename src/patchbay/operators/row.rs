//! The shape of an operator's row.
//!
//! Each row has its own type of parameters: the values that are settled at load, such as a window or a pattern.
//! Only that row's functions ever see them.

use std::sync::Arc;

use jackfield_jit::ir::{Label, Var};

use crate::patchbay::check::Arguments;
use crate::patchbay::kinds::Kinds;
use crate::patchbay::lower::Lowering;
use crate::patchbay::properties::Properties;
use crate::patchbay::tree::{Call, Expr};

pub struct Operator<C: Checked> {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The YAML reader also goes by this, for whether the operator takes `:ms`, a `WINDOW` or a `FIELD`.
    pub usage: &'static str,
    /// Takes the call's arguments, and gives its type and any parameters.
    pub check: fn(&mut Arguments<'_, '_>) -> C,
    /// Is given the expressions that the check took, even if it reported an error.
    pub declare: fn(&[Expr], &C::Parameters) -> Properties,
    /// Gives the call's value, or jumps to the label for nil. It runs only if no error was reported.
    pub lower: fn(&mut Lowering<'_>, &Call, &C::Parameters, Label) -> Var,
    pub manual: Manual,
}

/// An operator's entry in the manual. Its example is the body of a rule on `in`.
pub struct Manual {
    pub text: &'static str,
    pub example: &'static str,
    /// Payloads, `@MS` to move the clock, or whole rows in JSON.
    pub given: &'static [&'static str],
    /// `SUBJECT|payload`
    pub emits: &'static [&'static str],
}

/// What a check gives: `Kinds`, or `(Kinds, parameters)`.
pub trait Checked {
    type Parameters: Send + Sync;

    fn split(self) -> (Kinds, Self::Parameters);
}

impl Checked for Kinds {
    type Parameters = ();

    fn split(self) -> (Kinds, ()) {
        (self, ())
    }
}

impl<P: Send + Sync> Checked for (Kinds, P) {
    type Parameters = P;

    fn split(self) -> Self {
        self
    }
}

/// A row, whatever the type of its parameters.
pub trait AnyOperator: Sync {
    fn name(&self) -> &'static str;
    fn aliases(&self) -> &'static [&'static str];
    fn usage(&self) -> &'static str;
    fn manual(&self) -> &Manual;
    /// Gives a call that has no slot yet.
    fn check(&'static self, arguments: Arguments<'_, '_>) -> Call;
}

impl<C: Checked> AnyOperator for Operator<C> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn aliases(&self) -> &'static [&'static str] {
        self.aliases
    }

    fn usage(&self) -> &'static str {
        self.usage
    }

    fn manual(&self) -> &Manual {
        &self.manual
    }

    fn check(&'static self, mut arguments: Arguments<'_, '_>) -> Call {
        let (kinds, parameters) = (self.check)(&mut arguments).split();
        let (arguments, window) = arguments.finish();
        Call {
            operator: self.name,
            properties: (self.declare)(&arguments, &parameters),
            lower: Arc::new(move |lowering, call, nil| (self.lower)(lowering, call, &parameters, nil)),
            arguments,
            window,
            slot: None,
            captures: Vec::new(),
            kinds,
        }
    }
}

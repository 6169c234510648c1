//! Following the input's undeclared members through a program, so that a record that still has them as they came is
//! written without opening them. If nothing else reads them, the calls that open and edit them are dropped.

use std::sync::Arc;

use hashbrown::HashMap;
use jackfield_jit::ir::Var;
use jackfield_smeltr_library::json::Undeclared;
use jackfield_smeltr_library::parse::OPEN_REST;

use crate::smeltr::compile::Compiler;
use crate::smeltr::compile::model::value::Object;

/// A rest that has lost more keys than this is written like any other.
const MOST_REMOVED: usize = 64;

pub struct InputRest {
    /// As the parse gave it.
    unopened: Var,
    declared: Vec<String>,
    /// The rests that are that one without some keys, and those keys.
    removed: HashMap<Var, Vec<String>>,
}

impl InputRest {
    /// Notes that `after` is `before` without `key`.
    pub fn note_removal(&mut self, before: Var, key: &str, after: Var) {
        if let Some(keys) = self.removed.get(&before).filter(|keys| keys.len() < MOST_REMOVED) {
            self.removed.insert(after, [keys, &[key.to_owned()][..]].concat());
        }
    }

    /// What to give the runtime in place of `rest`, and how it is to read that.
    pub fn behind(&self, rest: Var) -> Option<(Var, Undeclared)> {
        Some((self.unopened, Undeclared::new(self.declared.clone(), self.removed.get(&rest)?.clone())))
    }
}

impl Compiler<'_> {
    /// For the record that `parse_input` has just given.
    pub(super) fn open_input_rest(&mut self, record: &mut Object<'_>) {
        let declared: Vec<_> = record.fields.iter().map(|field| field.name.to_string()).collect();
        let (unopened, undeclared) = (record.rest, Undeclared::new(declared.clone(), Vec::new()));
        let undeclared = self.ir.prepared(Arc::new(undeclared));
        record.rest = self.call(&OPEN_REST, &[undeclared, unopened]);
        self.input_rest = Some(InputRest { unopened, declared, removed: [(record.rest, Vec::new())].into() });
    }
}

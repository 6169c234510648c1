//! A record's undeclared members, while they still lie in the payload.
//!
//! The parse of the input leaves them there if each is written just as it came, and gives the payload's text as the
//! record's rest. A program that never looks at them then pays only to copy them out, in runs.

use std::cell::Cell;
use std::fmt;

use jackfield_runtime_abi::document::{Kind, Node, PlanId};
use jackfield_runtime_abi::{Context, Fault, Member, Value, View, Writer};

use crate::list::List;

/// Which members of such a payload are in a rest.
#[derive(Debug)]
pub struct Undeclared {
    /// The keys that the parse declares.
    declared: Vec<String>,
    /// Those that the program has taken from the rest since.
    removed: Vec<String>,
    id: PlanId,
}

/// What a shape's note says of a member, in its low bits. Those above count the members from it on that fare alike.
const WRITTEN: u32 = 1;
const HIDDEN: u32 = 2;
const ABSENT: u32 = 3;
const FATE_BITS: u32 = 2;

#[inline]
fn fate_and_run(note: &Cell<u32>) -> (u32, usize) {
    (note.get() % (1 << FATE_BITS), (note.get() >> FATE_BITS) as usize)
}

impl Undeclared {
    pub fn new(declared: Vec<String>, removed: Vec<String>) -> Self {
        Self { declared, removed, id: PlanId::unique() }
    }

    #[inline]
    pub(super) fn is_removed(&self, key: &str) -> bool {
        self.removed.iter().any(|removed| removed == key)
    }

    #[cold]
    fn write_notes(&self, members: &[Node], notes: &[Cell<u32>], text: &str) {
        let (mut next_fate, mut run) = (0, 0);
        for (member, note) in members.iter().zip(notes).rev() {
            let fate = match &text[member.key()] {
                key if self.is_removed(key) || self.declared.iter().any(|declared| declared == key) => ABSENT,
                key if key.starts_with("__") => HIDDEN,
                _ => WRITTEN,
            };
            (next_fate, run) = (fate, if fate == next_fate { run + 1 } else { 1 });
            note.set(run << FATE_BITS | fate);
        }
    }

    /// Lends the members of `text`, which the context has read by a shape, and their notes.
    #[inline(always)]
    pub(super) fn with_members<'m, R>(
        &self,
        cx: &mut Context<'m>,
        text: &str,
        visit: impl FnOnce(&Context<'m>, &[Node], &[Cell<u32>]) -> R,
    ) -> R {
        let mut reader = cx.read_json(text.as_bytes());
        let (document, notes, members) =
            reader.with_compact_root(self.id).expect("the parse left them in place");
        let (members, notes) = (&document.nodes()[members.clone()], &notes[members]);
        if notes[0].get() == 0 {
            self.write_notes(members, notes, text);
        }
        visit(cx, members, notes)
    }
}

impl fmt::Display for Undeclared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "all but {} keys", self.declared.len() + self.removed.len())
    }
}

/// Writes those that are not hidden, after a comma if they `follow` a field.
#[inline(always)]
pub(super) fn write_runs(
    out: &mut Writer<'_>,
    mut follows: bool,
    members: &[Node],
    notes: &[Cell<u32>],
    text: &str,
) {
    let mut next = 0;
    while let Some((fate, run)) = notes.get(next).map(fate_and_run) {
        if fate == WRITTEN {
            // Any member but the first has a comma before its quote.
            if follows && next == 0 {
                out.push(',');
            }
            let start = members[next].key().start - 1 - usize::from(follows && next > 0);
            out.push_str(&text[start..members[next + run - 1].span().end]);
            follows = true;
        }
        next += run;
    }
}

/// A rest as an object, whether or not its parse left it in the payload.
pub fn open_rest<'m>(
    cx: &mut Context<'m>,
    undeclared: &Undeclared,
    rest: Value<'m>,
) -> Result<Value<'m>, Fault> {
    let View::Json(text) = rest.view() else {
        let mut keys = undeclared.removed.iter();
        return keys.try_fold(rest, |rest, key| crate::values::without(cx, rest, key));
    };
    undeclared.with_members(cx, text, |cx, members, notes| {
        let mut opened = List::with_capacity(cx.arena(), members.len())?;
        for (member, note) in members.iter().zip(notes) {
            if fate_and_run(note).0 != ABSENT {
                let value = match member.kind {
                    Kind::Null => Value::NULL,
                    Kind::False | Kind::True => Value::bool(member.kind == Kind::True),
                    _ => Value::json(&text[member.span()]),
                };
                opened.push(Member { key: &text[member.key()], value })?;
            }
        }
        Ok(Value::object(opened.finish()))
    })
}

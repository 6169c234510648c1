//! The fast path for a payload of a known shape.

use jackfield_runtime_abi::document::Node;
use jackfield_runtime_abi::{Arena, Context, Value};

use super::Builder;
use super::source::{Source, UNDECLARED, is_plain};
use crate::parse::record::{Record, Shape, Target};

/// Gives the payload's leaves as `json` would, but leaves its [undeclared members](crate::json::Undeclared) in it. Declines
/// unless it has a known shape, they are written as they came, and nothing is raised. Any exception must then be dropped.
#[inline(always)]
pub fn read_in_place<'m>(cx: &mut Context<'m>, shape: &'m Shape, text: &'m str) -> Option<&'m [Value<'m>]> {
    let (mut reader, level, arena) = (cx.read_json(text.as_bytes()), &shape.root, cx.arena());
    let (document, notes, members) = reader.with_compact_root(shape.id).filter(|_| level.is_open)?;
    let source = Source { document, notes, text, arena };
    let members = source.noted_members(members, level)?;
    let mut leaves = null_leaves(arena, level.leaves.end)?;
    for (member, note) in members {
        if note.get() == UNDECLARED && (is_plain(member) || source.is_plain_container(member, 2)) {
            continue;
        }
        match level.target(note.get() - 1) {
            Some(Target::Leaf(leaf)) if let Some(value) = source.as_it_is(member, &leaf.ty, 1) => {
                leaves[leaf.index] = value
            }
            target => leaves = read_member(Record::with_leaves(cx, shape, leaves), source, member, target)?,
        }
    }
    leaves[level.rest()] = Value::json(text);
    Some(leaves)
}

/// A few are filled with no call.
#[inline(always)]
fn null_leaves(arena: &Arena, count: usize) -> Option<&mut [Value<'_>]> {
    const FEW: usize = 4;
    #[inline(never)]
    fn many(arena: &Arena, count: usize) -> Option<&mut [Value<'_>]> {
        arena.filled(count, Value::NULL).ok()
    }
    if count > FEW { many(arena, count) } else { arena.filled(FEW, Value::NULL).ok()?.get_mut(..count) }
}

/// For a member of [`read_in_place`] that needs more than a look.
#[inline(never)]
fn read_member<'m>(
    mut record: Record<'_, 'm>,
    source: Source<'_, 'm>,
    member: &Node,
    target: Option<&'m Target>,
) -> Option<&'m mut [Value<'m>]> {
    let mut builder = Builder::new(&mut record, source);
    match target {
        Some(target) => builder.declared(member, target, 1).ok()?,
        None => _ = builder.other_value(member, 1).ok().filter(|_| builder.blemishes == 0)?,
    }
    (!record.cx.has_raised()).then_some(record.leaves)
}

//! Raising and catching.
//!
//! Exceptions that a `try` has taken off the record travel as an array: a kind's number with its site, its message, and so on.

use jackfield_limits::{BOUNDED_LOOP_BUDGETS, EXCEPTIONS_SHOWN, UNROLLED_STEPS};
use jackfield_runtime_abi::exception::{Exception, Kind};
use jackfield_runtime_abi::{Context, Fault, Value, View};

use super::{Exceptions, state};
use crate::json;
use crate::list::List;
use crate::types::Type;

/// A set of kinds as one integer.
pub fn mask_of(kinds: impl IntoIterator<Item = Kind>) -> i64 {
    kinds.into_iter().fold(0, |mask, kind| mask | 1 << kind as usize)
}

fn is_in(mask: i64, exception: &Exception<'_>) -> bool {
    mask & mask_of([exception.kind]) != 0
}

pub fn refuel(cx: &mut Context<'_>) -> bool {
    refuel_within(cx, 1)
}

pub fn refuel_bounded(cx: &mut Context<'_>) -> bool {
    refuel_within(cx, BOUNDED_LOOP_BUDGETS)
}

fn refuel_within(cx: &mut Context<'_>, budgets: u32) -> bool {
    let may_go_on = state::refuel(cx, budgets);
    if !may_go_on {
        let ms = cx.host().budget().time.as_millis() * u128::from(budgets);
        cx.raise(Kind::LoopBudgetExceeded, format_args!("a loop was still running after {ms} ms"));
    }
    may_go_on
}

pub fn next_unrolled(cx: &mut Context<'_>, inherited: i64) -> bool {
    const STEPS_EACH: u64 = 100;
    cx.edit_exceptions(|all| all.truncate(inherited as usize));
    let may_go_on = state::begin_sibling(cx, STEPS_EACH) <= UNROLLED_STEPS;
    if !may_go_on {
        cx.raise(
            Kind::Unprocessable,
            "`unroll` made too many records, and the rest are lost; send smaller batches",
        );
    }
    may_go_on
}

pub fn raise(cx: &mut Context<'_>, kind: i64, message: &str) {
    cx.raise(Kind::ALL[kind as usize], message);
}

pub fn raise_out_of_range(cx: &mut Context<'_>, index: i64, length: i64) {
    cx.raise(Kind::IndexOutOfRange, format_args!("an array of length {length} has no position {index}"));
}

pub fn raise_outside_bytes(cx: &mut Context<'_>, offset: i64, width: i64, length: i64) {
    let message =
        format_args!("a read of width {width} at offset {offset} is outside bytes of length {length}");
    cx.raise(Kind::IndexOutOfRange, message);
}

pub fn name_refusal<'m>(
    cx: &mut Context<'m>,
    source: &str,
    value: Value<'m>,
    ty: &Type,
    target: &str,
) -> Result<(), Fault> {
    const SHOWN_BYTES: usize = 1024;
    if let [earlier @ .., Exception { kind: Kind::CoercionRefused, .. }] = cx.exceptions() {
        let kept = earlier.len();
        cx.edit_exceptions(|all| all.truncate(kept));
        let value = json::to_json(cx, value)?;
        let (shown, more) = value.split_at(value.floor_char_boundary(SHOWN_BYTES));
        let more = if more.is_empty() { "" } else { "..." };
        cx.raise(
            Kind::CoercionRefused,
            format_args!("{source} is {shown}{more}, which could not convert to {ty} in {target}"),
        );
    }
    Ok(())
}

pub fn place_latest(cx: &mut Context<'_>, site: i64) -> Result<(), Fault> {
    let first = cx.exceptions().iter().rposition(|exception| exception.site != 0).map_or(0, |last| last + 1);
    place(cx, first, site, |_| true)
}

/// One call parses all the declared fields, so only a message's first word tells them apart.
pub fn place_field(cx: &mut Context<'_>, site: i64, name: &str) -> Result<(), Fault> {
    place(cx, 0, site, |exception| {
        exception.kind == Kind::UnparsableField
            && exception.message.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '.', '[']))
    })
}

fn place(
    cx: &mut Context<'_>,
    first: usize,
    site: i64,
    is_meant: impl Fn(&Exception<'_>) -> bool,
) -> Result<(), Fault> {
    let mut placed = cx.exceptions()[first..].to_vec();
    placed
        .iter_mut()
        .filter(|exception| is_meant(exception))
        .for_each(|exception| exception.site = site as u32);
    Ok(cx.edit_exceptions(|all| {
        all.truncate(first);
        all.extend(placed)
    })?)
}

fn unpacked(taken: Value<'_>) -> impl Iterator<Item = Exception<'_>> {
    taken.items().chunks_exact(2).filter_map(|pair| match (pair[0].view(), pair[1].view()) {
        (View::Int(both), View::Str(message)) => {
            Some(Exception { kind: Kind::ALL[both as u8 as usize], message, site: (both >> 8) as u32 })
        }
        _ => None,
    })
}

/// Null if there are none.
fn packed<'m>(cx: &Context<'m>, exceptions: impl Iterator<Item = Exception<'m>>) -> Result<Value<'m>, Fault> {
    let items = exceptions.flat_map(|Exception { kind, message, site }| {
        [Value::int(i64::from(site) << 8 | kind as i64), Value::str(message)]
    });
    let items = List::collect(cx.arena(), items)?;
    Ok(if items.is_empty() { Value::NULL } else { Value::array(items) })
}

pub fn take_exceptions<'m>(cx: &mut Context<'m>, first: i64, mask: i64) -> Result<Value<'m>, Fault> {
    let first = (first as usize).min(cx.exceptions().len());
    let taken =
        packed(cx, cx.exceptions()[first..].iter().copied().filter(|exception| is_in(mask, exception)))?;
    cx.edit_exceptions(|all| all.retain_from(first, |exception| !is_in(mask, exception)));
    Ok(taken)
}

pub fn select_exceptions<'m>(cx: &mut Context<'m>, taken: Value<'m>, mask: i64) -> Result<Value<'m>, Fault> {
    packed(cx, unpacked(taken).filter(|exception| is_in(mask, exception)))
}

pub fn restore_exceptions<'m>(cx: &mut Context<'m>, taken: Value<'m>) -> Result<(), Fault> {
    Ok(cx.edit_exceptions(|all| all.extend(unpacked(taken)))?)
}

pub fn caught_kind(_: &mut Context<'_>, taken: Value<'_>) -> &'static str {
    unpacked(taken).next().map_or("", |first| first.kind.name())
}

pub fn caught_message<'m>(cx: &mut Context<'m>, taken: Value<'m>) -> Result<&'m str, Fault> {
    Ok(cx.arena().write(|out| {
        for (index, exception) in unpacked(taken).take(EXCEPTIONS_SHOWN).enumerate() {
            out.push_str(if index == 0 { "" } else { "; " });
            out.push_str(exception.message);
        }
    })?)
}

//! A metric across named members.

use super::values::{as_number, canonical_text};
use crate::state::{Members, Metric, Object};
use crate::{Context, Fault, Status, Value, View};

pub fn across<'m>(
    cx: &mut Context<'m>,
    slot: i64,
    metric: i64,
    max_age_ms: i64,
    member: Value<'m>,
    number: Value<'m>,
) -> Result<Value<'m>, Fault> {
    let present = |value: Value<'m>| (!matches!(value.view(), View::Null)).then_some(value);
    let name = present(member).map(|member| canonical_text(cx, member)).transpose()?;
    let number = name.and(present(number)).map(|number| as_number(cx, number)).transpose()?;
    cx.charge(name.map_or(0, <[u8]>::len));
    let (mut object, now_ms) = (cx.state().object(slot)?, cx.now().steady_ms);
    let members = loop {
        match &mut *object {
            Object::Members(members) => break members,
            other => {
                let metric = Metric::ALL
                    .get(metric as usize)
                    .ok_or_else(|| Fault::new(Status::Internal, "unknown metric"))?;
                *other =
                    Object::Members(Box::new(Members::new(*metric, (max_age_ms >= 0).then_some(max_age_ms))));
            }
        }
    };
    members.expire(now_ms);
    match (name, number) {
        (Some(name), Some(number)) => members.set(name, number, now_ms)?,
        (Some(name), None) => members.remove(name),
        (None, _) => {}
    }
    Ok(members.metric().map_or(Value::NULL, Value::float))
}

//! Windows and throttles, which keep more than a few words of state.

use crate::state::{Object, Span, Statistic, Throttle, Window, ring};
use crate::{Context, Fault, Status};

fn statistic_of(code: i64) -> Result<Statistic, Fault> {
    Statistic::from_code(code).ok_or_else(|| Fault::new(Status::Internal, "unknown window statistic"))
}

pub fn window_push(
    cx: &mut Context<'_>,
    slot: i64,
    span: i64,
    statistic: i64,
    rank: f64,
    sample: f64,
) -> Result<f64, Fault> {
    let mut object = cx.state().object(slot)?;
    loop {
        match &mut *object {
            Object::Window(window) => return window.push(cx.now().steady_ms, sample, rank),
            other => {
                *other =
                    Object::Window(Box::new(Window::new(Span::from_code(span), statistic_of(statistic)?)))
            }
        }
    }
}

pub fn throttle(cx: &mut Context<'_>, slot: i64, span: i64, most: i64) -> Result<bool, Fault> {
    let mut object = cx.state().object(slot)?;
    loop {
        match &mut *object {
            Object::Throttle(throttle) => return Ok(throttle.admit(cx.now().steady_ms, most as usize)),
            other => *other = Object::Throttle(Box::new(Throttle::new(Span::from_code(span)))),
        }
    }
}

pub fn fold_ring(cx: &mut Context<'_>, first: i64, length: i64, statistic: i64) -> Result<(), Fault> {
    ring::fold(&cx.words()[first as usize..][..length as usize], statistic_of(statistic)?);
    Ok(())
}

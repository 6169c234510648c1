//! The rules as the console shows them: definitions, state and code.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::Response;
use jackfield_jit::CompileError;
use jackfield_jit::ir::Verified;
use jackfield_limits::{CONSOLE_ROWS, CONSOLE_RULES};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::task::spawn_blocking;

use super::payload::text;
use super::{inspect, reply};
use crate::broker::Broker;
use crate::engine::{ErrorSite, Now, RecentError, SlotState, Value};
use crate::http::Failure;
use crate::http::caller::Caller;
use crate::program::{Identity, RuleSet};

pub async fn list(caller: Caller) -> Result<Response, Failure> {
    let set = inspect(&caller, |broker, _| Arc::clone(broker.engine().rules())).await?;
    let mut copies = HashMap::new();
    let rules = set.rules().iter().zip(&set.notes).take(CONSOLE_RULES).map(|(rule, notes)| {
        let filters: Vec<_> =
            rule.trigger.filters().iter().take(CONSOLE_ROWS).map(ToString::to_string).collect();
        let outputs: Json = notes.outputs.iter().map(ToString::to_string).collect();
        // What tells an unnamed rule from the others after a reload has renumbered them.
        let id = match &rule.identity {
            Identity::Named { .. } => None,
            Identity::Unnamed { form } => {
                let copy = copies.entry(form).and_modify(|count| *count += 1).or_insert(1);
                Some(format!("{:08x}-{copy}", crc32fast::hash(form.as_bytes())))
            }
        };
        json!({
            "name": rule.name,
            "id": id,
            "trigger": if filters.is_empty() { rule.trigger.to_string() } else { filters.join(" ") },
            "filters": filters,
            "each": rule.trigger.each().map(|each| each.path().text()),
            "consumes": rule.trigger.consumes(),
            "isPeriodic": rule.trigger.is_periodic(),
            "hasEventTime": rule.layout.event_clock.is_some(),
            "isReentrant": rule.is_reentrant,
            "outputs": outputs,
        })
    });
    reply(json!({"total": set.rules().len(), "rules": rules.collect::<Json>()}))
}

/// Takes a `look` at a rule, if there is one of that number.
async fn inspect_rule<R: Send + 'static>(
    caller: &Caller,
    number: usize,
    look: impl FnOnce(&mut Broker, Now) -> R + Clone + Send + 'static,
) -> Result<(Arc<RuleSet>, R), Failure> {
    let seen = inspect(caller, move |broker, now| {
        let set = Arc::clone(broker.engine().rules());
        (number < set.rules().len()).then(|| (set, look(broker, now)))
    });
    seen.await?.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("there is no rule {number}")))
}

pub async fn definition(caller: Caller, Path(number): Path<usize>) -> Result<Response, Failure> {
    let (set, ()) = inspect_rule(&caller, number, |_, _| ()).await?;
    let (rule, notes, sources) = (&set.rules()[number], &set.notes[number], set.sources());
    let span = sources.resolve(rule.sites[0].span);
    let (line, column) = sources.line_and_column(span);
    // The padding keeps its first line in step with the rest, which YAML needs.
    let own = " ".repeat(column.min(40) - 1) + &sources.text(span.file)[span.range()];
    let own = json!({"file": sources.name(span.file), "line": line, "text": own.trim_end()});
    let programs = notes
        .files
        .iter()
        .map(|&file| json!({"file": sources.name(file), "line": 1, "text": sources.text(file)}));
    let sources: Json = [own].into_iter().chain(programs).collect();
    reply(json!({
        "sources": sources,
        "cached": set.last_values.iter().map(ToString::to_string).collect::<Json>(),
        "types": notes.types,
        "layout": (!rule.layout.is_empty()).then(|| rule.layout.to_string()),
    }))
}

#[derive(Deserialize)]
pub struct Choice {
    key: Option<String>,
}

/// The rule's latest errors, some of its keys, and the state of one: the chosen, or else the first.
pub async fn state(
    caller: Caller,
    Path(number): Path<usize>,
    Query(Choice { key }): Query<Choice>,
) -> Result<Response, Failure> {
    let look = move |broker: &mut Broker, now| {
        let engine = broker.engine_mut();
        let keys = engine.some_keys(number, CONSOLE_ROWS);
        let key = key.map(String::into_bytes).or_else(|| keys.first().cloned());
        let slots = key.as_ref().and_then(|key| engine.key_state(number, key, now));
        (engine.recent_errors(number), keys, key, slots)
    };
    let (set, (errors, keys, key, slots)) = inspect_rule(&caller, number, look).await?;
    let describe_error = |RecentError { at, subject, message, site }| {
        let place = if let ErrorSite::Failed(site) = site { Some(set.place(number, site)) } else { None };
        json!({"at": at.wall_ms, "subject": subject, "message": message, "place": place})
    };
    let slot = |SlotState { id, fields }| {
        let fields: Json =
            fields.into_iter().map(|(name, value)| json!({"name": name, "value": shown(value)})).collect();
        json!({"name": id.to_string().replace('`', ""), "fields": fields})
    };
    reply(json!({
        "mishaps": errors.into_iter().rev().map(describe_error).collect::<Json>(),
        "keys": keys.iter().map(|key| text(key)).collect::<Json>(),
        "key": key.as_deref().map(text),
        "slots": slots.map(|slots| slots.into_iter().map(slot).collect::<Json>()),
    }))
}

fn shown(value: Option<Value>) -> Json {
    let words = |words: &str| json!({"remark": words});
    match value {
        None => words("too large to copy while serving"),
        Some(Value::Nothing) => words("nothing yet"),
        Some(Value::Integer(integer)) => json!({"text": integer.to_string()}),
        Some(Value::Number(number)) => json!({"text": number.to_string()}),
        Some(Value::Text(bytes)) => json!({"text": format!("\"{}\"", text(&bytes))}),
        Some(Value::Time(time) | Value::Timer { due: Some(time), .. }) => json!({"time": time}),
        Some(Value::Timer { due: None, .. }) => words("not set"),
        Some(list @ Value::List(_)) => json!({"text": spelled(&list)}),
        Some(Value::Throttle(throttle)) => words(&format!("{} passed in this window", throttle.passes.len())),
        Some(Value::Window(mut window)) => {
            if window.older_are_totals {
                (1..window.older).for_each(|next| window.values[next - 1] -= window.values[next]);
            }
            let count = window.values.len();
            json!({"count": count, "samples": window.values[count.saturating_sub(CONSOLE_ROWS)..]})
        }
    }
}

/// A value within a list. A long list is cut short.
fn spelled(value: &Value) -> String {
    let Value::List(items) = value else {
        return shown(Some(value.clone()))["text"].as_str().unwrap_or("null").to_owned();
    };
    let more = (items.len() > CONSOLE_ROWS).then(|| format!("and {} more", items.len() - CONSOLE_ROWS));
    format!("[{}]", items.iter().take(CONSOLE_ROWS).map(spelled).chain(more).collect::<Vec<_>>().join(", "))
}

/// Compiles the rule afresh, away from the threads that serve.
pub async fn code(caller: Caller, Path(number): Path<usize>) -> Result<Response, Failure> {
    let (set, ()) = inspect_rule(&caller, number, |_, _| ()).await?;
    let turn = Arc::clone(&caller.state.console.listings).acquire_owned().await;
    let functions = spawn_blocking(move || {
        let (_turn, rule) = (turn, &set.rules()[number]);
        json!([stages(&rule.function)])
    });
    reply(functions.await.map_err(Failure::internal)?)
}

fn stages(function: &Verified) -> Json {
    let refusal = |error: CompileError| format!("there is no native code here: {error}");
    let (cranelift, assembly, bytes) = match jackfield_jit::listing(function).map_err(refusal) {
        Ok(listing) => (listing.cranelift, listing.assembly, listing.code_bytes),
        Err(why) => (why.clone(), why, 0),
    };
    json!({"ir": function.to_string(), "cranelift": cranelift, "assembly": assembly, "bytes": bytes})
}

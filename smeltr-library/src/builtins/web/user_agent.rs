//! Reads `User-Agent` headers by uap-core's rules (Apache-2.0), which the build script supplies.

use std::sync::LazyLock;

use jackfield_limits::USER_AGENT_BYTES;
use jackfield_runtime_abi::{Arena, ArenaFull, Context, Fault, Value};
use ua_parser::{Extractor, Regexes, os};

use super::{closed, packed};
use crate::builtins::Specialised;
use crate::convert::is_blank;
use crate::types::Type;

const FIELDS: [&str; 4] = ["name", "version", "os", "device"];
const OS_FIELDS: [&str; 3] = ["name", "version", "full"];
const DEVICE_FIELDS: [&str; 1] = ["name"];
const UNKNOWN: &str = "Other";
/// A byte that many rules look at costs as much as this many bytes scanned once.
const COST_PER_BYTE: usize = 100;

/// Over a thousand regexes: compiled once for all programs, and only if one asks.
static RULES: LazyLock<Extractor<'static>> = LazyLock::new(|| {
    let rules: Regexes<'static> =
        serde_yaml::from_str(include_str!(concat!(env!("OUT_DIR"), "/user_agents.yaml")))
            .expect("ua-parser reads the rules that it ships");
    rules.try_into().expect("ua-parser compiles the rules that it ships")
});

/// Spares the first record the wait.
pub fn compile_rules(_: &[Option<&str>]) -> Result<Option<Specialised>, String> {
    LazyLock::force(&RULES);
    Ok(None)
}

pub fn result_type() -> Type {
    closed(FIELDS, |name| match name {
        "os" => closed(OS_FIELDS, |_| Type::Str),
        "device" => closed(DEVICE_FIELDS, |_| Type::Str),
        _ => Type::Str,
    })
}

pub fn parse_user_agent<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<Value<'m>, Fault> {
    let text = &text[..text.floor_char_boundary(USER_AGENT_BYTES)];
    if is_blank(text) {
        return Ok(Value::NULL);
    }
    cx.charge(text.len() * COST_PER_BYTE);
    let arena = cx.arena();
    let named =
        |name: Option<&str>| arena.copy_str(name.unwrap_or(UNKNOWN)).map(|name| Some(Value::str(name)));
    let (agent, os, device) = RULES.extract(text);
    let parts = agent.as_ref().map(|agent| [agent.major, agent.minor, agent.patch, agent.patch_minor]);
    let values = [
        named(agent.as_ref().map(|agent| &*agent.family))?,
        joined(arena, parts.unwrap_or_default(), ".")?.map(Value::str),
        os.filter(|os| os.os != UNKNOWN).map(|os| system(arena, &os)).transpose()?,
        Some(packed(arena, DEVICE_FIELDS, [named(device.as_ref().map(|device| &*device.device))?])?),
    ];
    Ok(packed(arena, FIELDS, values)?)
}

fn system<'m>(arena: &'m Arena, os: &os::ValueRef<'_>) -> Result<Value<'m>, ArenaFull> {
    let name = Some(arena.copy_str(&os.os)?);
    let version =
        joined(arena, [&os.major, &os.minor, &os.patch, &os.patch_minor].map(Option::as_deref), ".")?;
    let full = joined(arena, [name, version], " ")?;
    packed(arena, OS_FIELDS, [name, version, full].map(|part| part.map(Value::str)))
}

/// The parts that there are, if there are any.
fn joined<'m, const N: usize>(
    arena: &'m Arena,
    parts: [Option<&str>; N],
    separator: &str,
) -> Result<Option<&'m str>, ArenaFull> {
    let text = arena.write(|out| {
        for part in parts.into_iter().flatten().filter(|part| !part.is_empty()) {
            out.push_str(if out.position() > 0 { separator } else { "" });
            out.push_str(part);
        }
    })?;
    Ok((!text.is_empty()).then_some(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{shown, with_context};

    #[test]
    fn names_the_browser_system_and_device() {
        with_context(|cx| {
            for (header, parts) in [
                (
                    "Mozilla/5.0 (iPhone; CPU iPhone OS 16_4_1 like Mac OS X) AppleWebKit/605.1.15 Version/16.4 Mobile/15E148 Safari/604.1",
                    r#"{"name":"Mobile Safari","version":"16.4","os":{"name":"iOS","version":"16.4.1","full":"iOS 16.4.1"},"device":{"name":"iPhone"}}"#,
                ),
                (
                    "Mozilla/5.0 (X11; Linux x86_64; rv:115.0) Gecko/20100101 Firefox/115.0",
                    r#"{"name":"Firefox","version":"115.0","os":{"name":"Linux","full":"Linux"},"device":{"name":"Other"}}"#,
                ),
                ("Wget/1.21.3", r#"{"name":"Wget","version":"1.21.3","device":{"name":"Other"}}"#),
                ("é", r#"{"name":"Other","device":{"name":"Other"}}"#),
                (" ", "null"),
            ] {
                let parsed = parse_user_agent(cx, header).unwrap();
                assert_eq!(shown(cx, parsed), parts);
            }
        });
    }
}

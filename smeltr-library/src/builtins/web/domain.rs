//! Divides a host name at its suffix in the ICANN section of the Public Suffix List.

use jackfield_runtime_abi::{Context, Fault, Value};

use super::{closed, packed};
use crate::builtins::or_refuse;
use crate::builtins::strings::to_lower_case;
use crate::types::Type;

const FIELDS: [&str; 4] = ["domain", "registered_domain", "top_level_domain", "subdomain"];

pub fn result_type() -> Type {
    closed(FIELDS, |_| Type::Str)
}

pub fn registered_domain<'m>(cx: &mut Context<'m>, text: &'m str) -> Result<Value<'m>, Fault> {
    let domain = to_lower_case(cx, text.trim())?;
    let host = domain.strip_suffix('.').unwrap_or(domain);
    let suffix = icann_suffix(host).filter(|_| !host.split('.').any(str::is_empty));
    let Some(suffix) = or_refuse(cx, suffix, text, "a host under a public suffix") else {
        return Ok(Value::NULL);
    };
    let labels = host[..host.len() - suffix.len()].strip_suffix('.');
    let subdomain = labels.and_then(|labels| Some(labels.rsplit_once('.')?.0));
    let registered = labels.map(|_| &host[subdomain.map_or(0, |subdomain| subdomain.len() + 1)..]);
    let values = [Some(domain), registered, Some(suffix), subdomain].map(|part| part.map(Value::str));
    Ok(packed(cx.arena(), FIELDS, values)?)
}

fn icann_suffix(mut host: &str) -> Option<&str> {
    loop {
        let suffix = psl::suffix(host.as_bytes())?;
        let text = host.get(host.len() - suffix.as_bytes().len()..)?;
        match suffix.typ()? {
            psl::Type::Icann => return Some(text),
            psl::Type::Private => host = text.split_once('.')?.1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{raised, shown, with_context};

    #[test]
    fn follows_wildcards_and_exceptions_but_not_private_suffixes() {
        with_context(|cx| {
            for (host, parts) in [
                ("A.b.Example.ORG.", r#"["a.b.example.org.","example.org","org","a.b"]"#),
                (
                    "a.b.compute.amazonaws.com",
                    r#"["a.b.compute.amazonaws.com","amazonaws.com","com","a.b.compute"]"#,
                ),
                ("shop.any.ck", r#"["shop.any.ck","shop.any.ck","any.ck"]"#),
                ("www.ck", r#"["www.ck","www.ck","ck"]"#),
                ("com.au", r#"["com.au","com.au"]"#),
            ] {
                let members = registered_domain(cx, host).unwrap().members();
                let values =
                    crate::list::array(cx.arena(), members.iter().map(|member| member.value)).unwrap();
                assert_eq!(shown(cx, values), parts);
            }
            for (host, exceptions) in [("192.0.2.1", 1), ("a..com", 1), (".", 1), (" ", 0)] {
                assert!(registered_domain(cx, host).unwrap().is_null(), "{host}");
                assert_eq!(raised(cx).len(), exceptions, "{host}");
            }
        });
    }
}

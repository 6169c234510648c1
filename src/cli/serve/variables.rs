//! `JACKFIELD_*` variables, each of which stands in for a serving flag that is not given.
//!
//! They become arguments, so that they are checked as flags are. clap's own `env` would also apply them to
//! the other commands, and would refuse a flag that conflicts with one.

use std::ffi::{OsStr, OsString};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Command};

/// Flags that choose what the command does, and are no setting of a server.
const MODES: [&str; 4] = ["help", "version", "signal", "validate"];

fn variable(flag: &Arg) -> Option<String> {
    let name = match flag.get_long().filter(|_| !flag.is_hide_set())? {
        name if MODES.contains(&name) || name.starts_with("soundcheck") => return None,
        "patchbay" => "rules",
        // It would be spelt as `--http-port` is.
        "http_port" => "monitor_port",
        name => name,
    };
    Some(format!("JACKFIELD_{}", name.replace('-', "_").to_uppercase()))
}

/// `args` with the variables' flags after the program's name. The error names the variable at fault.
pub fn add_variables(
    command: &Command,
    args: Vec<OsString>,
    environment: impl Fn(&str) -> Option<OsString>,
) -> Result<Vec<OsString>, String> {
    let Ok(given) = command.clone().ignore_errors(true).try_get_matches_from(&args) else { return Ok(args) };
    if given.subcommand().is_some() || args.is_empty() {
        return Ok(args);
    }
    let failure = |args: &[OsString]| command.clone().try_get_matches_from(args).err();
    let mut flags = Vec::new();
    for flag in command.get_arguments() {
        let Some((name, value)) =
            variable(flag).and_then(|name| environment(&name).map(|value| (name, value)))
        else {
            continue;
        };
        // Kubernetes sets JACKFIELD_PORT to such an address wherever a service is named jackfield.
        let is_meant = !value.is_empty() && !value.as_encoded_bytes().starts_with(b"tcp://");
        if !is_meant || given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        let added =
            spell(flag, value).ok_or_else(|| format!("{name} is a switch: set it to true or false"))?;
        let is_bad_value = |error: &clap::Error| {
            matches!(error.kind(), ErrorKind::ValueValidation | ErrorKind::InvalidValue)
        };
        if let Some(error) = failure(&[&args[..1], &added].concat()).filter(is_bad_value) {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            return Err(format!("{name}: {cause}"));
        }
        let conflict = failure(&[&args[..1], &added, &args[1..]].concat());
        if conflict.is_none_or(|error| error.kind() != ErrorKind::ArgumentConflict) {
            flags.extend(added);
        }
    }
    Ok([&args[..1], &flags, &args[1..]].concat())
}

/// The arguments that give `flag` this value, unless it is a switch and the value is no boolean.
fn spell(flag: &Arg, value: OsString) -> Option<Vec<OsString>> {
    let name = format!("--{}", flag.get_long()?);
    let with = |value: &OsStr| [name.as_ref(), OsStr::new("="), value].into_iter().collect();
    let switch = match &*value.to_string_lossy().to_lowercase() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    };
    Some(match flag.get_action() {
        ArgAction::SetTrue => switch?.then(|| name.clone().into()).into_iter().collect(),
        _ if flag.is_require_equals_set() => vec![with(switch?.to_string().as_ref())],
        ArgAction::Append => {
            let list = value.to_string_lossy();
            list.split([',', ' ']).filter(|item| !item.is_empty()).map(|item| with(item.as_ref())).collect()
        }
        _ => vec![with(&value)],
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use crate::cli::Cli;

    fn with(variables: &str, args: &str) -> Result<String, String> {
        let environment = |name: &str| {
            let prefix = format!("{}=", name.strip_prefix("JACKFIELD_").unwrap());
            variables.split(' ').find_map(|pair| pair.strip_prefix(&prefix)).map(Into::into)
        };
        let args = ["jackfield"].into_iter().chain(args.split_whitespace()).map(Into::into).collect();
        let args = super::add_variables(&Cli::command(), args, environment)?;
        Ok(args[1..].join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn a_variable_gives_way_to_a_flag_and_is_named_when_it_is_wrong() {
        for (variables, args, expected) in [
            ("PORT=1 RULES=a.edn", "", "--patchbay=a.edn --port=1"),
            ("PORT=1 RULES=a.edn", "b.edn -p 2", "b.edn -p 2"),
            ("HTTP_PORT=1 MONITOR_PORT=2", "", "--http_port=2 --http-port=1"),
            ("WATCH=Yes NO_LVC=0 TLS=off NAME=", "", "--watch --tls=false"),
            ("CONFLATE=a.*,b", "", "--conflate=a.* --conflate=b"),
            ("PASS=-x", "--user u", "--pass=-x --user u"),
            ("AUTH=x", "--auth-token-env JACKFIELD_AUTH", "--auth-token-env JACKFIELD_AUTH"),
            ("PORT=tcp://10.0.0.1:4222", "", ""),
            ("PORT=wrong VALIDATE=1", "check a.edn", "check a.edn"),
        ] {
            assert_eq!(with(variables, args).as_deref(), Ok(expected));
        }
        assert!(with("PORT=wrong", "").unwrap_err().starts_with("JACKFIELD_PORT: invalid value 'wrong'"));
        assert_eq!(
            with("WATCH=maybe", "").unwrap_err(),
            "JACKFIELD_WATCH is a switch: set it to true or false"
        );
    }
}

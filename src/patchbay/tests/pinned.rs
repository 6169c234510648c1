//! Cranelift's IR for the hot rules, as text. A change to lowering or to a pass then shows in a diff what it does to them.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;

use super::load;

/// Addresses differ from one run to the next.
fn without_addresses(text: &str) -> String {
    let masked = |piece: &str| {
        let word = piece.trim_end_matches([' ', ',', ')', '\n']);
        let number =
            word.strip_prefix("0x").and_then(|digits| u64::from_str_radix(&digits.replace('_', ""), 16).ok());
        match number {
            Some(0x5000_0000_0000..0x8000_0000_0000) => piece.replace(word, "ADDRESS"),
            _ => piece.to_owned(),
        }
    };
    text.split_inclusive([' ', ',', ')', '\n']).map(masked).collect()
}

#[test]
fn the_code_of_the_hot_rules_is_as_pinned() {
    let folder = "src/patchbay/tests/pinned";
    let schema = format!(r#"(schema "ticks" :sbe "{folder}/ticks.xml")"#);
    let patchbay = load(&(schema + &fs::read_to_string(format!("{folder}/rules.edn")).unwrap()));
    for rule in patchbay.rules.rules() {
        let path = format!("{folder}/{}.clif", rule.name.as_deref().unwrap());
        let code = without_addresses(&jackfield_jit::listing(&rule.function).unwrap().cranelift);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, &code).unwrap();
        }
        assert!(
            fs::read_to_string(&path).unwrap() == code,
            "{path} is stale: run UPDATE_DOCS=1 cargo test, and read the diff"
        );
    }
}

//! `jackfield fmt`, on files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::Scratch;

const UNTIDY: &str = "(on \"a\"\n(count! ) ) ; note";
const TIDY: &str = "(on \"a\"\n  (count!)) ; note\n";

#[test]
fn check_shows_what_fmt_then_changes() {
    let scratch = Scratch::with("a.edn", UNTIDY).and("b.smeltr", "x=1;");
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    let checked = scratch.run(&["fmt", "--check", "a.edn", "b.smeltr"], "");
    assert_eq!((checked.status, &*read("a.edn")), (Some(1), UNTIDY));
    assert!(
        checked.stdout.contains("+  (count!)) ; note\n") && checked.stdout.contains("+x = 1;\n"),
        "{checked:?}"
    );

    assert_eq!(scratch.run(&["fmt", "a.edn", "b.smeltr"], "").status, Some(0));
    assert_eq!([read("a.edn"), read("b.smeltr")], [TIDY, "x = 1;\n"]);
    let again = scratch.run(&["fmt", "--check", "a.edn", "b.smeltr"], "");
    assert_eq!((again.status, &*again.stdout, &*again.stderr), (Some(0), "", ""));
}

#[test]
fn a_file_that_cannot_be_formatted_is_untouched_and_the_others_go_on() {
    for (name, text, reason) in [
        ("bad.edn", "(on  \"a\"", "this bracket is never closed"),
        ("bad.smeltr", "x  = ;", "expected a value"),
        ("rules.yml", "lvc:  a", "only EDN rule files and Smeltr programs"),
        ("table.csv", "a,b\n", "only EDN rule files and Smeltr programs"),
    ] {
        let scratch = Scratch::with(name, text).and("good.edn", UNTIDY);
        let finished = scratch.run(&["fmt", name, "missing.edn", "good.edn"], "");
        assert_eq!(finished.status, Some(1));
        assert!(
            finished.stderr.contains(reason) && finished.stderr.contains("cannot read missing.edn"),
            "{finished:?}"
        );
        assert_eq!(
            [name, "good.edn"].map(|name| fs::read_to_string(scratch.path(name)).unwrap()),
            [text, TIDY]
        );
    }
}

#[test]
fn a_windows_file_behind_a_link_keeps_its_mark_its_line_ends_and_its_link() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let scratch = Scratch::with("a.edn", windows(UNTIDY));
    std::os::unix::fs::symlink("a.edn", scratch.path("link.edn")).unwrap();
    assert_eq!(scratch.run(&["fmt", "link.edn"], "").status, Some(0));
    assert_eq!(fs::read_to_string(scratch.path("a.edn")).unwrap(), windows(TIDY));
    assert!(scratch.path("link.edn").is_symlink());
}

#[test]
fn a_read_only_file_is_refused_and_no_other_file_is_touched() {
    let scratch = Scratch::with("a.edn", UNTIDY).and("a.edn.updated", "mine").and("kept.edn", UNTIDY);
    fs::set_permissions(scratch.path("kept.edn"), PermissionsExt::from_mode(0o444)).unwrap();
    let finished = scratch.run(&["fmt", "a.edn", "kept.edn"], "");
    assert!(finished.stderr.contains("cannot write kept.edn: it is read-only"), "{finished:?}");
    let texts =
        ["a.edn", "a.edn.updated", "kept.edn"].map(|name| fs::read_to_string(scratch.path(name)).unwrap());
    assert_eq!(texts, [TIDY, "mine", UNTIDY]);
}

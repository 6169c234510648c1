use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::testing::checked;
use crate::diagnostics::Sources;
use crate::patchbay::Patchbay;
use crate::patchbay::read::tokens::tokens;
use crate::program::Identity;
use crate::smeltr::syntax;
use crate::testing::seeds::for_each_seed;

#[track_caller]
fn check(name: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(checked(name, text).as_deref(), Some(*expected), "from:\n{text}");
    }
}

#[test]
fn edn_is_indented_from_its_brackets() {
    #[rustfmt::skip]
    check("rules.edn", &[
        ("", ""),
        ("\n\n  ; only\n\n\n", "; only\n"),
        ("( lvc  \"a\" )(lvc[\"b\"\n\"c\"]\n)", "(lvc \"a\")\n(lvc [\"b\"\n      \"c\"])\n"),
        ("(on \"a\"\n; why\n:key\nk :late :x\n(-> x\n\n\n(f)   ; note  \n(g)))", "(on \"a\"\n    ; why\n    :key\n    k :late :x\n  (-> x\n\n      (f)   ; note\n      (g)))\n"),
        ("(let [é 1\nb {:a 1 ,:b\n2,}]\n\t(and\na\nb);c\n)", "(let [é 1\n      b {:a 1, :b\n         2}]\n  (and\n    a\n    b) ;c\n  )\n"),
        ("(import :servers \"a\"\n:subject \"b\")", "(import :servers \"a\"\n        :subject \"b\")\n"),
        ("(export :servers [\n\n\"a\"\n\"b\"\n])", "(export :servers [\n  \"a\"\n  \"b\"])\n"),
        ("(f \"a  \n\n\n ;b\"  #\"\\\"\"  1.50)", "(f \"a  \n\n\n ;b\" #\"\\\"\" 1.50)\n"),
        ("\u{FEFF}; a\r\n(f\r\nx\ny)", "\u{FEFF}; a\r\n(f\r\n  x\r\n  y)\r\n"),
    ]);
}

#[test]
fn smeltr_is_spaced_by_what_each_token_does() {
    #[rustfmt::skip]
    check("program.smeltr", &[
        ("a : array < { b:i64 , ... } >=[ ] ;state m:Map<str,f64>;", "a: array<{b: i64, ...}> = []; state m: Map<str, f64>;\n"),
        ("x=a<b?- 1:c>=d>>2- -e [0] . f ( ! g )**2 as f64;", "x = a < b ? -1 : c >= d >> 2 - -e[0].f(!g) ** 2 as f64;\n"),
        ("for(let x of[1]){f(( a,b )=>({... a,if:$ .if [0]}))}", "for (let x of [1]) { f((a, b) => ({...a, if: $.if[0]})) }\n"),
        ("x=`a  ${ {b:`}`}.b }\n  c`+/ a /i . f(/*n*/1 /* m */);", "x = `a  ${ {b:`}`}.b }\n  c` + / a /i.f(/*n*/1 /* m */);\n"),
        ("try{}catch(e:A|B){}", "try {} catch (e: A | B) {}\n"),
    ]);
}

#[test]
fn smeltr_is_indented_by_its_blocks_and_continuations() {
    let program = "\
function f(a: i64,
  b: i64): i64 {
  if (a > 0 &&
      b > 0) {
    return a;
    // The end.
  } else if (b > 0)
    if (a < 0)
      return 1;
    else
      return 2;
  else {
    return 3;
  }

  switch (a) {
    // One.
    case 1:
      b
    default:
      a
  }
}
total = items
  .map(item => {
    item.size
  })
  .sum();
Object.assign($, {
  a: [
    1,
  ],
  b: c
    ? 1
    : 2
});
";
    let flat: String = program.lines().map(|line| format!("\t{} \n", line.trim())).collect();
    check("program.smeltr", &[(&flat, program)]);
}

#[test]
fn what_has_syntax_errors_or_another_language_is_refused() {
    for (name, text) in
        [("a.edn", "(on"), ("a.smeltr", "x = ;"), ("a.json", "[]"), ("a.yml", ""), ("a.csv", "a,b")]
    {
        assert_eq!(checked(name, text), None, "{name}");
    }
    check("rules.conf", &[("( lvc \"a\")", "(lvc \"a\")\n")]);
}

/// `text` with random blanks and numbered comments before most of the tokens at `starts`, and those comments.
fn disordered(rng: &mut Rng, text: &str, starts: Vec<usize>, comments: &[&str]) -> (String, Vec<String>) {
    let (mut result, mut added, mut copied) = (String::new(), Vec::new(), 0);
    for start in starts {
        result += &text[std::mem::replace(&mut copied, start)..start];
        result += rng.choice(["", "", "", " ", "\t ", "\n", "\r\n   ", "\n\n\n"]).unwrap();
        if rng.u8(..8) == 0 {
            let comment = rng.choice(comments).unwrap().replace('N', &format!("{} \"(, ", added.len()));
            result += &format!(" {comment}");
            added.push(comment.trim_end().to_owned());
        }
    }
    (result + &text[copied..], added)
}

/// Formats a disordered `text`, and gives the result once its comments have been found in it.
fn reformatted(rng: &mut Rng, name: &str, text: &str) -> String {
    let (disordered, comments) = if name.ends_with(".edn") {
        disordered(rng, text, tokens(text).iter().map(|token| token.range.start).collect(), &["; N\n"])
    } else {
        let mut sources = Sources::default();
        let file = sources.add(name, text);
        let (_, tokens) = syntax::parse_with_tokens(&sources, file, &mut Vec::new());
        // Nothing can be added inside a template's text, or inside `>=`.
        let is_free = |pair: &&[syntax::Token<'_>]| {
            !matches!(pair[0].text, "`" | "}")
                && !matches!(pair[1].text, "`" | "${")
                && pair[1].role != syntax::Role::RestOfInfix
        };
        let starts = tokens.windows(2).filter(is_free).map(|pair| pair[1].span.start as usize).collect();
        disordered(rng, text, starts, &["// N\n", "/* N */", "/* N\n  */"])
    };
    let formatted = checked(name, &disordered).unwrap_or_else(|| panic!("this was refused:\n{disordered}"));
    comments
        .iter()
        .for_each(|comment| assert!(formatted.contains(comment), "{comment} is not in:\n{formatted}"));
    formatted
}

fn identities(name: &str, text: &str) -> Option<Vec<Identity>> {
    Some(Patchbay::parse(name, text).ok()?.rules.rules().iter().map(|rule| rule.identity.clone()).collect())
}

#[test]
fn generated_rules_keep_their_comments_and_identities() {
    for_each_seed(40, |seed| {
        let rules = crate::patchbay::tests::generate::Generator(Rng::with_seed(seed)).rules();
        let formatted = reformatted(&mut Rng::with_seed(seed), "rules.edn", &rules);
        assert_eq!(identities("rules.edn", &formatted), Some(identities("rules.edn", &rules).unwrap()));
    });
}

#[test]
fn generated_programs_keep_their_comments_and_trees() {
    for_each_seed(200, |seed| {
        let program = crate::smeltr::tests::generate::Generator::new(seed).program();
        let formatted = reformatted(&mut Rng::with_seed(seed), "program.smeltr", &program);
        assert_eq!(syntax::tests::outcome(&formatted), syntax::tests::outcome(&program));
    });
}

fn examples(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_source = |path: &PathBuf| path.extension().is_some_and(|name| name == "edn" || name == "smeltr");
    paths
        .flat_map(|path| if path.is_dir() { examples(&path) } else { vec![path] })
        .filter(is_source)
        .collect()
}

#[test]
fn each_example_is_formatted_and_survives_disorder() {
    let (paths, mut loaded) = (examples(Path::new("examples")), 0);
    for path in &paths {
        let (name, text) = (path.to_str().unwrap(), fs::read_to_string(path).unwrap());
        assert_eq!(checked(name, &text).as_ref(), Some(&text), "run `jackfield fmt {name}`");
        let formatted = reformatted(&mut Rng::with_seed(1), name, &text);
        if name.ends_with(".smeltr") {
            assert_eq!(syntax::tests::outcome(&formatted), syntax::tests::outcome(&text));
        } else {
            let expected = identities(name, &text);
            assert_eq!(identities(name, &formatted), expected);
            loaded += usize::from(expected.is_some());
        }
    }
    assert!(loaded >= 5 && paths.len() > loaded + 5, "the examples were not found");
}

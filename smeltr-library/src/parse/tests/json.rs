use jackfield_limits::EXCEPTIONS_PER_PARSE;

use Kind::*;
use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

fn trade() -> ObjectType {
    let account = Type::Object(open(&[("n", Type::Int)]).into());
    let closed = Type::Object(object_type(&[("s", Type::Str)], false).into());
    let list = Type::array_of(Type::Float);
    open(&[
        ("n", Type::Int),
        ("f", Type::Float),
        ("s", Type::Str),
        ("v", Type::Null),
        ("a", account),
        ("c", closed),
        ("l", list),
    ])
}

#[test]
fn declared_fields_convert_and_lead() {
    check(
        &planned("json", &trade()),
        &[
            ("{}", "{}", &[]),
            (r#"{"v":"\u0041"}"#, r#"{"v":"\u0041"}"#, &[]),
            (r#"{"z":1.50,"s":1.50,"f":2,"n":"7"}"#, r#"{"n":7,"f":2.0,"s":"1.5","z":1.50}"#, &[]),
            (r#"{"n":2.5,"s":{"a": [1]},"v":[1.0]}"#, r#"{"n":3,"s":"{\"a\":[1]}","v":[1.0]}"#, &[]),
            (
                r#"{"a":{"x":null,"n":1},"c":{"x":1,"s":"\u00e9"}}"#,
                r#"{"a":{"n":1,"x":null},"c":{"s":"é"}}"#,
                &[],
            ),
            (r#"{"n":null,"a":null,"l":[1,"2",null]}"#, r#"{"l":[1.0,2.0,null]}"#, &[]),
            (r#"{"n":true,"a":3,"l":["x"],"z":{}}"#, r#"{"z":{}}"#, &[UnparsableField; 3]),
            (r#"{"\u006e":99999999999999999999}"#, "{}", &[UnparsableField]),
        ],
    );
}

#[test]
fn only_compact_strict_values_stay_spans() {
    let (plan, mut standalone) = (planned("json", &open(&[])), StandaloneContext::default());
    let text =
        r#"{ "a": {"b":[1,"\n\ud83d\ude00"]}, "c": -1E2, "d": [1, 2], "e": "\x41", "f": {"g":1,"g":1} }"#;
    let leaves = parse(&mut standalone.context(Block::default()), &plan, Value::str(text)).unwrap();
    let tags: Vec<_> = leaves.items()[0].members().iter().map(|member| member.value.tag()).collect();
    use jackfield_runtime_abi::Tag::*;
    assert_eq!(tags, [Json, Json, Array, Str, Object]);
}

#[test]
fn lenient_spellings_come_out_strict() {
    check(
        &planned("json", &open(&[])),
        &[
            (" {\"a\" : [ [1,], {\"b\":\"\t\",} ] ,}\r\n", r#"{"a":[[1],{"b":"\t"}]}"#, &[]),
            (r#"{"a":["\xc3\xa9\xff\q\é\u12"]}"#, "{\"a\":[\"é\u{fffd}qéu12\"]}", &[]),
            (r#"{"a":"\ud800\u0041\udc00"}"#, "{\"a\":\"\u{fffd}A\u{fffd}\"}", &[]),
            (r#"{"a":-Infinity,"b":[NaN],"c":{"d":1e999}}"#, r#"{"b":[null],"c":{}}"#, &[NaN; 3]),
        ],
    );
}

#[test]
fn broken_text_keeps_what_came_before() {
    let plan = planned("json", &trade());
    for rest in
        ["", ",", r#","b":"#, r#","b":"x"#, r#","b":[1"#, ",b:1}", r#","b":'x'}"#, r#","b":01}"#, ",,}", "}}"]
    {
        check(&plan, &[(&format!(r#"{{"n":1,"z":2{rest}"#), r#"{"n":1,"z":2}"#, &[Unparsable])]);
    }
    check(
        &plan,
        &[("[1]", "null", &[Unparsable]), (r#"{"z":{"y":1,"x""#, r#"{"z":{"y":1}}"#, &[Unparsable])],
    );
}

#[test]
fn the_last_of_a_repeated_key_wins_at_any_depth() {
    check(
        &planned("json", &trade()),
        &[
            (r#"{"n":1,"n":null}"#, "{}", &[KeyContradiction]),
            (r#"{"x":1,"y":2,"\u0078":3}"#, r#"{"x":3,"y":2}"#, &[KeyContradiction]),
            (r#"{"a":{"n":1,"x":1},"a":{"y":2}}"#, r#"{"a":{"y":2}}"#, &[KeyContradiction]),
            (r#"{"x":[{"k":{"p":1},"k":{"q":2}}]}"#, r#"{"x":[{"k":{"q":2}}]}"#, &[KeyContradiction]),
        ],
    );
}

#[test]
fn dotted_keys_merge_or_contradict() {
    check(
        &planned(r#"json {"splitDots": true}"#, &trade()),
        &[
            (r#"{"a.n":"1","x":{"p.q":1},"x.p.r":2}"#, r#"{"a":{"n":1},"x":{"p":{"q":1,"r":2}}}"#, &[]),
            (r#"{"v.p":1,"v":{"q":2},"x.":1,".x":2}"#, r#"{"v":{"p":1,"q":2},"x.":1,".x":2}"#, &[]),
            (r#"{"x.p":1,"x":2,"x.q":3}"#, r#"{"x":{"q":3}}"#, &[KeyContradiction; 2]),
            (r#"{"n":1,"n.x":2}"#, "{}", &[KeyContradiction, UnparsableField]),
        ],
    );
}

#[test]
fn depth_has_a_limit() {
    let nested = |depth: usize| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let plan = planned("json", &open(&[]));
    check(&plan, &[(&nested(128), &nested(128), &[]), (&nested(129), "{}", &[Unparsable])]);
    assert_eq!(run(&plan, &r#"{"a":"#.repeat(100_000)).1, [Unparsable]);
    let dotted = format!(r#"{{"{}a":1}}"#, "a.".repeat(100_000));
    assert_eq!(run(&planned(r#"json {"splitDots": true}"#, &open(&[])), &dotted).1, [Unparsable]);
}

#[test]
fn very_many_keys_are_read() {
    let plan = planned("json", &open(&[]));
    let object = |key: fn(usize) -> usize| {
        format!(
            "{{{}}}",
            (0..100_000).map(|n| format!(r#""same{}ends":{n}"#, key(n))).collect::<Vec<_>>().join(",")
        )
    };
    assert!(run(&plan, &object(|n| n)) == (object(|n| n), vec![]));
    let repeats = vec![KeyContradiction; EXCEPTIONS_PER_PARSE.into()];
    assert_eq!(run(&plan, &object(|_| 0)), (r#"{"same0ends":99999}"#.into(), repeats));
}

#[test]
fn refused_fields_inside_an_array_count_towards_the_limit() {
    let items = Type::array_of(Type::Object(open(&[("n", Type::Int)]).into()));
    let text = format!(r#"{{"a":[{}]}}"#, r#"{"n":"x"},"#.repeat(1000));
    let kinds = run(&planned("json", &open(&[("a", items)])), &text).1;
    assert_eq!(kinds, vec![UnparsableField; EXCEPTIONS_PER_PARSE.into()]);
}

/// JSON with a few keys, so that they repeat and are declared, and with white space here and there.
fn document() -> impl Strategy<Value = String> {
    let scalar =
        r#"null|true|-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,2})?([eE]-?1)?|"([ 0-9é]|\\n|\\"|\\u0041){0,20}""#;
    let object = |value: BoxedStrategy<String>| {
        let member = (r#" ?"[nfsvaclxy]":"#, value).prop_map(|(key, value)| key + &value);
        prop::collection::vec(member, 0..5).prop_map(|members| format!("{{{}}}", members.join(",")))
    };
    let value = scalar.prop_recursive(3, 20, 4, move |inner| {
        let array =
            prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(",")));
        prop_oneof![array, object(inner)]
    });
    object(value.boxed())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn agrees_with_serde_json(text in document()) {
        let read = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap().to_string();
        prop_assert_eq!(read(&run(&planned("json", &open(&[])), &text).0), read(&text));
    }

    #[test]
    fn writing_straight_to_leaves_agrees_with_building_first(text in document()) {
        let (direct, built) = (planned("json", &trade()), planned(r#"json {"splitDots": true}"#, &trade()));
        let (direct, built) = (run(&direct, &text), run(&built, &text));
        prop_assert_eq!(direct.0, built.0);
        prop_assert_eq!(direct.1.contains(&KeyContradiction), built.1.contains(&KeyContradiction));
    }

    #[test]
    fn a_known_shape_gives_the_same_record_and_exceptions(text in document(), edits in prop::collection::vec((0..200usize, r#"[0-9a-z",:{}]?|NaN"#), 8)) {
        let (plan, mut standalone) = (planned("json", &trade()), StandaloneContext::default());
        let edited = edits.iter().map(|(at, noise)| {
            let at = text.floor_char_boundary(at % text.len());
            format!("{}{noise}{}", &text[..at], &text[text.ceil_char_boundary(at + 1)..])
        });
        for text in edited.flat_map(|edited| [text.clone(), edited.clone(), edited]) {
            prop_assert_eq!(run_in(&mut standalone, &plan, Value::str(&text)), run(&plan, &text), "{}", text);
        }
    }

    #[test]
    fn damaged_text_still_gives_strict_json(text in document(), at in 0..200usize, noise in r#"[\\",:{}\[\]é\x00-]?"#) {
        let at = text.floor_char_boundary(at);
        let damaged = format!("{}{noise}{}", &text[..at], &text[text.ceil_char_boundary(at + 1)..]);
        let (record, _) = run(&planned("json", &trade()), &damaged);
        prop_assert!(serde_json::from_str::<serde_json::Value>(&record).is_ok(), "{record}");
    }
}

#[test]
fn every_spelling_of_a_non_finite_number_loses_only_its_key() {
    let plan = planned("json", &open(&[("n", Type::Float)]));
    for word in ["NaN", "nan", "NAN", "Infinity", "infinity", "inf", "INF"] {
        for sign in ["", "+", "-"] {
            let text = format!(r#"{{"n":{sign}{word},"v":[{sign}{word}],"z":1}}"#);
            check(&plan, &[(&text, r#"{"v":[null],"z":1}"#, &[Kind::NaN, Kind::NaN])]);
        }
    }
    check(&plan, &[(r#"{"z":1,"n":+1}"#, r#"{"z":1}"#, &[Kind::Unparsable])]);
}

#[test]
fn an_integer_read_as_text_keeps_its_digits() {
    let plan = planned("json", &open(&[("id", Type::Str), ("ids", Type::array_of(Type::Str))]));
    for digits in ["18446744073709551617".to_owned(), format!("-{}", "7".repeat(400))] {
        let text = format!(r#"{{"id":{digits},"ids":[1, {digits}]}}"#);
        check(&plan, &[(&text, &format!(r#"{{"id":"{digits}","ids":["1","{digits}"]}}"#), &[])]);
    }
    check(&plan, &[(r#"{"id":1e999}"#, "{}", &[Kind::NaN])]);
}

/// With `splitDots`, every value is read whole and then converted.
#[test]
fn arrays_of_numbers_are_read_as_the_general_way_reads_them() {
    let items = [
        "1",
        "-0",
        "-0.0",
        "2.5",
        "1e3",
        "1e999",
        "9007199254740993",
        "9223372036854775808",
        "01",
        "1.",
        "-",
        "null",
        "true",
        "NaN",
        r#""7""#,
        r#""-0""#,
        r#""2.50""#,
        r#""1e999""#,
        r#""1 ""#,
        r#""""#,
        r#""1"#,
        "[]",
        "[1]",
        r#"[ 1 , "2" ]"#,
        "[1,]",
        "[[1]]",
        "[1",
        "{}",
        "",
    ];
    let [ints, floats] = [Type::Int, Type::Float].map(Type::array_of);
    for ty in [Type::array_of(ints.clone()), Type::array_of(floats.clone()), ints, floats, Type::Float] {
        let declared = open(&[("a", ty)]);
        let [direct, general] = ["json", r#"json {"splitDots": true}"#].map(|call| planned(call, &declared));
        for text in items
            .iter()
            .flat_map(|first| items.map(|second| format!(r#"{{"y":1,"a":[{first},{second}],"z":1}}"#)))
        {
            assert_eq!(run(&direct, &text), run(&general, &text), "{text} as {declared}");
        }
    }
}

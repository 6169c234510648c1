use proptest::prelude::*;

use super::*;

/// All that a language can learn from the node.
fn shown(document: &Document, node: &Node, text: &[u8]) -> String {
    let inner: Vec<_> = document.within(node).iter().map(|inner| shown(document, inner, text)).collect();
    let flags = matches!(node.kind, Kind::Object | Kind::Array).then_some((node.is_compact, node.is_broken));
    let key = (text[node.key()].escape_ascii(), node.has_escaped_key);
    format!("{} {} {:?} {:?} {flags:?} [{}]", key.0, key.1, node.kind, node.span(), inner.join(", "))
}

/// Reads `text` both ways, and says whether a shape took it.
#[track_caller]
fn assert_agrees(reader: &mut Reader, paths: &[JsonPath], text: &[u8]) -> bool {
    let mut other = Reader::default();
    let plain = other.read_plainly(text);
    reader.read(text);
    let all = |document: &Document| (shown(document, document.root(), text), document.breakage);
    assert_eq!(all(reader.document()), all(plain), "{}", text.escape_ascii());
    for path in paths {
        let found = reader.find(path, text).map(Node::span);
        assert_eq!(
            found,
            plain.find(path.keys(), text).map(|node| node.span()),
            "{path} in {}",
            text.escape_ascii()
        );
    }
    assert_eq!(reader.document().is_valid(text), plain.is_valid(text));
    !reader.with_notes(PlanId::unique()).1.is_empty()
}

fn paths() -> Vec<JsonPath> {
    ["a", "b", "é", "a.a", "a.b", "b.0", "b.1.a", "a.a.b", "longer-than-a-chunk"]
        .map(|path| JsonPath::parse(path.as_bytes()).unwrap())
        .into()
}

/// An object with a `?` for each value.
fn outline() -> impl Strategy<Value = String> {
    let object = |value: BoxedStrategy<String>| {
        let member =
            (r#" ?"(a|b|é|\\u0061|longer-than-a-chunk)": ?"#, value).prop_map(|(key, value)| key + &value);
        prop::collection::vec(member, 1..4).prop_map(|members| format!("{{{}}}", members.join(",")))
    };
    object(Just("?".to_owned()).prop_recursive(2, 8, 3, object).boxed())
}

const VALUE: &str = r#"null|true|false|NaN|-inf|-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,2})?([eE]-?1)?|"[a ]{0,40}"|"(é|\\n|\\q){1,2}"|\[\]|\[1, ?\{"a":2\},?\]|\{\}|\{"a":\{"b":3\}\}"#;
const NOISE: &[u8] = b"\\\",:{}[] \n0.ea-\x00\xff";

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn a_shape_gives_what_the_plain_reader_does_on_any_values_and_any_damage(
        outlines in prop::collection::vec(outline(), 1..4),
        values in prop::collection::vec(VALUE, 40),
        messages in prop::collection::vec(any::<[prop::sample::Index; 5]>(), 60),
    ) {
        let (mut reader, paths) = (Reader::default(), paths());
        for [outline, value, damage, place, noise] in messages {
            let mut values = values.iter().cycle().skip(value.index(values.len()));
            let parts = outline.get(&outlines).split_inclusive('?');
            let mut text = parts.map(|part| part.replace('?', values.next().unwrap())).collect::<String>().into_bytes();
            let (at, noise) = (place.index(text.len()), *noise.get(NOISE));
            match damage.index(16) {
                0 => text[at] = noise,
                1 => text.insert(at + 1, noise),
                2 => _ = text.remove(at),
                3 => text.truncate(at),
                _ => {}
            }
            assert_agrees(&mut reader, &paths, &text);
        }
    }
}

#[test]
fn a_few_shapes_are_learnt_and_endless_ones_are_given_a_rest() {
    let (mut reader, paths) = (Reader::default(), paths());
    let mut is_shaped = |key: usize, value: usize| {
        assert_agrees(
            &mut reader,
            &paths,
            format!(r#"{{"a":{value},"k{key}":{{"b":[{value}]}}}}"#).as_bytes(),
        )
    };
    assert_eq!((0..300).filter(|&number| !is_shaped(number % 3, number)).count(), 3);
    assert!((3..100).all(|number| !is_shaped(number, 0)));
    assert!(![0; 10].map(|key| is_shaped(key, 0)).contains(&true));
    assert!((0..2 * jackfield_limits::RESTING_DOCUMENTS).fold(false, |_, _| is_shaped(0, 0)));
}

#[test]
fn bytes_that_are_not_utf8_spoil_only_their_string_in_an_array_and_otherwise_all() {
    let mut reader = Reader::default();
    for (text, expected) in [
        (&b"{\"a\":1,\"b\":[\"\xff\",2]}"[..], [true, false, true]),
        (b"{\"a\":1,\"b\":[1,2],\"c\":{\"d\":\"\xff\"}}", [false; 3]),
        (b"{\"a\":1,\"b\":[1,2],\"\xff\":0}", [false; 3]),
    ] {
        let document = reader.read_plainly(text);
        let found = [&b"a"[..], b"b.0", b"b.1"].map(|path| document.find(checked_keys(path).unwrap(), text));
        assert_eq!(found.map(|node| node.is_some()), expected, "{}", text.escape_ascii());
    }
}

#[test]
fn a_long_string_is_plain_up_to_its_first_special_byte() {
    let mut room = Vec::new();
    for (length, byte) in (0..200).flat_map(|length| (0..=255).map(move |byte| (length, byte))) {
        let text = [&b"\""[..], &b"a".repeat(length), &[byte], &[b'z'; 100], b"\""].concat();
        let expected = match byte {
            b'"' => Some(length + 2),
            b'\\' | ..b' ' | 0x80.. => None,
            _ => Some(text.len()),
        };
        assert_eq!(
            tokens::Text::new(&text, &mut room).at(0).plain_string_end().map(tokens::Cursor::position),
            expected,
            "{byte} after {length}"
        );
    }
}

#[test]
fn depth_and_the_number_of_values_have_limits() {
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    let mut reader = Reader::default();
    for (text, problem) in [
        (nested(jackfield_limits::JSON_GET_DEPTH), None),
        (nested(100_000), Some("the text nests too deeply")),
        (format!("[{}0]", "true,".repeat(PARSED_VALUES)), Some("the text has too many values")),
        ("1".into(), None),
        ("2".into(), None),
    ] {
        let document = reader.read_plainly(text.as_bytes());
        assert_eq!(document.breakage().map(|(problem, _)| problem), problem);
    }
    let document = reader.document();
    assert!(document.nodes.capacity() + document.pending.capacity() <= 2 * SPARE_ITEMS);
}

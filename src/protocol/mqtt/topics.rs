//! Topics as subjects, and back.
//!
//! A level is a token. As in nats-server, an empty level is `/` and a dot is `//`. That leaves a single slash free
//! to start an escape for what nats-server refuses or misreads: `/20` is a space, and `/2A` and `/3E` are the
//! levels `*` and `>`.

use crate::subject::{Filter, tokens};

/// What is written another way wherever it stands in a level.
const ESCAPES: [(u8, &[u8]); 2] = [(b'.', b"//"), (b' ', b"/20")];

/// The levels that are written another way whole.
const LEVELS: [(&[u8], &[u8]); 3] = [(b"", b"/"), (b"*", b"/2A"), (b">", b"/3E")];

/// Stands for a slash that starts no escape. As a slash it would make the topic of another subject, for which
/// permissions may differ.
const LONE_SLASH: &[u8] = b"%2F";

/// A topic is at most this many times as long as its subject.
pub const MOST_GROWTH: usize = LONE_SLASH.len();

fn levels(topic: &[u8]) -> impl Iterator<Item = &[u8]> {
    topic.split(|&byte| byte == b'/')
}

/// Whether clients would accept it in a PUBLISH. They disconnect at one that is not.
pub fn is_name(topic: &[u8]) -> bool {
    let is_allowed = |each: char| !matches!(each, '+' | '#') && is_character(each);
    let is_plain = topic.iter().all(|&byte| (b' '..=b'~').contains(&byte) && byte != b'+' && byte != b'#');
    (1..=usize::from(u16::MAX)).contains(&topic.len())
        && (is_plain || str::from_utf8(topic).is_ok_and(|text| text.chars().all(is_allowed)))
}

/// MQTT lets a receiver refuse control characters and Unicode's noncharacters.
fn is_character(each: char) -> bool {
    !each.is_control() && !('\u{fdd0}'..='\u{fdef}').contains(&each) && u32::from(each) & 0xfffe != 0xfffe
}

/// Appends the subject of a topic that [`is_name`].
#[inline]
pub fn write_subject(topic: &[u8], subject: &mut Vec<u8>) {
    for level in levels(topic) {
        write_token(level, subject);
        subject.push(b'.');
    }
    subject.pop();
}

#[inline]
fn write_token(level: &[u8], subject: &mut Vec<u8>) {
    if let Some((_, token)) = LEVELS.iter().find(|(whole, _)| *whole == level) {
        return subject.extend_from_slice(token);
    }
    for byte in level {
        match ESCAPES.iter().find(|(plain, _)| plain == byte) {
            Some((_, escape)) => subject.extend_from_slice(escape),
            None => subject.push(*byte),
        }
    }
}

/// Writes a subject's topic, and gives its length.
#[inline]
pub fn write_topic(subject: &[u8], topic: &mut [u8]) -> usize {
    if !subject.contains(&b'/') {
        topic.iter_mut().zip(subject).for_each(|(to, &byte)| *to = if byte == b'.' { b'/' } else { byte });
        return subject.len();
    }
    let mut text = Vec::with_capacity(subject.len() + 1);
    for mut token in tokens(subject) {
        if let Some((level, _)) = LEVELS.iter().find(|(_, whole)| *whole == token) {
            token = level;
        }
        while let [first, ..] = token {
            let escape = ESCAPES.iter().find(|(_, escape)| token.starts_with(escape));
            let (byte, length) = escape.map_or((*first, 1), |(plain, escape)| (*plain, escape.len()));
            if byte == b'/' {
                text.extend_from_slice(LONE_SLASH)
            } else {
                text.push(byte)
            }
            token = &token[length..];
        }
        text.push(b'/');
    }
    text.pop();
    topic[..text.len()].copy_from_slice(&text);
    text.len()
}

/// The filters that a topic filter stands for, each with a sid, or none if it is not valid. `a/#` matches `a` too.
pub fn filters(topic_filter: &str) -> Option<Vec<(Vec<u8>, Filter)>> {
    let (mut subject, mut parent) = (Vec::new(), None);
    for level in levels(topic_filter.as_bytes()) {
        match level {
            b"+" => subject.push(b'*'),
            b"#" => {
                parent = subject.split_last().map(|(_, parent)| parent.to_vec());
                subject.push(b'>');
            }
            _ if level.is_empty() || is_name(level) => write_token(level, &mut subject),
            _ => return None,
        }
        subject.push(b'.');
    }
    subject.pop();
    let sid = topic_filter.as_bytes();
    // Nothing may follow `#`, so no filter is like the second sid.
    let all = [Some((sid.to_vec(), subject)), parent.map(|parent| ([sid, b"parent"].concat(), parent))];
    all.into_iter().flatten().map(|(sid, subject)| Some((sid, Filter::parse(&subject).ok()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::subject::is_literal;

    fn subject_of(topic: &str) -> String {
        let mut subject = Vec::new();
        write_subject(topic.as_bytes(), &mut subject);
        String::from_utf8(subject).unwrap()
    }

    fn topic_of(subject: &str) -> String {
        let mut topic = vec![0; MOST_GROWTH * subject.len()];
        let length = write_topic(subject.as_bytes(), &mut topic);
        String::from_utf8(topic[..length].to_vec()).unwrap()
    }

    #[test]
    fn topics_map_as_in_nats_server_and_the_rest_are_escaped() {
        for (topic, subject) in [
            ("a/b", "a.b"),
            ("/a", "/.a"),
            ("a/", "a./"),
            ("a//b", "a./.b"),
            ("/", "/./"),
            ("v1.2", "v1//2"),
            ("a*/>b/50%20", "a*.>b.50%20"),
            ("z/Living room", "z.Living/20room"),
            ("*/>", "/2A./3E"),
        ] {
            assert_eq!((&*subject_of(topic), &*topic_of(subject)), (subject, topic));
        }
        assert_eq!(topic_of("fx.EUR/USD"), "fx/EUR%2FUSD");
    }

    #[test]
    fn every_topic_comes_back_and_matches_just_the_filters_that_it_should() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut spell = |parts: &[&str]| -> Vec<String> {
            let mut level = |_| (0..random.usize(..3)).map(|_| *random.choice(parts).unwrap()).collect();
            (0..3).map(&mut level).collect::<Vec<_>>()[random.usize(..3)..].to_vec()
        };
        let mut matched = 0;
        for _ in 0..20_000 {
            let (topic, mut pattern) =
                (spell(&[".", " ", "*", ">", "20", "2A", "é"]), spell(&[".", "*", "20", "+"]));
            pattern.extend((topic.len() != pattern.len()).then(|| "#".to_owned()));
            let (text, subject) = (topic.join("/"), subject_of(&topic.join("/")));
            assert!(
                is_literal(subject.as_bytes()) && !subject.contains(' ') && topic_of(&subject) == text,
                "{text}"
            );
            let Some(filters) = filters(&pattern.join("/")) else { continue };
            let fixed = pattern.strip_suffix(&["#".to_owned()]).unwrap_or(&pattern);
            let should = fixed.len() <= topic.len()
                && fixed.iter().zip(&topic).all(|(wanted, level)| wanted == "+" || wanted == level);
            let count = filters.iter().filter(|(_, filter)| filter.matches(subject.as_bytes())).count();
            assert_eq!(count, usize::from(should), "{pattern:?} on {text}");
            matched += count;
        }
        assert!(matched > 500, "{matched}");
        assert!(["a/#/b", "a+", "a#", "a/\0"].iter().all(|text| filters(text).is_none()));
    }
}

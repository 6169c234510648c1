//! Every word that patchbay has built in, with its entry in the reference, for an editor.

use super::check::{PRELUDE, keywords_of, values_of};
use super::options::{OF_EVERY, OF_ON, top_level_forms};
use super::tree::{Bound, WINDOW_BOUNDS};
use super::{config, operators};

#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    pub usage: String,
    /// In Markdown.
    pub text: String,
    /// The body of a rule on `in`, the payloads given to it and what it emits. Only operators have these.
    pub example: &'static str,
    pub given: Vec<&'static str>,
    pub emits: Vec<&'static str>,
}

/// The usage and meaning of each word that has no row among the operators.
#[rustfmt::skip]
const WORDS: &[(&str, &str)] = &[
    ("(on FILTER OPTIONS... BODY)", "A rule that runs for each message on a matching subject. FILTER may be a vector of filters."),
    ("(every :ms N OPTIONS... BODY)", "A rule that runs by the clock, and not for a message."),
    ("(def NAME X)", "Names a constant, from here to the end of the file."),
    ("(defn NAME [PARAMETER...] BODY...)", "Names a function, from here to the end of the file. It can be a step of a thread."),
    ("(extern NAME :library FILE [:symbol NAME] :args [TYPE...] :returns TYPE)", "Declares a C function. It loads only under `--allow-native`."),
    ("(include PATH)", "Stands for the forms of another rule file."),
    ("(table NAME FILE)", "Loads a CSV or MaxMind table for `lookup`."),
    ("(schema NAME [:protobuf FILE :message NAME] [:sbe FILE])", "Loads a binary format for a rule's `:format`."),
    ("(lvc FILTERS)", "Keeps the last value of each matching subject."),
    ("(export :servers URLS :export FILTERS OPTIONS...)", "Forwards matching messages to a NATS server."),
    ("(bridge :servers URLS :export FILTERS OPTIONS...)", "Another name for `export`."),
    ("(import :servers URLS :subject FILTERS OPTIONS...)", "Brings matching messages from a NATS server to the rules."),
    ("(standby OPTIONS...)", "Has this node take over from another when that one's lease ends."),
    ("(-> X STEP...)", "Passes X through each step, as its last argument or in place of `_`. Nil ends the thread."),
    ("subject", "The message's subject."),
    ("payload", "The message's bytes, as text."),
    ("payload-float", "The payload as a number. It is an error if it is not one."),
    ("payload-int", "The payload as a whole number. It is an error if it is not one."),
    ("payload-bool", "True for `true`, `1` or `on`, and false for `false`, `0` or `off`. Anything else is an error."),
    ("reply-to", "The reply subject of a client's request, or nil."),
    ("replaying?", "Whether the message is replayed history."),
    ("key", "The key, in the body of a rule that has `:key`."),
    ("envelope", "The whole payload, in a rule that has `:each`."),
    ("window-start", "When the enclosing `window!` began, in Unix milliseconds."),
    ("window-end", "When the enclosing `window!` ends, in Unix milliseconds."),
    (":name TEXT", "What logs call the rule. A named rule keeps its state when it is edited."),
    (":reentrant true", "What the rule publishes goes through the rules too."),
    (":per-call-state true", "Each stateful call has a state of its own."),
    (":key EXPR", "State and timers belong to this value, in place of the subject."),
    (":idle-ms N", "A key's state is freed after N ms without a message."),
    (":each PATH", "The rule runs for each item of an array in the payload."),
    (":consume true", "A matching message goes to the rules alone, and not to subscribers."),
    (":format NAME", "The payload is in a binary format, and is read as if it were JSON."),
    (":local true", "On a leaf node, the rule takes only the messages of its own site."),
    (":time EXPR", "The rule runs on the times that its messages carry."),
    (":time-unit UNIT", "What a number that `:time` gives counts: `:s`, `:ms`, `:us` or `:ns`."),
    (":lateness-ms N", "How long a message waits for earlier ones that are still on their way."),
    (":late SUBJECT", "Where a message goes that comes too late."),
    (":shared-clock true", "All the rule's keys share one event clock."),
    (":quiet-ms N", "The event clock moves on by itself after N ms without a message."),
    (":max-ahead-ms N", "A message more than N ms ahead of the wall clock counts as late, and moves no clock."),
    (":tz ZONE", "The rule's time zone, such as \"America/New_York\"."),
    (":reset-at \"HH:MM\"", "The time of day at which the rule's state starts afresh."),
    (":ms N", "The rule runs every N ms."),
    (":align true", "The runs fall on multiples of the interval."),
    (":at \"HH:MM\"", "The rule runs at this time each day."),
];

fn word(name: &'static str) -> Entry {
    let is_its = |(usage, _): &&(&str, &str)| usage.trim_start_matches('(').split(' ').next() == Some(name);
    let (usage, text) = WORDS.iter().find(is_its).copied().unwrap_or((name, ""));
    Entry { name: name.to_owned(), usage: usage.to_owned(), text: text.to_owned(), ..Entry::default() }
}

pub fn forms() -> Vec<Entry> {
    top_level_forms().map(word).collect()
}

/// The names that a rule has without binding them.
pub fn symbols() -> Vec<Entry> {
    Bound::ALL.into_iter().map(|(name, ..)| name).chain(WINDOW_BOUNDS).map(word).collect()
}

/// All that a list inside a rule can start with.
pub fn callables() -> Vec<Entry> {
    let entries = operators::all().flat_map(|operator| {
        let manual = operator.manual();
        [operator.name()].into_iter().chain(operator.aliases().iter().copied()).map(|name| Entry {
            name: name.to_owned(),
            usage: operator.usage().to_owned(),
            text: manual.text.to_owned(),
            example: manual.example,
            given: manual.given.to_vec(),
            emits: manual.emits.to_vec(),
        })
    });
    entries.chain([word("->")]).chain(prelude()).collect()
}

/// The keywords that a list which starts with `head` takes. For an entry of an import, `head` is `:core` or `:streams`.
pub fn keywords(head: &str) -> Vec<Entry> {
    match head {
        "on" => return OF_ON.iter().copied().map(word).collect(),
        "every" => return OF_EVERY.iter().copied().map(word).collect(),
        _ => {}
    }
    let form = || WORDS.iter().map(|&(usage, _)| usage).find(|usage| usage.starts_with(&format!("({head} ")));
    let operator = operators::find(head);
    let usage = operator.map(|operator| operator.usage()).or_else(form).unwrap_or_default();
    // Some are asked for only once other arguments have been given.
    let written = usage.split([' ', '[', ']', ')', '|']).filter(|word| word.starts_with(':'));
    let written = written.chain(usage.contains("WINDOW").then_some(":ms")).map(String::from);
    let of_link = config::options_of(head).into_iter().map(|name| format!(":{name}"));
    let names = written.chain(operator.into_iter().flat_map(keywords_of)).chain(of_link);
    names.map(|name| Entry { name, usage: usage.to_owned(), ..Entry::default() }).collect()
}

/// What can follow `option` in a list that starts with `head`, if only some keywords can.
pub fn option_values(head: &str, option: &str) -> Option<Vec<Entry>> {
    let entry =
        |name: &str| Entry { name: name.to_owned(), usage: format!("{option} {name}"), ..Entry::default() };
    Some(values_of(head, option)?.into_iter().map(entry).collect())
}

/// The entry of each of the prelude's functions is the comment before it.
pub fn prelude() -> impl Iterator<Item = Entry> {
    let entry = |paragraph: &'static str| {
        let (comment, code) = paragraph.split_once("\n(defn ")?;
        let (name, parameters) = code.split_once(']')?.0.split_once(" [")?;
        let lines: Vec<_> = comment.lines().map(|line| &line[2..]).collect();
        let [ref text @ .., example, given, emits] = lines[..] else { return None };
        let [given, emits] = [given, emits].map(|line| line.split(' ').skip(1).collect());
        let usage = format!("({name} {})", parameters.to_uppercase());
        Some(Entry {
            name: name.to_owned(),
            usage,
            text: text.join(" "),
            example: example.strip_prefix("example: ")?,
            given,
            emits,
        })
    };
    let documented = PRELUDE.split("\n\n").filter(|paragraph| paragraph.starts_with("; "));
    documented.map(move |paragraph| entry(paragraph).expect("the prelude's comments have one shape"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_offers_the_keywords_of_its_example() {
        for Entry { name, example, .. } in callables() {
            let offered = keywords(&name);
            let Some((_, rest)) = example.split_once(&format!("({name} :")) else { continue };
            let keyword = format!(":{}", rest.split([' ', ')']).next().unwrap());
            assert!(offered.iter().any(|entry| entry.name == keyword), "{name} lacks {keyword}");
        }
    }

    #[test]
    fn each_word_of_the_compilers_tables_is_explained() {
        let all = [forms(), symbols(), callables(), keywords("on"), keywords("every")].concat();
        let unexplained: Vec<_> =
            all.iter().filter(|entry| entry.text.is_empty()).map(|entry| &*entry.name).collect();
        assert_eq!(unexplained, [""; 0], "add these to WORDS");
        let unused = WORDS.iter().filter(|(usage, _)| all.iter().all(|entry| entry.usage != *usage));
        assert_eq!(unused.count(), 0);
    }
}

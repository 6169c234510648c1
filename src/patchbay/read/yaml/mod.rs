//! Reads a YAML rule file: a map of rules, links and tables, whose expressions are lists and body maps.
//!
//! A quoted string is always text, except where only an operator could stand.

mod parse;
mod scalar;

pub use self::parse::parse;
use super::document::{Data, Entry, Scope, Value, bare_step, call, expects_data, newer_spelling};
use super::names::{Names, ReadsExpressions, binds_names, symbol};
use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::patchbay::syntax::{Node, NodeKind};
use crate::patchbay::{operators, options};

const ROOT_KEYS: [&str; 13] = [
    "on", "every", "def", "defn", "extern", "include", "lvc", "export", "bridge", "import", "standby",
    "tables", "schemas",
];
const BODY_KEYS: [&str; 5] = ["thread", "when", "do", "form", "body"];

/// A kind of rule: its form's name, the keys that can say when it runs, how to supply that, and its options.
struct RuleKind {
    form: &'static str,
    triggers: &'static [&'static str],
    help: &'static str,
    options: &'static [&'static str],
}

const ON: RuleKind = RuleKind {
    form: "on",
    triggers: &["sub"],
    help: "add its filter, as in `sub: \"sensors.*\"`",
    options: options::OF_ON,
};
const EVERY: RuleKind = RuleKind {
    form: "every",
    triggers: &["ms", "at"],
    help: "add its period, as in `ms: 1000`",
    options: options::OF_EVERY,
};

pub fn read(text: &str, file: FileId, problems: &mut Vec<Diagnostic>) -> Vec<Node> {
    let Some(root) = parse(text, file, problems) else { return Vec::new() };
    let mut reader = Reader { problems, names: Names::default() };
    match &root.data {
        Data::Map(entries) => entries.iter().flat_map(|entry| reader.section(entry)).collect(),
        Data::Atom(NodeKind::Nil) => Vec::new(),
        _ => vec![root.refuse(
            "a YAML rule file is a map",
            "start it with `on:`, and list the rules",
            reader.problems,
        )],
    }
}

struct Reader<'a> {
    problems: &'a mut Vec<Diagnostic>,
    names: Names,
}

impl ReadsExpressions for Reader<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn expression(&mut self, value: &Value, scope: Scope) -> Node {
        if let Some(record) = self.record(value, scope) {
            return record;
        }
        match &value.data {
            Data::Word(word) if self.names.has(&word.value) => symbol(value),
            Data::Map(_)
                if let Some(Entry { key, value: inner, .. }) = value.as_single_entry()
                    && key == "vec"
                    && let Data::Array(items) = &inner.data =>
            {
                value.node(NodeKind::Vector(items.iter().map(|item| self.expression(item, scope)).collect()))
            }
            Data::Word(word) => value.node(match word.value.strip_prefix(':') {
                Some(name) if !name.is_empty() => NodeKind::Keyword(name.to_owned()),
                _ => scope.word(word, value.span, self.problems),
            }),
            Data::Array(items) => self.list(value, items, scope),
            Data::Map(entries) if let Some((entry, fix)) = entries.iter().find_map(newer_key) => {
                let what = format!("`{}:`", entry.key);
                value.node(newer_spelling(entry.key_span, &what, &fix, self.problems))
            }
            Data::Map(entries) if !is_env(value) && named_symbol(value).is_none() => {
                let (bodies, others): (Vec<_>, Vec<_>) =
                    entries.iter().partition(|entry| BODY_KEYS.contains(&entry.key.as_str()));
                for entry in others {
                    Diagnostic::error(
                        entry.key_span,
                        format!("`{}` is not a key of an expression", entry.key),
                    )
                    .suggest(&entry.key, BODY_KEYS)
                    .help(
                        "a map here holds `thread`, `when`, `do`, `form`, `record`, `vec` or `sym`; an option is written `:ms, 1000`",
                    )
                    .report(self.problems);
                }
                if entries.is_empty() {
                    return value.refuse("this map is empty", "write `null` for no value", self.problems);
                }
                self.one_body(&bodies, scope).unwrap_or(value.node(NodeKind::Invalid))
            }
            _ => data(value),
        }
    }
}

impl Reader<'_> {
    /// The forms that one root key stands for.
    fn section(&mut self, entry: &Entry) -> Vec<Node> {
        let form = |arguments| vec![Node::new(call(&entry.key, entry.key_span, arguments), entry.span())];
        match (entry.key.as_str(), &entry.value.data) {
            ("on", Data::Array(rules)) => rules.iter().map(|rule| self.rule(rule, &ON)).collect(),
            ("every", Data::Array(rules)) => rules.iter().map(|rule| self.rule(rule, &EVERY)).collect(),
            ("tables", Data::Array(tables)) => tables.iter().map(|table| self.table(table)).collect(),
            ("schemas", Data::Array(schemas)) => schemas.iter().map(|schema| self.schema(schema)).collect(),
            ("def", Data::Map(constants)) => {
                constants.iter().map(|constant| self.constant(constant)).collect()
            }
            ("defn", Data::Array(functions)) => {
                functions.iter().map(|each| self.enclosing(|reader| reader.function(each))).collect()
            }
            ("extern", Data::Array(functions)) => {
                functions.iter().map(|each| self.c_function(each)).collect()
            }
            ("include", Data::Array(paths)) => paths.iter().flat_map(|path| form(vec![data(path)])).collect(),
            (
                "on" | "every" | "tables" | "schemas" | "def" | "defn" | "extern" | "include",
                Data::Atom(NodeKind::Nil),
            ) => Vec::new(),
            ("def", _) => vec![self.wrong_shape(entry, "a map", "indent `NAME: VALUE` under it")],
            ("on" | "every" | "tables" | "schemas" | "defn" | "extern", _) => {
                vec![self.wrong_shape(entry, "a list", "start each item with `- `")]
            }
            ("lvc" | "include", _) => form(vec![data(&entry.value)]),
            ("export" | "bridge" | "import" | "standby", Data::Map(options)) => form(pairs(options)),
            ("export" | "bridge" | "import" | "standby", _) => {
                vec![self.wrong_shape(entry, "a map of options", "indent `servers:` and the others under it")]
            }
            _ => {
                self.unknown_key(entry, "a rule file", &ROOT_KEYS);
                Vec::new()
            }
        }
    }

    fn constant(&mut self, entry: &Entry) -> Node {
        let name = Node::new(NodeKind::Symbol(entry.key.clone()), entry.key_span);
        let value = self.required(entry, Scope::CONSTANT);
        self.names.add(&entry.key);
        Node::new(call("def", entry.key_span, [name, value]), entry.span())
    }

    fn function(&mut self, function: &Value) -> Node {
        const HELP: &str = "give it a `name`, a list of `params` and a body such as `form`";
        let Data::Map(entries) = &function.data else {
            return function.refuse("a function is a map", HELP, self.problems);
        };
        let (bodies, others): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| BODY_KEYS.contains(&entry.key.as_str()));
        let known = [&["name", "params"][..], &BODY_KEYS].concat();
        others
            .iter()
            .filter(|entry| !known.contains(&entry.key.as_str()))
            .for_each(|entry| self.unknown_key(entry, "a function", &known));
        let field = |key: &str| others.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
        let parameters = self.parameters(
            field("params").unwrap_or(&Value { data: Data::Array(Vec::new()), span: function.span }),
        );
        match field("name").zip(self.one_body(&bodies, Scope::FUNCTION)) {
            Some((name, body)) => {
                function.node(call("defn", function.span, [symbol(name), parameters, body]))
            }
            None => function.refuse("this function has no name, or no body", HELP, self.problems),
        }
    }

    fn c_function(&mut self, function: &Value) -> Node {
        let entries = if let Data::Map(entries) = &function.data { &entries[..] } else { &[] };
        let Some(name) = entries.iter().find(|entry| entry.key == "name") else {
            let help = "give it a `name`, a `library`, a list of `args` and `returns`";
            return function.refuse("an `extern` is a map with a name", help, self.problems);
        };
        let options = entries.iter().filter(|entry| entry.key != "name");
        let options = options.flat_map(|entry| [entry.keyword(), data(&entry.value)]);
        function.node(call("extern", function.span, [symbol(&name.value)].into_iter().chain(options)))
    }

    fn table(&mut self, table: &Value) -> Node {
        let Data::Map(entries) = &table.data else {
            return table.refuse("a table is a map", "give it a `name` and a `file`", self.problems);
        };
        match self.fields(entries, table.span, "a table", ["name", "file"]) {
            Some(fields) => table.node(call("table", table.span, fields.map(|field| data(&field.value)))),
            None => table.node(NodeKind::Invalid),
        }
    }

    fn schema(&mut self, schema: &Value) -> Node {
        let entries = if let Data::Map(entries) = &schema.data { &entries[..] } else { &[] };
        let Some(name) = entries.iter().find(|entry| entry.key == "name") else {
            let help = "give it a `name`, and `protobuf` with `message`, or `sbe`";
            return schema.refuse("a schema is a map with a name", help, self.problems);
        };
        let options = entries
            .iter()
            .filter(|entry| entry.key != "name")
            .flat_map(|entry| [entry.keyword(), data(&entry.value)]);
        schema.node(call("schema", schema.span, [data(&name.value)].into_iter().chain(options)))
    }

    fn rule(&mut self, rule: &Value, kind: &RuleKind) -> Node {
        let Data::Map(entries) = &rule.data else {
            return rule.refuse(
                "a rule is a map",
                &format!("give it a `{}` and a body such as `form`", kind.triggers[0]),
                self.problems,
            );
        };
        let has = |option: &str| entries.iter().any(|entry| entry.key == option);
        let scope = Scope { keyed: has("key"), has_items: has("each") };
        let (mut trigger, mut options, mut bodies, mut misspelt) = (None, Vec::new(), Vec::new(), false);
        let known: Vec<_> = kind.options.iter().map(|option| &option[1..]).collect();
        for entry in entries {
            match entry.key.as_str() {
                key if trigger.is_none() && kind.triggers.contains(&key) => trigger = Some(entry),
                "pipeline" => {
                    newer_spelling(entry.key_span, "`pipeline`", "write `thread`", self.problems);
                    misspelt = true;
                }
                key if options::takes_expression(key) => {
                    options.extend([entry.keyword(), self.expression(&entry.value, scope.of_option(key))])
                }
                key if known.contains(&key) => options.extend([entry.keyword(), data(&entry.value)]),
                key if BODY_KEYS.contains(&key) => bodies.push(entry),
                _ => {
                    let triggers = kind.triggers.iter().filter(|trigger| !known.contains(trigger));
                    let keys: Vec<_> = triggers.chain(&known).chain(&BODY_KEYS).copied().collect();
                    self.unknown_key(entry, "a rule", &keys);
                    misspelt = true;
                }
            }
        }
        let body = self.one_body(&bodies, scope);
        let mut required = |node: Option<Node>, message: &str, help| match node {
            Some(node) => node,
            None if misspelt => rule.node(NodeKind::Invalid),
            None => rule.refuse(message, help, self.problems),
        };
        let lack = format!("this rule has no `{}`", kind.triggers[0]);
        let when = required(trigger.map(|entry| data(&entry.value)), &lack, kind.help);
        let body = required(body, "this rule has no body", "add one of `thread`, `when`, `do` or `form`");
        let label = trigger.map_or(kind.triggers[0], |entry| &entry.key);
        let label = (kind.form == EVERY.form).then(|| rule.node(NodeKind::Keyword(label.to_owned())));
        rule.node(call(kind.form, rule.span, label.into_iter().chain([when]).chain(options).chain([body])))
    }

    /// The expression of the first of `bodies`. Any other is an error.
    fn one_body(&mut self, bodies: &[&Entry], scope: Scope) -> Option<Node> {
        let (first, surplus) = bodies.split_first()?;
        let is_guard = |entry: &&&Entry| entry.key == "when" && !matches!(entry.value.data, Data::Map(_));
        if let Some(guard) = bodies.iter().find(is_guard).filter(|_| !surplus.is_empty()) {
            let fix = "give `when` a `test` and a `then`";
            let kind = newer_spelling(guard.key_span, "`when` beside a body", fix, self.problems);
            return Some(Node::new(kind, guard.span()));
        }
        for entry in surplus {
            Diagnostic::error(entry.key_span, format!("`{}` is a second body", entry.key))
                .secondary(first.key_span, "this is the first")
                .help("to run several, list them under `do`")
                .report(self.problems);
        }
        Some(self.body(first, scope))
    }

    fn body(&mut self, entry: &Entry, scope: Scope) -> Node {
        let (operator, arguments) = match (entry.key.as_str(), &entry.value.data) {
            ("thread", Data::Array(items)) => ("->", Some(self.arguments("->", items, scope))),
            ("thread", Data::Map(entries)) => ("->", self.thread(entry, entries, scope)),
            ("thread", _) => return self.wrong_shape(entry, "a list or a map", "give it `from` and `steps`"),
            ("when", Data::Map(entries)) => {
                let fields = self.fields(entries, entry.key_span, "`when`", ["test", "then"]);
                ("when", fields.map(|fields| fields.map(|field| self.required(field, scope)).into()))
            }
            ("when", _) => return self.wrong_shape(entry, "a map", "give it `test` and `then`"),
            ("do", Data::Array(items)) => {
                self.check_list_of_calls(entry, items);
                ("do", Some(self.arguments("do", items, scope)))
            }
            ("do", _) => return self.wrong_shape(entry, "a list", "start each item with `- `"),
            _ => return self.required(entry, scope),
        };
        let kind = arguments.map_or(NodeKind::Invalid, |arguments| call(operator, entry.key_span, arguments));
        Node::new(kind, entry.span())
    }

    /// Warns of `do: [publish!, ...]`, which lists words and would quietly do nothing.
    fn check_list_of_calls(&mut self, entry: &Entry, items: &[Value]) {
        if let Some(Value { data: Data::Word(word), span }) = items.first()
            && (items.len() > 1 || word.value.ends_with('!'))
        {
            Diagnostic::warning(*span, format!("`{}` is a value here, not a call", word.value))
                .secondary(entry.key_span, "this takes a list of expressions")
                .help("for a single call, write `form` in place of `do`")
                .report(self.problems);
        }
    }

    fn thread(&mut self, thread: &Entry, entries: &[Entry], scope: Scope) -> Option<Vec<Node>> {
        let [from, steps] = self.fields(entries, thread.key_span, "`thread`", ["from", "steps"])?;
        let Data::Array(items) = &steps.value.data else {
            self.wrong_shape(steps, "a list", "start each step with `- `");
            return None;
        };
        let mut nodes = vec![self.required(from, scope)];
        self.add_arguments(&mut nodes, "->", items, scope);
        Some(nodes)
    }

    /// The expression after a key, which must not be left blank.
    fn required(&mut self, entry: &Entry, scope: Scope) -> Node {
        if entry.value.span == entry.key_span {
            return self.wrong_shape(entry, "an expression", "write it after the colon, or indent it below");
        }
        self.expression(&entry.value, scope)
    }

    fn list(&mut self, list: &Value, items: &[Value], scope: Scope) -> Node {
        let Some(head) = items.first() else {
            return list.refuse(
                "this list is empty",
                "start it with an operator, as in `[squelch]`",
                self.problems,
            );
        };
        match head.as_str() {
            Some(name) if name.contains(' ') => head.refuse(
                "an operator has no spaces",
                "put a comma between the items of a list",
                self.problems,
            ),
            Some("vector") => {
                list.node(newer_spelling(head.span, "`vector`", "compare with `or` and `=`", self.problems))
            }
            Some(name) => list.node(call(name, head.span, self.arguments(name, &items[1..], scope))),
            None => head.refuse(
                "this list does not start with an operator",
                "write a call as `[round, 1, payload-float]`, and list several under `do`",
                self.problems,
            ),
        }
    }

    fn arguments(&mut self, operator: &str, items: &[Value], scope: Scope) -> Vec<Node> {
        let mut nodes = Vec::new();
        self.enclosing(|reader| {
            reader.names.enter_call(operator);
            reader.add_arguments(&mut nodes, operator, items, scope)
        });
        nodes
    }

    fn add_arguments(&mut self, nodes: &mut Vec<Node>, operator: &str, items: &[Value], scope: Scope) {
        for item in items {
            nodes.push(match bare_step(operator, nodes, item) {
                Some(step) => step,
                None if nodes.is_empty() && binds_names(operator) => self.bindings(item, scope),
                None if expects_data(nodes) || is_field_list(operator, item) => data(item),
                None if is_bare_ms(operator, nodes, item) => {
                    item.node(newer_spelling(item.span, "`ms` with no colon", "write `:ms`", self.problems))
                }
                None => self.expression(item, scope),
            });
        }
    }

    /// The entries of a map that must have exactly the keys `names`.
    fn fields<'e, const N: usize>(
        &mut self,
        entries: &'e [Entry],
        span: Span,
        owner: &str,
        names: [&str; N],
    ) -> Option<[&'e Entry; N]> {
        let unknown: Vec<_> = entries.iter().filter(|entry| !names.contains(&entry.key.as_str())).collect();
        unknown.iter().for_each(|entry| self.unknown_key(entry, owner, &names));
        let mut found = Vec::new();
        for name in names {
            match entries.iter().find(|entry| entry.key == name) {
                Some(entry) => found.push(entry),
                None if unknown.is_empty() => Diagnostic::error(span, format!("{owner} needs `{name}`"))
                    .help(format!("add `{name}:`"))
                    .report(self.problems),
                None => {}
            }
        }
        found.try_into().ok()
    }

    fn unknown_key(&mut self, entry: &Entry, owner: &str, known: &[&str]) {
        Diagnostic::error(entry.key_span, format!("`{}` is not a key of {owner}", entry.key))
            .suggest_or_list(&entry.key, known)
            .report(self.problems);
    }

    fn wrong_shape(&mut self, entry: &Entry, shape: &str, help: &str) -> Node {
        entry.value.refuse(&format!("`{}` takes {shape}", entry.key), help, self.problems)
    }
}

/// A key that an expression's map has only in the newer spelling, with what to write instead.
fn newer_key(entry: &Entry) -> Option<(&Entry, String)> {
    match entry.key.as_str() {
        "pipeline" => Some((entry, "write `thread`".to_owned())),
        key @ ("ms" | "dp") => Some((entry, format!("write an option as two items, `:{key}, N`"))),
        _ => None,
    }
}

fn is_bare_ms(operator: &str, earlier: &[Node], item: &Value) -> bool {
    let takes_time = |usage: &str| [":ms", "WINDOW", " SPAN "].iter().any(|part| usage.contains(part));
    earlier.is_empty()
        && matches!(&item.data, Data::Word(word) if word.value == "ms")
        && operators::find(operator).is_some_and(|operator| takes_time(operator.usage()))
}

/// The words that start a call among an operator's FIELDs. Any other is a field's name in files that are in use, so
/// no later operator may be added.
const CALLS_AMONG_FIELDS: &str = "-> vector if when do and or not = < <= > >= + - * / min max abs sign clamp round \
    quantize str-concat subject-append subject-with subject-token contains? starts-with? ends-with? now matches? \
    re-capture re-replace publish! publish publish-to publish-to! count! count print! header reply! last squelch \
    changed? deadband delta hold-off throttle rising-edge falling-edge transition ewma hysteresis moving-avg \
    moving-sum moving-min moving-max rate percentile median variance stddev bar! bar on-silence dropout debounce! \
    sample! aggregate! json-get json-demux! json-demux smeltr smeltr!";

/// A list among an operator's FIELDs is a vector unless it starts with one of those, unquoted.
fn is_field_list(operator: &str, item: &Value) -> bool {
    let is_operator = |name: &str| CALLS_AMONG_FIELDS.split(' ').any(|known| known == name);
    let Data::Array(items) = &item.data else { return false };
    operators::find(operator).is_some_and(|operator| operator.usage().contains("FIELD"))
        && !matches!(items.first().map(|head| &head.data), Some(Data::Word(head)) if is_operator(&head.value))
}

/// A value in which no word is a name and no list is a call.
fn data(value: &Value) -> Node {
    value.node(match &value.data {
        Data::Atom(kind) => kind.clone(),
        Data::Word(word) if matches!(word.value.as_str(), "True" | "TRUE") => NodeKind::Bool(true),
        Data::Word(word) if matches!(word.value.as_str(), "False" | "FALSE") => NodeKind::Bool(false),
        Data::Word(text) | Data::Quoted(text) => NodeKind::Text(text.clone()),
        Data::Array(items) => NodeKind::Vector(items.iter().map(data).collect()),
        Data::Map(entries) if is_env(value) => call("env", entries[0].key_span, [data(&entries[0].value)]),
        Data::Map(_) if let Some(name) = named_symbol(value) => symbol(name).kind,
        Data::Map(entries) => NodeKind::Vector(pairs(entries)),
    })
}

fn pairs(entries: &[Entry]) -> Vec<Node> {
    entries.iter().flat_map(|entry| [entry.keyword(), data(&entry.value)]).collect()
}

/// The NAME of `{sym: NAME}`.
fn named_symbol(value: &Value) -> Option<&Value> {
    value.as_single_entry().filter(|entry| entry.key == "sym").map(|entry| &entry.value)
}

fn is_env(value: &Value) -> bool {
    value.as_single_entry().is_some_and(|entry| entry.key == "env")
}

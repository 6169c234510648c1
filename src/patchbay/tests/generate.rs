//! Random rule files that load, and random input for them.
//!
//! A rule grows from a grammar in which `$x` is a hole for one of the forms listed under `x`.

use fastrand::Rng;

/// Each hole, with the forms that end the growth and those that continue it.
#[rustfmt::skip]
const GRAMMAR: &[(char, &[&str], &[&str])] = &[
    // A number.
    ('n', &["payload-float", "payload-float", "payload-int", "0", "1", "-2.5", "0.1", "1e308", "$x"], &[
        "(+ $N $N)", "(- $N)", "(- $N $N $N)", "(* $N $N)", "(/ $N)", "(/ $N $N)", "(min $N $N)", "(max $N $N)",
        "(abs $N)", "(sign $N)", "(clamp $N $N $N)", "(round 1 $N)", "(round (abs (sign $N)) $N)",
        "(quantize 0.25 $N)", "(quantize 0.05 $N)", "(quantize (+ $N) $N)", "(delta $N)", "(moving-avg $w $N)", "(moving-sum $w $N)",
        "(moving-min $w $N)", "(moving-max $w $N)", "(rate $m $a)", "(percentile $w 0.9 $N)", "(median $w $N)",
        "(variance $w $N)", "(stddev $w $N)", "(if $a $n $n)", "(or (deadband $N $N) $n)", "(do $e $n)",
        "(sqrt $N)", "(exp $N)", "(log $N)", "(log10 $N)", "(sin (cos $N))", "(tan $N)", "(asin $N)", "(acos $N)", "(atan $N)",
        "(floor $N)", "(ceil $N)", "(pow $N $N)", "(atan2 $N $N)", "(mod $N $N)", "(now :ms)", "(now :ms $N)",
        "(let [z $N] (* z z))", "(-> $N (- _ $N) (/ _ width))", "(scaled $N $N)", "(accumulate [z 1] (+ z $N))", "(cond $a $n $a $n :else $n)",
        "(ewma 0.25 $N)", "(ewma (abs $N) $N)",
    ]),
    // An extreme one. The last three are the infinities and NaN.
    ('x', &["-0.0", "5e-324", "-9223372036854775808", "9007199254740993", "(* 1e308 9)", "(* 1e308 -9)", "(- (* 1e308 9) (* 1e308 9))"], &[]),
    // What may be a number.
    ('N', &["$n", "$n", "$n", "\" 4 \""], &["$n", "$n", "$n", "$n", "$n", "$n", "payload", "(if (or replaying? $a) $n $s)", "(json-get \"v\" payload)", "(json-get \"o.1\" payload)"]),
    // Text.
    ('t', &["payload", "subject", "\"\"", "\"a\"", "\"1\"", "$k"], &[
        "(str $a $a)", "(str-concat $r)", "(str-concat $T $T)", "(subject-append $T)", "(subject-with \"t\" $n $b)", "(now :date)", "(now :minute)", "(now :iso)", "(now :iso $N)", "(now :hour $N)",
        "(or (subject-token 1) $t)", "(if $a $t $t)", "(re-replace #\"[0-2]*\" $T $T)",
    ]),
    // What may be text.
    ('T', &["$t"], &["$t", "$t", "$t", "$b", "(when $a $t)", "(subject-token (sign $N) $T)", "(if (or replaying? $a) $t $s)", "(re-capture #\"(\\d)\\.|a\" $T)"]),
    // A boolean.
    ('b', &["true", "false", "replaying?", "(> payload 2)"], &[
        "(not $a)", "(not= $a $a)", "(= $a $a)", "(= $n $n $n)", "(= $t $t)", "(= $b $b)", "(< $N $N)", "(<= $N $N $N)", "(> $N $N)", "(>= $N $N)",
        "(contains? $t $T)", "(contains? [$a $a] $a)", "(contains? [1 \"a\" nil true $s] $a)", "(contains? (if $b $v $t) $a)", "(starts-with? $T $T)",
        "(ends-with? $T $T)", "(changed? $s)", "(and $b $b)", "(or $b $b)", "(and)", "payload-bool",
        "(hysteresis 1 3 $N)", "(hysteresis (+ $N) $N $N)", "(matches? #\"^-?\\d+\\b\" $T)",
    ]),
    // A scalar, or nil.
    ('s', &["$n", "$t", "$b", "nil", "(json-get \"v\" payload)"], &[
        "$n", "$n", "$t", "$b", "(json-get \"o.k\" $T)", "(json-get (str-concat $T) payload)", "(squelch $s)", "(hold-off 15 $s)",
        "(throttle $w 2 $s)", "(deadband 0.5 $N)", "(rising-edge $a)", "(falling-edge $a)", "(transition $a $s $s)",
        "(if $a $s)", "(if $a $s $s)", "(when $a $e $s)", "(and $s $s $s)", "(or $s $s)", "(or)", "(print! $s)",
        "(smeltr \"v: f64; if (v < 0) drop(); 6 / v\" $T)", "(print! $T $s)", "(prev $s)", "(latest $s)", "(latest :max-age-ms 20 $n)", "(warm-up width $s)",
        "(accumulate [z $s] (if z $s $n))", "(when-let [y $s z $a] y)", "(cond $a $s)", "$r", "(json-get \"o.k\" $r)", "(let [z $r] (json-get \"v\" z))",
        "(ema 2 $N)", "(rsi width $N)", "(atr 2 $N $N $N)", "(bollinger 2 2 $N)", "(macd 1 2 2 $N)", "(zscore 3 $N)", "(correlation 3 $N $N)",
        "(increase $N)", "(integral $N)", "(-> $s $p $p)", "(-> $N $q $q $p)",
        "(number $N)", "(number (json-get \"v\" payload))", "(lookup \"sectors\" \"symbol\" \"sector\" (if $b \"ACME\" $s))",
        "reply-to", "(header \"Unit\")", "(header $T)", "(last \"out\")", "(last (str-concat $T))",
        "(across $G $s $N)", "(json-get \"v\" (encode \"cbor\" $r))", "(across $G :max-age-ms 20 (when $a subject) (when $a $n))",
    ]),
    // A step that takes any scalar, and one that takes and gives a number.
    ('p', &["squelch", "(changed?)", "not", "(rising-edge)", "(throttle $w 1)"], &["(hold-off $N)", "(= $a)", "(or $s)", "(if $a $s)"]),
    ('q', &["abs", "(delta)", "(moving-avg $w)", "(deadband 1)", "(round 0)"], &["(- $N)", "(clamp $N $N)", "(moving-max $w)"]),
    // A record.
    ('r', &["{}", "{:v 1 :o {:k \"a\"}}"], &["{:v $a \"w\" $s}", "{:o {:k $s} :v $v}", "(or (json $T) {})", "(or (json \"o\" payload) {:v $n})"]),
    // A vector, and anything.
    ('v', &["[]", "[1 \"a\"]"], &["[$a]", "[$s $s]"]),
    ('a', &["$s"], &["$s", "$s", "$b", "$b", "$b", "$v", "(if $a $v $s)", "$e"]),
    // An effect.
    ('e', &["(publish! $j $s)", "(count!)", "(bar! $w payload)"], &[
        "(publish! $j $s)", "(publish! $j $s)", "(publish! $j $n)", "(publish! $j $b)", "(publish! $j $t)", "(publish! $j :dp 2 $n)",
        "(-> $s (publish! $j))", "(count! $a)", "(count! :subject $j $a)", "(bar! $w $N)", "(when $a $e)", "(do $e $e)",
        "(json-demux! \"v\" [\"o.k\" \"k\"] payload)", "(json-demux! :leaf \"o.k\" (str-concat $T) payload)",
        "(on-silence $m $e $e)", "(dropout $m :lost $e :found $e)", "(sustained $m $a :raise $e :clear $e)", "(sustained :ms (+ $N) $a :raise $e)", "(debounce! $m $j $s)", "(sample! $m $j $s)",
        "(aggregate! $m $j $g $N)", "(aggregate! $m $j :count $a)", "(smeltr! $j \"v: i64; w = v * 2;\")",
        "(smeltr! $j \"state n: i64 = 0; state m: Map<f64, str>; v: f64; n = n + 1; m[v] = __key; publish('in.b', n % 3); q = 6 / v; top = m.last();\")",
        "(publish! $j $a)", "(publish! $j :headers {:Unit $s} $s)", "(publish! $j (prev $a))", "(later (subject-append \"x\") $a)", "(later \"out\" $a)",
        "(let [y $n z $s] (sustained $m $a :raise (publish! $j {:y y :z z})))", "(reply! $s)", "(reply! :dp 1 $n)", "(json-demux! [\"v\" [\"o.k\" \"k\"]] payload)",
    ]),
    // A window, which cannot be inside another; its span; and what it can work out.
    ('W', &["(window! $S (publish! $j $A))"], &[
        "(window! $S (publish! $j {:start window-start :end window-end :a $A :b $A}) (when $A $e))", "(let [y $s] (window! $S (publish! $j [y $A subject (now :ms)])))",
        "(when $a (window! $S (publish! $j (prev $A)) (on-silence $m (publish! $j $A))))",
    ]),
    ('S', &["$m", ":ms 25 :offset-ms 7", ":gap-ms 12", ":until (> (count-of) 2)", ":every :day :at \"22:14\""], &[":until $a", ":until (= $A $A)", "$m", ":gap-ms 12"]),
    ('A', &["(count-of)", "(last-of payload)"], &[
        "(first-of $s)", "(last-of $s)", "(last-of $n)", "(count-of $s)", "(min-of $N)", "(max-of $N)", "(sum-of $N)", "(avg-of (when $a $n))", "(stddev-of $N)",
    ]),
    // A subject.
    ('j', &["\"out\"", "(subject-append \"x\")", "(subject-append \"y\")"], &[
        "\"out\"", "\"in.b\"", "(subject-append \"x\")", "(subject-with [\"o\" subject])", "(subject-with \"o\" $n)", "(str-concat \"o.\" $T)",
    ]),
    ('w', &["1", "3", "300", "$m", "$m"], &[]),
    ('m', &[":ms 10", ":ms 25"], &[]),
    ('g', &[":avg", ":sum", ":min", ":max", ":rate"], &[]),
    ('G', &[":avg", ":sum", ":min", ":max", ":count"], &[]),
];

const FILTERS: [&str; 4] = [r#""in.>""#, r#"">""#, r#""*.a""#, r#"["*.a" "in.*" "out"]"#];
const DEFINITIONS: &str = r#"
(def width (+ 1 2))
(defn scaled [by x] (* by (- x (moving-avg width x))))
(defn later [to value] (on-silence :ms 10 (publish! to value)))
"#;

const KEYS: [&str; 4] = ["\"pool\"", "(subject-token 1)", "(json-get \"v\" payload)", "(sign payload)"];
/// The last two move with the pauses. None can jump far, since repeating timers would make up for that.
const TIMES: [&str; 4] = [
    "(clamp -99 999 (* 10 payload))",
    "(if (contains? payload \"v\") (if (= (json-get \"v\" payload) 2) \"1970-01-01T00:00:00.1Z\" (= 1 1)) (when (= payload \"1\") 50.5))",
    "(mod (now :ms) 5000)",
    "(- (mod (now :ms) 5000) (if (contains? payload \"1\") 15 0))",
];
const NUMBERS: [&str; 9] = ["0", "1", "1", "2", "3.5", "-7", "100", "-0", " 2.50\r\n"];
const AWKWARD: [&[u8]; 23] = [
    b"-9223372036854775808",
    b"9223372036854775807",
    b"-1e308",
    &[b'7'; 300],
    &[b'a'; 5000],
    b"",
    b"1e308",
    b"5e-324",
    b"1e999",
    b"nan",
    b"true",
    b"a.* b",
    b"\xff\x00",
    br#"{"v":2,"o":{"k":"\u00e9"}}"#,
    br#"{"v":"3","o":{"k":false}}"#,
    br#"{"v":true}"#,
    br#"[1,{"v":2},"x",3.5,{"v":1}]"#,
    br#"{"v":4,"o":[2,{"v":3},-7,2]}"#,
    br#"{"v":null,"o":[]}"#,
    br#"{"v":-1.5}"#,
    br#"{"v":1"#,
    br#"{"v":9007199254740993,"o":[NaN,9007199254740992]}"#,
    br#"{"v":-inf,"o":[[],1.005]}"#,
];

fn preamble() -> String {
    let table = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/sectors.csv");
    format!("(lvc \">\")\n(table \"sectors\" {table:?}){DEFINITIONS}")
}

pub enum Input {
    Message(&'static str, &'static [u8]),
    /// A message with a header and a reply subject.
    Request(&'static str, &'static [u8]),
    /// Milliseconds on the steady clock, and a further step of the wall clock.
    Pause(i64, i64),
}

pub struct Generator(pub Rng);

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.0.usize(..items.len())]
    }

    /// `key` is what stands for `$k`.
    fn fill(&mut self, form: &str, depth: u8, key: &str) -> String {
        let mut pieces = form.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text += &match GRAMMAR.iter().find(|(hole, ..)| piece.starts_with(*hole)) {
                None => key.to_owned(),
                Some(&(_, ending, growing)) => {
                    let grows = depth > 0 && !growing.is_empty() && self.0.u8(..6) > 0;
                    let form = self.pick(if grows { growing } else { ending });
                    self.fill(form, depth.saturating_sub(u8::from(!form.starts_with('$'))), key)
                }
            };
            text += &piece[1..];
        }
        text
    }

    /// Only the first rule may be re-entrant, which keeps cascades short.
    pub fn rules(&mut self) -> String {
        let mut text = preamble();
        for (number, filter) in [r#""in.*""#, self.pick(&FILTERS)].into_iter().enumerate() {
            let (is_keyed, has_items) = (self.0.u8(..3) == 0, self.0.u8(..6) == 0);
            let is_timed = self.0.u8(..3) == 0;
            let options = [
                (is_timed, format!(":time {}", self.pick(&TIMES))),
                (is_timed && self.0.bool(), format!(":lateness-ms {}", self.pick(&[1, 20]))),
                (is_timed && self.0.bool(), ":late (subject-append \"late\")".to_owned()),
                (is_timed && self.0.bool(), ":shared-clock true".to_owned()),
                (is_timed && self.0.bool(), ":quiet-ms 15".to_owned()),
                (is_timed && self.0.bool(), ":max-ahead-ms 0".to_owned()),
                (self.0.u8(..6) == 0, ":tz \"Asia/Kathmandu\" :reset-at \"03:59\"".to_owned()),
                (number == 0 && self.0.bool(), ":reentrant true".to_owned()),
                (self.0.bool(), format!(":name \"r{number}\"")),
                (self.0.bool(), ":per-call-state true".to_owned()),
                (self.0.u8(..4) == 0, ":idle-ms 40".to_owned()),
                (self.0.u8(..5) == 0, ":consume true".to_owned()),
                (self.0.u8(..9) == 0, ":local true".to_owned()),
                (has_items, format!(":each {}", self.pick(&["\".\"", "\"o\""]))),
                (is_keyed, format!(":key {}", self.pick(&KEYS))),
            ];
            let options: Vec<_> =
                options.into_iter().filter_map(|(is_on, text)| is_on.then_some(text)).collect();
            let body = if has_items {
                "(do $e (publish! $j (json-get \"v\" envelope)) (on-silence $m (publish! $j envelope)) $e)"
            } else {
                self.pick(&["(do $e $e)", "(do $W $e)"])
            };
            let body = self.fill(body, 4, if is_keyed { "key" } else { "subject" });
            text += &format!("(on {filter} {} {body})\n", options.join(" "));
        }
        if self.0.u8(..3) == 0 {
            let rule =
                self.pick(&["(every $m $e $e)", "(every $m :align true $e $W)", "(every :at \"22:14\" $e)"]);
            text += &self.fill(rule, 2, "subject");
        }
        text
    }

    /// What a file must start with, and a rule's body that does not read the cache.
    pub fn body_that_follows_its_input(&mut self) -> (String, String) {
        let mut bodies = std::iter::repeat_with(|| self.fill("(do $W $e $e)", 4, "subject"));
        (preamble(), bodies.find(|body| !body.contains("(last ")).expect("they never run out"))
    }

    pub fn input(&mut self) -> Input {
        let subject = self.pick(&["in.a", "in.a", "in.a", "in.b", "in.a.x"]);
        match self.0.u8(..8) {
            0 | 1 => Input::Pause(self.pick(&[1, 5, 10, 15, 25, 60]), self.pick(&[0, 0, 0, 0, -30, 61_000])),
            2 | 3 => Input::Message(subject, self.pick(&AWKWARD)),
            4 => Input::Request(subject, self.pick(&NUMBERS).as_bytes()),
            _ => Input::Message(subject, self.pick(&NUMBERS).as_bytes()),
        }
    }
}

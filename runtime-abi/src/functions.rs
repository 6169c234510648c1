//! The table of runtime functions.
//!
//! It yields the IR's signatures, the JIT's imports, the interpreter's dispatch and the C header.
//! The order of the stable entries is the layout of the C struct: only ever append to them.

use crate::abi::{Any, Bool, Bytes, Float, Int, Maybe, Mutable, Prepared, Str, Unit};
use crate::calendar::Calendar;
use crate::foreign::{PlacedRule, rule};
use crate::library::{
    dates, headers, json, mathematics, members, message, numbers, patterns, publishing, records, series,
    sets, slots, text, timers, values, windows,
};
use crate::{JsonPath, Pattern, RecordTemplate, ScalarSet};

crate::runtime_functions! {
    Stable {
        /// JF_OK, or the status of the first call that failed in this run.
        STATUS = message::status() -> Int, Pure;
        /// The message's subject.
        SUBJECT = message::subject() -> Bytes, Pure;
        /// The message's payload.
        PAYLOAD = message::payload() -> Bytes, Pure;
        /// `left`, then `right`.
        CONCAT = text::concat(left: Bytes, right: Bytes) -> Bytes, Pure;
        /// The finite decimal that `text` spells. Fails with JF_BAD_VALUE on other text.
        PARSE_NUMBER = numbers::parse_number(text: Bytes) -> Float, Impure;
        /// The canonical text of `number`.
        FORMAT_NUMBER = numbers::format_number(number: Float) -> Bytes, Pure;
        /// The number in a word slot, which is zero at first.
        LOAD_NUMBER = slots::load_number(slot: Int) -> Float, Impure;
        /// Keeps a number in a word slot.
        STORE_NUMBER = slots::store_number(slot: Int, number: Float) -> Unit, Impure;
        /// A copy of the text in an object slot, which is empty at first.
        LOAD_TEXT = slots::load_text(slot: Int) -> Bytes, Impure;
        /// Keeps a copy of `text` in an object slot.
        STORE_TEXT = slots::store_text(slot: Int, text: Bytes) -> Unit, Impure;
        /// The time in milliseconds, on a clock that never steps.
        STEADY_MS = timers::steady_ms() -> Int, Pure;
        /// The number of the timer that is firing, or -1 when a message has arrived.
        FIRING_TIMER = timers::firing_timer() -> Int, Pure;
        /// Runs the rule again at `deadline_ms`, in place of the timer's earlier deadline.
        ARM_TIMER = timers::arm_timer(timer: Int, deadline_ms: Int) -> Unit, Impure;
        /// Stops a timer, if it is armed.
        CANCEL_TIMER = timers::cancel_timer(timer: Int) -> Unit, Impure;
        /// Hands one message to the host. Fails with JF_BAD_SUBJECT on an unpublishable subject.
        PUBLISH = publishing::publish(subject: Bytes, payload: Bytes) -> Unit, Impure;
    }
    Internal {
        /// The payload as a number, parsed at most once for all rules.
        PAYLOAD_NUMBER = message::payload_number() -> Float, Impure;
        /// The same, for code that has found that it is not yet parsed.
        PARSE_PAYLOAD = message::parse_payload() -> Float, Impure;
        /// The document that the payload is an item of, or nothing.
        ENVELOPE = message::envelope() -> Bytes, Pure;
        /// The boolean that `text` spells. Fails on other text.
        PARSE_BOOLEAN = message::parse_boolean(text: Bytes) -> Bool, Impure;
        /// The first value of the message's header `name`.
        HEADER = message::header(name: Bytes) -> Maybe<Bytes>, Pure;
        /// Where the sender wants an answer, if a rule may send it one.
        REPLY_SUBJECT = message::reply_subject() -> Maybe<Bytes>, Impure;
        /// The latest payload that the host remembers for `subject`. Fails on a wildcard.
        LAST_VALUE = message::last_value(subject: Bytes) -> Maybe<Bytes>, Impure;
        /// Gives the host `text` as the result of this run.
        SET_RESULT = message::set_result(text: Bytes) -> Unit, Impure;
        /// Fails, saying that `number` is not `wanted`.
        REFUSE_NUMBER = numbers::refuse_number(number: Float, wanted: Str) -> Unit, Impure;
        /// `number` to so many decimal `places`, which must be whole and not negative.
        ROUND = numbers::round(places: Float, number: Float) -> Float, Impure;
        /// The multiple of `step` nearest to `number`, as decimals.
        QUANTIZE = numbers::quantize(step: Float, number: Float) -> Float, Pure;
        /// Whether two numbers are at least `distance` apart, as decimals.
        ARE_APART = numbers::are_apart(left: Float, right: Float, distance: Float) -> Bool, Pure;
        /// `left` less `right` if both are long integers, and otherwise zero.
        LONG_DIFFERENCE = numbers::long_difference(left: Any, right: Any) -> Float, Pure;

        EXP = mathematics::exp(number: Float) -> Float, Pure;
        LOG = mathematics::log(number: Float) -> Float, Pure;
        LOG10 = mathematics::log10(number: Float) -> Float, Pure;
        SIN = mathematics::sin(number: Float) -> Float, Pure;
        COS = mathematics::cos(number: Float) -> Float, Pure;
        TAN = mathematics::tan(number: Float) -> Float, Pure;
        ASIN = mathematics::asin(number: Float) -> Float, Pure;
        ACOS = mathematics::acos(number: Float) -> Float, Pure;
        ATAN = mathematics::atan(number: Float) -> Float, Pure;
        ATAN2 = mathematics::atan2(y: Float, x: Float) -> Float, Pure;
        POWER = mathematics::power(base: Float, exponent: Float) -> Float, Pure;
        /// The remainder that has the sign of `divisor`.
        MODULO = mathematics::modulo(dividend: Float, divisor: Float) -> Float, Pure;

        /// A number as it is, or text parsed. Fails on anything else.
        TO_NUMBER = values::to_number(value: Any) -> Float, Impure;
        /// The same as an integer, with all its digits. Fails unless it is whole and fits.
        TO_INTEGER = values::to_integer(value: Any) -> Int, Impure;
        /// `integer` as a patchbay number, with all its digits.
        FROM_INTEGER = values::from_integer(integer: Int) -> Any, Pure;
        /// Text as it is, a boolean spelt out, or nothing for null. Fails on anything else.
        TO_TEXT = values::to_text(value: Any) -> Bytes, Impure;
        /// The canonical text of a number, text or boolean. Fails on anything else.
        CANONICAL_TEXT = values::canonical_text(value: Any) -> Bytes, Impure;
        /// Whether two values are of one kind and equal, item by item.
        VALUES_EQUAL = values::values_equal(left: Any, right: Any) -> Bool, Pure;
        /// Whether an array has an item equal to `item`, or text has it as a part.
        CONTAINS = values::contains(collection: Any, item: Any) -> Bool, Impure;
        /// Whether a set has a member equal to `item`.
        SET_CONTAINS = sets::set_contains(set: Prepared<ScalarSet>, item: Any) -> Bool, Pure;
        /// An array of `length` nulls.
        NEW_ARRAY = values::new_array(length: Int) -> Mutable, Pure;
        /// Shows `value` to the rule's author.
        PRINT = values::print(label: Bytes, value: Any) -> Unit, Impure;
        /// Tells the host that the rule has taken `step`, with `value` unless that is null.
        SHOW_STEP = values::show_step(step: Bytes, value: Any) -> Unit, Impure;

        BYTES_EQUAL = text::bytes_equal(left: Bytes, right: Bytes) -> Bool, Pure;
        STARTS_WITH = text::starts_with(text: Bytes, prefix: Bytes) -> Bool, Pure;
        ENDS_WITH = text::ends_with(text: Bytes, suffix: Bytes) -> Bool, Pure;
        CONTAINS_TEXT = text::contains_text(text: Bytes, part: Bytes) -> Bool, Pure;
        /// The dot-separated token at `index`, from zero.
        TOKEN = text::token(index: Float, subject: Bytes) -> Maybe<Bytes>, Impure;
        /// An array's items, or one scalar, as the tokens of a subject, which must be publishable.
        JOIN_SUBJECT = values::join_subject(tokens: Any) -> Bytes, Impure;

        /// The first `length` characters of a time's `YYYY-MM-DDTHHMM` in a zone. Fails outside the years 0 to 9999.
        PERIOD_TEXT = dates::period_text(unix_ms: Float, length: Int, zone: Int) -> Bytes, Impure;
        /// A time as `YYYY-MM-DDTHH:MM:SS.mmmZ`. Fails outside those years too.
        ISO_TEXT = dates::iso_text(unix_ms: Float) -> Bytes, Impure;
        /// The first millisecond of the period that a time is in.
        PERIOD_START = dates::period_start(calendar: Prepared<Calendar>, unix_ms: Int) -> Int, Pure;
        /// The first millisecond after that period.
        PERIOD_END = dates::period_end(calendar: Prepared<Calendar>, unix_ms: Int) -> Int, Pure;
        /// Gives the host a message's time, and says whether the run may go on at that time. `unit` is a `TimeUnit`'s code.
        SET_TIME = dates::set_time(time: Any, unit: Int) -> Bool, Impure;

        PATTERN_MATCHES = patterns::pattern_matches(pattern: Prepared<Pattern>, text: Bytes) -> Bool, Impure;
        /// The first group of the first match, or all of it if the pattern has no group.
        PATTERN_CAPTURE = patterns::pattern_capture(pattern: Prepared<Pattern>, text: Bytes) -> Maybe<Bytes>, Impure;
        /// `text` with `replacement` in place of every match.
        PATTERN_REPLACE = patterns::pattern_replace(pattern: Prepared<Pattern>, replacement: Bytes, text: Bytes)
            -> Bytes, Impure;

        /// The number, text or boolean at `path`, or null.
        JSON_GET = json::json_get(path: Prepared<JsonPath>, document: Bytes) -> Any, Pure;
        /// The same, with a number as the text that it was written as.
        JSON_GET_SPELT = json::json_get_spelt(path: Prepared<JsonPath>, document: Bytes) -> Any, Pure;
        /// As `JSON_GET`, but it may give the number that a string spells.
        JSON_GET_NUMBER = json::json_get_number(path: Prepared<JsonPath>, document: Bytes) -> Any, Impure;
        /// As `json_get`, for a path that is known only now.
        JSON_GET_COMPUTED = json::json_get_computed(path: Bytes, document: Bytes) -> Any, Impure;
        /// The value at `path`, or all of the document for `.`, as its own JSON. Fails unless the document is JSON.
        JSON_VALUE = json::json_value(path: Bytes, document: Bytes) -> Any, Impure;
        /// The last key of a dotted path.
        JSON_LEAF = json::json_leaf(path: Bytes) -> Bytes, Pure;

        /// The JSON of a record, whose `computed` values are an array.
        RECORD = records::record(template: Prepared<RecordTemplate>, computed: Any) -> Str, Pure;
        /// An array's JSON, or any other value as it is.
        VECTOR_AS_JSON = records::vector_as_json(value: Any) -> Any, Impure;

        /// The value in an object slot, or null unless the bit for its tag is set in `tags`.
        LOAD_VALUE = slots::load_value(slot: Int, tags: Int) -> Any, Pure;
        /// Keeps a copy of any patchbay value in an object slot.
        STORE_VALUE = slots::store_value(slot: Int, value: Any) -> Unit, Impure;
        /// Sets `count` word slots to zero.
        CLEAR_WORDS = slots::clear_words(first: Int, count: Int) -> Unit, Impure;
        /// Empties an object slot.
        CLEAR_OBJECT = slots::clear_object(slot: Int) -> Unit, Impure;
        /// Stores `text`, and says whether the slot held something else or nothing.
        REPLACE_TEXT = slots::replace_text(slot: Int, text: Bytes) -> Bool, Impure;

        /// Adds a sample to a window, and gives a statistic of it. `span` is a `Span`'s code,
        /// `statistic` a `Statistic`'s, and `rank` is for percentiles.
        WINDOW_PUSH = windows::window_push(slot: Int, span: Int, statistic: Int, rank: Float, sample: Float)
            -> Float, Impure;
        /// Whether fewer than `most` passes lie within the span; if so, records one more.
        THROTTLE = windows::throttle(slot: Int, span: Int, most: Int) -> Bool, Impure;
        /// Sets a member's number, or removes it for null, and gives a metric of all members or null. `metric` is a
        /// `Metric`'s code, `max_age_ms` is -1 for none, and a null `member` only reads.
        ACROSS = members::across(slot: Int, metric: Int, max_age_ms: Int, member: Any, number: Any) -> Any, Impure;
        /// Turns a full ring of word slots into its suffix sums, minima or maxima.
        FOLD_RING = windows::fold_ring(first: Int, length: Int, statistic: Int) -> Unit, Impure;

        /// Arms the firing timer again, one period after its deadline.
        REPEAT_TIMER = timers::repeat_timer(timer: Int, period_ms: Int) -> Unit, Impure;
        /// Runs the rule for a timer at once, and then goes on.
        FIRE_TIMER = timers::fire_timer(timer: Int) -> Unit, Impure;

        /// Runs a rule written in C, for its own `timer`, or for a message if that is -1. Fails as the rule does.
        RUN_FOREIGN_RULE = rule::run_foreign_rule(rule: Prepared<PlacedRule>, timer: Int, payload: Bytes)
            -> Unit, Impure;

        /// Fails unless `subject` is publishable.
        CHECK_SUBJECT = publishing::check_subject(subject: Bytes) -> Unit, Impure;
        /// Publishes a scalar, with `places` decimals unless that is -1. Unless `port` is -1, it goes there, or names it.
        PUBLISH_VALUE = publishing::publish_value(port: Int, subject: Bytes, value: Any, places: Int)
            -> Unit, Impure;
        /// `headers`, which is empty at first, with one more. Fails on a bad name, or a line break in the value.
        ADD_HEADER = headers::add_header(headers: Bytes, name: Bytes, value: Bytes) -> Bytes, Impure;
        /// Publishes a scalar with what `add_header` gave, or with none, and `places` decimals unless that is -1.
        PUBLISH_WITH_HEADERS = publishing::publish_with_headers(subject: Bytes, headers: Bytes, value: Any, places: Int)
            -> Unit, Impure;
        /// Publishes a number to a port, or says that the host would rather have it through `publish_to_port`.
        OFFER_NUMBER = publishing::offer_number(port: Int, number: Float) -> Bool, Tries;
        /// Publishes a scalar to a port, or says that the host does not know the port yet.
        PUBLISH_TO_PORT = publishing::publish_to_port(port: Int, value: Any, places: Int) -> Bool, Impure;

        /// Moves a series on to its next message and that message's first block, or says that it has ended.
        /// Fails unless that has so many `words`.
        NEXT_MESSAGE = series::next_message(words: Int) -> Bool, Tries;
        /// Takes the message's block from another list of the series. Fails unless it has so many `words`.
        TAKE_BLOCK = series::take_block(list: Int, words: Int) -> Bool, Tries;
        /// Has the host count the memory of the block's objects.
        RECOUNT_STATE = series::recount_state() -> Unit, Impure;
    }
}

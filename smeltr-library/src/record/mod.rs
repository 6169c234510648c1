//! A record's life around its program: reading it, its exceptions, and what is done with it at the end.

mod answers;
mod delivery;
mod exceptions;
mod input;
mod meter;
mod outbox;
mod state;

use jackfield_runtime_abi::abi::{Any, Bool, Bytes, Int, Maybe, Prepared, Str, Unit};

pub use answers::{Answer, Answers};
pub use delivery::{Delivery, Policy};
pub use exceptions::mask_of;
pub use input::Charset;
pub use state::Exceptions;

use crate::types::Type;

jackfield_runtime_abi::runtime_functions! {
    Internal {
        /// Starts a record with a whole budget. Running out of memory is `Unprocessable`, answered by `policy`.
        BEGIN = state::begin(policy: Prepared<Policy>, input: Bytes) -> Unit, Impure;
        /// Ends what `BEGIN` began.
        END = state::end() -> Unit, Impure;
        /// The input as text. Raises the encoding exceptions.
        DECODE = input::decode(charset: Prepared<Charset>, input: Bytes) -> Str, Impure;
        /// `rest`, with the text as `_raw` if it did not parse.
        KEEP_UNPARSED = input::keep_unparsed(rest: Any, text: Str) -> Any, Impure;
        /// An undeclared key's value as a declared field. A refusal is null, and raises `UnparsableField`.
        DECLARE_FIELD = input::declare_field(name: Str, ty: Prepared<Type>, value: Any) -> Any, Impure;
        /// The message's subject. A line of a file has none.
        SUBJECT_TEXT = input::subject_text() -> Maybe<Str>, Pure;
        /// A rule's key, which is never null.
        KEY_TEXT = input::key_text(key: Bytes) -> Any, Pure;
        /// An object of each header's first value.
        HEADERS = input::headers() -> Any, Pure;
        SOURCE_KIND = input::source_kind() -> Str, Pure;
        SOURCE_NAME = input::source_name() -> Maybe<Str>, Pure;
        NOW = input::now() -> Int, Pure;

        /// For a `while` loop whose fuel has run out: whether it may go on. If not, raises.
        REFUEL = exceptions::refuel() -> Bool, Impure;
        /// The same for a loop over an array, which is allowed several budgets since it must end.
        REFUEL_BOUNDED = exceptions::refuel_bounded() -> Bool, Impure;
        /// Starts the next record of an `unroll`, with the first `inherited` exceptions. Past the limit it
        /// raises, and gives false.
        NEXT_UNROLLED = exceptions::next_unrolled(inherited: Int) -> Bool, Impure;
        /// Raises the kind with this position in `Kind::ALL`.
        RAISE = exceptions::raise(kind: Int, message: Str) -> Unit, Impure;
        RAISE_OUT_OF_RANGE = exceptions::raise_out_of_range(index: Int, length: Int) -> Unit, Impure;
        RAISE_OUTSIDE_BYTES = exceptions::raise_outside_bytes(offset: Int, width: Int, length: Int) -> Unit, Impure;
        /// Rewords the latest exception as the failed conversion of `source`, in a write to `target`.
        NAME_REFUSAL = exceptions::name_refusal(source: Str, value: Any, ty: Prepared<Type>, target: Str) -> Unit, Impure;
        /// Gives `site` to the latest exceptions, which have none yet.
        PLACE_LATEST = exceptions::place_latest(site: Int) -> Unit, Impure;
        /// Gives `site` to the exceptions of the declared field `name`, and of those within it.
        PLACE_FIELD = exceptions::place_field(site: Int, name: Str) -> Unit, Impure;
        /// Takes off the record the exceptions from position `first` on whose kinds are in `mask`.
        TAKE_EXCEPTIONS = exceptions::take_exceptions(first: Int, mask: Int) -> Any, Impure;
        /// Those of some taken exceptions whose kinds are in `mask`, or null if none are.
        SELECT_EXCEPTIONS = exceptions::select_exceptions(taken: Any, mask: Int) -> Any, Pure;
        /// Puts taken exceptions back on the record.
        RESTORE_EXCEPTIONS = exceptions::restore_exceptions(taken: Any) -> Unit, Impure;
        /// The name of the first taken exception's kind.
        CAUGHT_KIND = exceptions::caught_kind(taken: Any) -> Str, Pure;
        /// The messages of all the taken exceptions.
        CAUGHT_MESSAGE = exceptions::caught_message(taken: Any) -> Str, Pure;

        /// Answers the record's exceptions, and gives its JSON if it is to go on. The first
        /// `from_input` of them were raised while it was read.
        RENDER = delivery::render(delivery: Prepared<Delivery>, leaves: Any, from_input: Int) -> Maybe<Str>, Impure;
        /// As `RENDER`, and publishes the record to `subject`. `written` is null, or what `DELIVER_TO_PORT` gave.
        DELIVER = delivery::deliver(delivery: Prepared<Delivery>, leaves: Any, from_input: Int, subject: Bytes, written: Any)
            -> Unit, Impure;
        /// As `DELIVER`, if the record has no exception and fits, and the host knows its port. Gives null if so.
        /// If not, it gives the record, or empty text if it has not written it.
        DELIVER_TO_PORT = delivery::deliver_to_port(delivery: Prepared<Delivery>, leaves: Any) -> Maybe<Str>, Impure;
        /// As `DELIVER`, but gives the record for the caller to publish.
        RENDER_MESSAGE = delivery::render_message(delivery: Prepared<Delivery>, leaves: Any, from_input: Int, subject: Bytes, written: Any)
            -> Maybe<Str>, Impure;
        /// Whether all the record's exceptions are answered with `ignore`, so that it may commit.
        IGNORES_ALL = delivery::ignores_all(policy: Prepared<Policy>) -> Bool, Pure;
        /// `outbox` with one more message, unless `value` is null. One that could not be sent raises `Refused`.
        ADD_TO_OUTBOX = outbox::add_to_outbox(outbox: Any, subject: Maybe<Str>, value: Any, headers: Any) -> Any, Impure;
        SEND_OUTBOX = outbox::send_outbox(outbox: Any) -> Unit, Impure;
        /// Answers the exceptions of a record that ends unwritten. As a dead letter, its `input` stands for it.
        DISCARD = delivery::discard(policy: Prepared<Policy>, input: Bytes, from_input: Int) -> Unit, Impure;
        /// A value as a rule takes it: a double, bytes, a boolean or null, and anything else as JSON.
        FOR_RULE = delivery::for_rule(value: Any) -> Any, Pure;
    }
}

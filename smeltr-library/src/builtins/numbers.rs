//! Arithmetic. The compiler turns all of it into machine instructions, so here are only the descriptions.

family! {
    /// An `i64` result that does not fit raises `Overflow`.
    "Numbers";

    /// The number without its sign.
    abs(number) {
        (NUMBER) -> SAME = inline!(Abs);
    } [
        "abs(98.5 - 100)" => "1.5",
        "abs(-9223372036854775808)" => "null" raises Overflow,
    ]

    /// The least of two or more numbers.
    min(first, others) {
        (NUMBER; NUMBER) -> WIDEST = inline!(Min);
    } [
        "min(30, 10, 20)" => "10",
        "min(1, 1.5)" => "1.0",
    ]

    /// The greatest of two or more numbers.
    max(first, others) {
        (NUMBER; NUMBER) -> WIDEST = inline!(Max);
    } [
        "max(30, 10, 20)" => "30",
    ]

    /// The number, or the nearer bound if it lies outside them. Null if `low` is above `high`.
    clamp(number, low, high) {
        (NUMBER, NUMBER, NUMBER) -> WIDEST = inline!(Clamp);
    } [
        "clamp(130, 0, 127)" => "127",
        "clamp(-0.2, 0, 1)" => "0.0",
        "clamp(5, 9, 1)" => "null",
    ]

    /// The nearest integer. Halves go away from zero.
    round(number) {
        (FLOAT) -> INT = inline!(Round);
    } [
        "round(-0.5)" => "-1",
        "round(1e30)" => "null" raises Overflow,
    ]

    /// The nearest integer downwards.
    floor(number) {
        (FLOAT) -> INT = inline!(Floor);
    } [
        "floor(-7.25)" => "-8",
    ]

    /// The nearest integer upwards.
    ceil(number) {
        (FLOAT) -> INT = inline!(Ceil);
    } [
        "ceil(7.25)" => "8",
    ]

    /// The nearest integer towards zero.
    trunc(number) {
        (FLOAT) -> INT = inline!(Trunc);
    } [
        "trunc(-7.75)" => "-7",
    ]

    /// The quotient without its fraction. A zero divisor raises `DivideByZero`.
    idiv(dividend, divisor) {
        (NUMBER, NUMBER) -> WIDEST = inline!(Idiv);
    } [
        "idiv(-250, 100)" => "-2",
        "idiv(1, 0)" => "null" raises DivideByZero,
    ]

    /// 1 for a positive number, -1 for a negative one and 0 for zero.
    sign(number) {
        (NUMBER) -> INT = inline!(Sign);
    } [
        "sign(99.5 - 100)" => "-1",
    ]
}

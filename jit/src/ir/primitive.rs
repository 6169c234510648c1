//! The operations on unboxed numbers and booleans.
//!
//! One table gives each its type and meaning, for the verifier, constant folding and the interpreter.

use super::Type;

/// Hands the table to `$consumer`. A row is `Name(operands) -> result = meaning;`.
macro_rules! primitives {
    ($consumer:ident) => {
        $consumer! {
            Not(a: bool) -> bool = !a;
            And(a: bool, b: bool) -> bool = a & b;
            Or(a: bool, b: bool) -> bool = a | b;
            Xor(a: bool, b: bool) -> bool = a ^ b;
            BoolToInt(a: bool) -> i64 = i64::from(a);

            IntAdd(a: i64, b: i64) -> i64 = a.wrapping_add(b);
            IntSub(a: i64, b: i64) -> i64 = a.wrapping_sub(b);
            IntMul(a: i64, b: i64) -> i64 = a.wrapping_mul(b);
            // Where the quotient does not exist or does not fit, the divisor is taken to be 1.
            IntDiv(a: i64, b: i64) -> i64 = a.checked_div(b).unwrap_or(a);
            IntRem(a: i64, b: i64) -> i64 = a.checked_rem(b).unwrap_or(0);
            AddOverflows(a: i64, b: i64) -> bool = a.checked_add(b).is_none();
            SubOverflows(a: i64, b: i64) -> bool = a.checked_sub(b).is_none();
            MulOverflows(a: i64, b: i64) -> bool = a.checked_mul(b).is_none();
            BitAnd(a: i64, b: i64) -> i64 = a & b;
            BitOr(a: i64, b: i64) -> i64 = a | b;
            BitXor(a: i64, b: i64) -> i64 = a ^ b;
            ShiftLeft(a: i64, b: i64) -> i64 = a.wrapping_shl(b as u32);
            ShiftRight(a: i64, b: i64) -> i64 = a.wrapping_shr(b as u32);
            IntMin(a: i64, b: i64) -> i64 = a.min(b);
            IntMax(a: i64, b: i64) -> i64 = a.max(b);
            IntEq(a: i64, b: i64) -> bool = a == b;
            IntNe(a: i64, b: i64) -> bool = a != b;
            IntLt(a: i64, b: i64) -> bool = a < b;
            IntLe(a: i64, b: i64) -> bool = a <= b;
            UnsignedLt(a: i64, b: i64) -> bool = a.cast_unsigned() < b.cast_unsigned();
            IntToFloat(a: i64) -> f64 = a as f64;
            FloatFromBits(a: i64) -> f64 = f64::from_bits(a.cast_unsigned());

            FloatAdd(a: f64, b: f64) -> f64 = a + b;
            FloatSub(a: f64, b: f64) -> f64 = a - b;
            FloatMul(a: f64, b: f64) -> f64 = a * b;
            FloatDiv(a: f64, b: f64) -> f64 = a / b;
            // NaN wins, and -0 is less than 0.
            FloatMin(a: f64, b: f64) -> f64 =
                if a.is_nan() || b.is_nan() { f64::NAN } else if a.total_cmp(&b).is_le() { a } else { b };
            FloatMax(a: f64, b: f64) -> f64 =
                if a.is_nan() || b.is_nan() { f64::NAN } else if a.total_cmp(&b).is_ge() { a } else { b };
            FloatNeg(a: f64) -> f64 = -a;
            FloatAbs(a: f64) -> f64 = a.abs();
            // Processors disagree on the sign of a NaN, so `b` should not be one.
            WithSignOf(a: f64, b: f64) -> f64 = a.copysign(b);
            SquareRoot(a: f64) -> f64 = a.sqrt();
            Floor(a: f64) -> f64 = a.floor();
            Ceil(a: f64) -> f64 = a.ceil();
            Trunc(a: f64) -> f64 = a.trunc();
            // Halves go away from zero.
            Round(a: f64) -> f64 = a.round();
            FloatEq(a: f64, b: f64) -> bool = a == b;
            FloatNe(a: f64, b: f64) -> bool = a != b;
            FloatLt(a: f64, b: f64) -> bool = a < b;
            FloatLe(a: f64, b: f64) -> bool = a <= b;
            // Saturates, and gives 0 for NaN.
            FloatToInt(a: f64) -> i64 = a as i64;
        }
    };
}
pub(crate) use primitives;

/// A Rust type that stands for a one-word IR type.
trait Scalar {
    const TYPE: Type;
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! scalars {
    ($($rust:ty: $ty:ident, $from:expr, $to:expr;)*) => {$(
        impl Scalar for $rust {
            const TYPE: Type = Type::$ty;

            #[inline]
            fn from_word(word: u64) -> Self {
                $from(word)
            }

            #[inline]
            fn to_word(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

scalars! {
    bool: Bool, |word| word != 0, u64::from;
    i64: Int, u64::cast_signed, i64::cast_unsigned;
    f64: Float, f64::from_bits, f64::to_bits;
}

macro_rules! declare {
    ($($name:ident($a:ident: $first:ty $(, $b:ident: $second:ty)?) -> $result:ty = $meaning:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub enum Primitive {
            $($name),*
        }

        impl Primitive {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn operands(self) -> &'static [Type] {
                match self {
                    $(Self::$name => &[<$first>::TYPE $(, <$second>::TYPE)?]),*
                }
            }

            pub fn result(self) -> Type {
                match self {
                    $(Self::$name => <$result>::TYPE),*
                }
            }

            /// The result's bits, from the operands' bits. One operand ignores `second`.
            #[inline]
            pub(crate) fn evaluate(self, first: u64, second: u64) -> u64 {
                match self {
                    $(Self::$name => {
                        let $a = <$first>::from_word(first);
                        $(let $b = <$second>::from_word(second);)?
                        <$result>::to_word($meaning)
                    })*
                }
            }
        }
    };
}
primitives!(declare);

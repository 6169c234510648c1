//! A runtime function's descriptor, and the shims that let no panic or error cross the boundary.

use std::fmt;

use super::types::{Abi, Register, Returned, Type, Word};
use crate::{Context, Fault};

#[cfg(not(all(unix, any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"))))]
compile_error!(
    "the shims need a C convention that gives `()` no argument slot, and returns two words in registers"
);

/// What the optimiser may assume of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Only its result matters, so a call whose result is unused can go.
    Pure,
    /// It changes something, or fails on bad input.
    Impure,
    /// It gives true if it has changed something. A failure gives false too, and stops the rule at its next call or its end.
    Tries,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stability {
    /// In the C header, and never to change.
    Stable,
    Internal,
}

/// All that the IR, the two engines and the C header know of a runtime function.
pub struct Function {
    name: &'static str,
    documentation: &'static [&'static str],
    parameter_names: &'static [&'static str],
    parameters: &'static [Type],
    result: Option<Type>,
    effect: Effect,
    stability: Stability,
    native: fn() -> *const u8,
    interpret: unsafe fn(&mut Context<'_>, *const Register, *const u32) -> Register,
}

impl Function {
    #[doc(hidden)]
    pub const fn of<B: Body>(
        name: &'static str,
        documentation: &'static [&'static str],
        parameter_names: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            documentation,
            parameter_names,
            parameters: <B::Parameters as Parameters>::TYPES,
            result: <B::Result as Abi>::TYPE,
            effect: B::EFFECT,
            stability: B::STABILITY,
            native: <B::Parameters as Parameters>::native::<B>,
            interpret: <B::Parameters as Parameters>::interpret::<B>,
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn documentation(&self) -> impl Iterator<Item = &'static str> {
        self.documentation.iter().map(|line| line.trim())
    }

    pub fn parameter_names(&self) -> &'static [&'static str] {
        self.parameter_names
    }

    pub fn parameters(&self) -> &'static [Type] {
        self.parameters
    }

    pub fn result(&self) -> Option<Type> {
        self.result
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    pub fn stability(&self) -> Stability {
        self.stability
    }

    /// The C entry point. It takes the context, then each parameter's one or two words.
    pub fn address(&self) -> *const u8 {
        (self.native)()
    }

    /// Calls the function on the registers that `arguments` number.
    ///
    /// # Safety
    /// `arguments` must point at one index for each parameter, and `registers` must hold at that
    /// index a value of the parameter's type that is valid as long as the context is.
    #[inline]
    pub unsafe fn call(
        &self,
        cx: &mut Context<'_>,
        registers: *const Register,
        arguments: *const u32,
    ) -> Register {
        // SAFETY: the caller's promise.
        unsafe { (self.interpret)(cx, registers, arguments) }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A safe body with its signature. [`runtime_functions!`](crate::runtime_functions) implements it.
pub trait Body {
    const EFFECT: Effect;
    const STABILITY: Stability;
    type Parameters: Parameters;
    type Result: Abi;

    fn run<'m>(
        cx: &mut Context<'m>,
        arguments: <Self::Parameters as Parameters>::Rust<'m>,
    ) -> Result<<Self::Result as Abi>::Rust<'m>, Fault>;
}

/// Lets a body that cannot fail return a plain value.
pub trait IntoOutcome<T> {
    fn into_outcome(self) -> Result<T, Fault>;
}

impl<T> IntoOutcome<T> for T {
    #[inline]
    fn into_outcome(self) -> Result<T, Fault> {
        Ok(self)
    }
}

impl<T> IntoOutcome<T> for Result<T, Fault> {
    #[inline]
    fn into_outcome(self) -> Self {
        self
    }
}

/// Runs a body. A failure leaves its status in the context, and gives zeros.
#[inline(always)]
fn guarded<'m, B: Body, const IS_NATIVE: bool>(
    cx: &mut Context<'m>,
    arguments: <B::Parameters as Parameters>::Rust<'m>,
) -> Register {
    // Generated code leaves at the first failure, but C may carry on.
    if B::STABILITY == Stability::Stable && B::EFFECT == Effect::Impure && cx.has_failed() {
        return Register::default();
    }
    // `IS_NATIVE` gives each shim a closure of its own, which is then inlined, and so returns in registers.
    cx.catching(|cx| B::run(cx, arguments)).map_or(Register::default(), B::Result::to_register)
}

/// A tuple of [`Abi`] markers.
///
/// # Safety
/// Both shims must read exactly the parameters that `TYPES` lists.
pub unsafe trait Parameters {
    const TYPES: &'static [Type];
    type Rust<'m>;

    fn native<B: Body<Parameters = Self>>() -> *const u8;

    /// # Safety
    /// As for [`Function::call`].
    unsafe fn interpret<B: Body<Parameters = Self>>(
        cx: &mut Context<'_>,
        registers: *const Register,
        arguments: *const u32,
    ) -> Register;
}

macro_rules! parameter_tuples {
    ($(($($marker:ident $first:ident $second:ident $index:literal),*))*) => {$(
        // SAFETY: the types and both shims are spelt from the same list of markers.
        #[allow(unused_unsafe, unused_variables, clippy::unused_unit, reason = "the empty tuple reads nothing")]
        unsafe impl<$($marker: Abi),*> Parameters for ($($marker,)*) {
            const TYPES: &'static [Type] = &[$($marker::TYPE.expect("a parameter cannot be Unit")),*];
            type Rust<'m> = ($($marker::Rust<'m>,)*);

            fn native<B: Body<Parameters = Self>>() -> *const u8 {
                unsafe extern "C" fn shim<$($marker: Abi,)* B: Body<Parameters = ($($marker,)*)>>(
                    cx: &mut Context<'_>,
                    $($first: $marker::First, $second: $marker::Second),*
                ) -> <B::Result as Abi>::Returned {
                    // SAFETY: native code was compiled from IR verified against `TYPES`, or is C
                    // that follows the header.
                    unsafe {
                        let arguments = ($($marker::from_register(Register($first.to_bits(), $second.to_bits())),)*);
                        Returned::from_register(guarded::<B, true>(cx, arguments))
                    }
                }
                shim::<$($marker,)* B> as *const u8
            }

            unsafe fn interpret<B: Body<Parameters = Self>>(
                cx: &mut Context<'_>,
                registers: *const Register,
                arguments: *const u32,
            ) -> Register {
                // SAFETY: the caller promises an index, and a fitting register, for each parameter.
                unsafe { guarded::<B, false>(cx, ($($marker::from_register(*registers.add(*arguments.add($index) as usize)),)*)) }
            }
        }
    )*};
}

parameter_tuples! {
    ()
    (P a0 a1 0)
    (P a0 a1 0, Q b0 b1 1)
    (P a0 a1 0, Q b0 b1 1, R c0 c1 2)
    (P a0 a1 0, Q b0 b1 1, R c0 c1 2, S d0 d1 3)
    (P a0 a1 0, Q b0 b1 1, R c0 c1 2, S d0 d1 3, T e0 e1 4)
    (P a0 a1 0, Q b0 b1 1, R c0 c1 2, S d0 d1 3, T e0 e1 4, U f0 f1 5)
}

/// Makes the [`Function`] for one safe body, as a constant expression.
///
/// The body takes `&mut Context<'m>` and then the parameters, and returns the result or a
/// `Result<_, Fault>` of it.
#[macro_export]
macro_rules! runtime_function {
    ($(#[doc = $doc:literal])* $($module:ident::)? { $body:ident }
        ($($parameter:ident: $marker:ty),*) -> $result:ty, $effect:ident, $stability:ident) => {{
        enum Declared {}
        impl $crate::abi::Body for Declared {
            const EFFECT: $crate::abi::Effect = $crate::abi::Effect::$effect;
            const STABILITY: $crate::abi::Stability = $crate::abi::Stability::$stability;
            type Parameters = ($($marker,)*);
            type Result = $result;

            #[inline(always)]
            fn run<'m>(
                cx: &mut $crate::Context<'m>,
                ($($parameter,)*): <Self::Parameters as $crate::abi::Parameters>::Rust<'m>,
            ) -> Result<<Self::Result as $crate::abi::Abi>::Rust<'m>, $crate::Fault> {
                $crate::abi::IntoOutcome::into_outcome($($module::)? $body(cx, $($parameter),*))
            }
        }
        $crate::abi::Function::of::<Declared>(
            stringify!($body),
            &[$($doc),*],
            &[$(stringify!($parameter)),*],
        )
    }};
    ($body:ident($($parameter:ident: $marker:ty),*) -> $result:ty, $effect:ident) => {
        $crate::runtime_function!({ $body }($($parameter: $marker),*) -> $result, $effect, Internal)
    };
}

/// Declares a table of runtime functions: a static for each, and `ALL` in the order written.
#[macro_export]
macro_rules! runtime_functions {
    ($($stability:ident { $($(#[doc = $doc:literal])* $name:ident = $module:ident::$body:ident
        ($($parameter:ident: $marker:ty),*) -> $result:ty, $effect:ident;)* })*) => {
        $($(
            $(#[doc = $doc])*
            pub static $name: $crate::abi::Function = $crate::runtime_function!(
                $(#[doc = $doc])* $module::{ $body }($($parameter: $marker),*) -> $result, $effect, $stability
            );
        )*)*

        /// Every function of this table.
        pub static ALL: &[&$crate::abi::Function] = &[$($(&$name),*),*];
    };
}

//! Exceptions: marks on a record that say a value was lost or repaired. Unlike a fault, one stops nothing.

/// What an answer can be given for, besides a single kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Parse,
    Math,
    Limits,
    Encoding,
    Delivery,
}

impl Category {
    pub const ALL: [Self; 5] = [Self::Parse, Self::Math, Self::Limits, Self::Encoding, Self::Delivery];

    pub fn name(self) -> &'static str {
        ["parse", "math", "limits", "encoding", "delivery"][self as usize]
    }
}

macro_rules! kinds {
    ($($category:ident: $($kind:ident),*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($($kind,)*)*
        }

        impl Kind {
            pub const ALL: &[Self] = &[$($(Self::$kind,)*)*];

            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$kind => stringify!($kind),)*)*
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|kind| kind.name() == name)
            }

            pub fn category(self) -> Category {
                match self {
                    $($(Self::$kind)|* => Category::$category,)*
                }
            }
        }
    };
}

kinds! {
    Parse: Unparsable, UnparsableField, KeyContradiction, CoercionRefused;
    Math: Overflow, DivideByZero, NaN;
    Limits: LoopBudgetExceeded, IndexOutOfRange;
    Encoding: InvalidUtf8, GuessedEncoding;
    Delivery: Unmatched, Unprocessable, Refused;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exception<'m> {
    pub kind: Kind,
    pub message: &'m str,
    /// The rule's number for the statement that raised it. It is 0, the rule itself, unless the code notes its statements.
    pub site: u32,
}

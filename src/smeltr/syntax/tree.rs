//! The syntax tree of a Smeltr program.
//!
//! Sugar is gone: a method call is a call, `{a}` is `{a: a}`, and every body is a block.

use crate::diagnostics::Span;

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// The last expression, if no semicolon follows it.
    pub value: Option<Expr>,
    pub span: Span,
}

/// A name or key where it is not an expression.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

impl Statement {
    /// The expressions that it evaluates and the blocks that it holds.
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Block>) {
        let (mut exprs, mut blocks): (Vec<&Expr>, Vec<&Block>) = Default::default();
        match &self.kind {
            StatementKind::Unroll { field, keep } => exprs.extend([field].into_iter().chain(keep)),
            StatementKind::Let { value, .. } => exprs.push(value),
            StatementKind::Assign { target, value }
            | StatementKind::ObjectAssign { target, value }
            | StatementKind::Move { from: target, to: value } => exprs.extend([target, value]),
            StatementKind::Declare { target, value, .. } => exprs.extend([target].into_iter().chain(value)),
            StatementKind::Return(value) | StatementKind::Expr(value) => exprs.push(value),
            StatementKind::Delete(fields) => exprs.extend(fields),
            StatementKind::If { condition, then, otherwise } => {
                exprs.push(condition);
                blocks.extend([&**then].into_iter().chain(otherwise.as_deref()));
            }
            StatementKind::Switch { subject, cases, default } => {
                exprs.extend(cases.iter().map(|case| &case.value).chain([subject]));
                blocks.extend(cases.iter().map(|case| &case.body).chain(default.as_deref()));
            }
            StatementKind::For { array: head, body, .. } | StatementKind::While { condition: head, body } => {
                exprs.push(head);
                blocks.push(body);
            }
            StatementKind::Try { body, catches, finally } => {
                blocks.extend(
                    catches.iter().map(|catch| &catch.body).chain([&**body]).chain(finally.as_deref()),
                );
            }
            StatementKind::Function { function, .. } => blocks.push(&function.body),
            StatementKind::Block(block) => blocks.push(block),
            StatementKind::Drop
            | StatementKind::State { .. }
            | StatementKind::Break
            | StatementKind::Continue
            | StatementKind::Throw(_)
            | StatementKind::Import(_)
            | StatementKind::Invalid => {}
        }
        (exprs, blocks)
    }
}

/// A `target` or `field` is any expression: whether it names something writable is for the checker.
#[derive(Clone, Debug)]
pub enum StatementKind {
    Assign {
        target: Expr,
        value: Expr,
    },
    /// `target: T;` or `target: T = value;`
    Declare {
        target: Expr,
        ty: Type,
        value: Option<Expr>,
    },
    Let {
        name: Name,
        ty: Option<Type>,
        value: Expr,
    },
    State {
        name: Name,
        ty: Type,
        constant: Option<Expr>,
    },
    ObjectAssign {
        target: Expr,
        value: Expr,
    },
    /// At least one field.
    Delete(Vec<Expr>),
    Move {
        from: Expr,
        to: Expr,
    },
    Drop,
    Unroll {
        field: Expr,
        keep: Option<Expr>,
    },
    /// `else if` is an `otherwise` that holds one `If`.
    If {
        condition: Expr,
        then: Box<Block>,
        otherwise: Option<Box<Block>>,
    },
    Switch {
        subject: Expr,
        cases: Vec<Case>,
        default: Option<Box<Block>>,
    },
    For {
        name: Name,
        array: Expr,
        body: Box<Block>,
    },
    While {
        condition: Expr,
        body: Box<Block>,
    },
    Break,
    Continue,
    Function {
        name: Name,
        function: Box<Function>,
    },
    /// With the path as it is written.
    Import(Name),
    Return(Expr),
    Try {
        body: Box<Block>,
        catches: Vec<Catch>,
        finally: Option<Box<Block>>,
    },
    Throw(Name),
    Block(Box<Block>),
    /// An expression followed by a semicolon.
    Expr(Expr),
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub value: Expr,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Catch {
    pub name: Name,
    /// None takes every kind that is left.
    pub kinds: Vec<Name>,
    pub body: Block,
}

/// A declared function or an arrow. The body of `x => e` is a block whose value is `e`.
#[derive(Clone, Debug)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub result: Option<Type>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub ty: Option<Type>,
}

/// Parentheses leave no node, but the span includes them.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

impl Expr {
    /// The expressions directly within it. An arrow has a block instead.
    pub fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Template(parts) | ExprKind::Array(parts) | ExprKind::Call { arguments: parts, .. } => {
                parts.iter().collect()
            }
            ExprKind::Object(entries) => {
                entries.iter().map(|(Entry::Field { value, .. } | Entry::Spread(value))| value).collect()
            }
            ExprKind::Member { object: only, .. }
            | ExprKind::Unary { operand: only, .. }
            | ExprKind::Cast { value: only, .. } => vec![only],
            ExprKind::Index { object: left, index: right } | ExprKind::Binary { left, right, .. } => {
                vec![left, right]
            }
            ExprKind::Conditional { condition, then, otherwise } => vec![condition, then, otherwise],
            _ => Vec::new(),
        }
    }

    /// Of the name, the field or the function, if it is one of those or a call.
    pub fn name_span(&self) -> Option<Span> {
        match &self.kind {
            ExprKind::Name(_) | ExprKind::Record => Some(self.span),
            ExprKind::Member { name, .. } | ExprKind::Call { name, .. } => Some(name.span),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Null,
    Bool(bool),
    /// A minus sign directly before a number is part of it, unless something binds the number more tightly.
    Integer(i64),
    Float(f64),
    Text(String),
    /// The parts in order, the fixed ones as `Text`.
    Template(Vec<Expr>),
    Pattern(Pattern),
    Array(Vec<Expr>),
    Object(Vec<Entry>),
    /// `$`
    Record,
    Name(String),
    Member {
        object: Box<Expr>,
        name: Name,
    },
    Index {
        object: Box<Expr>,
        index: Box<Expr>,
    },
    /// The receiver of a method is the first argument.
    Call {
        name: Name,
        arguments: Vec<Expr>,
    },
    Unary {
        operator: UnaryOperator,
        operand: Box<Expr>,
    },
    Binary {
        operator: BinaryOperator,
        operator_span: Span,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    Cast {
        value: Box<Expr>,
        ty: Type,
    },
    Conditional {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Arrow(Box<Function>),
    Invalid,
}

/// A regular expression, not yet compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    /// With each `\/` turned into a slash.
    pub source: String,
    /// Some of `i`, `m` and `s`, each at most once.
    pub flags: String,
}

#[derive(Clone, Debug)]
pub enum Entry {
    Field { key: Name, value: Expr },
    Spread(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Negate,
    Not,
    BitNot,
}

impl UnaryOperator {
    pub const ALL: [Self; 3] = [Self::Negate, Self::Not, Self::BitNot];

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Negate => "-",
            Self::Not => "!",
            Self::BitNot => "~",
        }
    }
}

macro_rules! binary_operators {
    ($($name:ident $symbol:literal $precedence:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum BinaryOperator {
            $($name,)*
        }

        impl BinaryOperator {
            pub fn from_symbol(symbol: &str) -> Option<Self> {
                match symbol {
                    $($symbol => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn symbol(self) -> &'static str {
                match self {
                    $(Self::$name => $symbol,)*
                }
            }

            /// A higher one binds more tightly.
            pub fn precedence(self) -> u8 {
                match self {
                    $(Self::$name => $precedence,)*
                }
            }
        }
    };
}

binary_operators! {
    Power "**" 12,
    Multiply "*" 11,
    Divide "/" 11,
    Remainder "%" 11,
    Add "+" 10,
    Subtract "-" 10,
    ShiftLeft "<<" 9,
    ShiftRight ">>" 9,
    BitAnd "&" 8,
    BitXor "^" 7,
    BitOr "|" 6,
    Less "<" 5,
    LessOrEqual "<=" 5,
    Greater ">" 5,
    GreaterOrEqual ">=" 5,
    Equal "==" 4,
    NotEqual "!=" 4,
    And "&&" 3,
    Or "||" 2,
    Coalesce "??" 1,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    Bool,
    I64,
    F64,
    Str,
    Bytes,
    Datetime,
    Duration,
    Variant,
    Array(Box<Type>),
    Object {
        fields: Vec<(Name, Type)>,
        open: bool,
    },
    /// Only ever the whole type of state, or of a parameter.
    Map {
        key: Box<Type>,
        value: Box<Type>,
    },
    Invalid,
}

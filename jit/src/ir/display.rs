//! The IR as text, for `explain` and for tests.

use std::fmt;

use jackfield_runtime_abi::Field;

use super::{Constant, Exit, Function, Instruction, IntLayout, Label, Operation, Var, Words};

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "b{}", self.0)
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Bytes(bytes) => write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Str(text) => write!(f, "{text:?}"),
            Self::Null => f.write_str("null"),
            Self::EmptyObject => f.write_str("{}"),
            Self::Prepared(resource) => write!(f, "<{resource}>"),
        }
    }
}

/// `FloatAdd` as `float_add`.
fn snake_case(name: impl fmt::Debug) -> String {
    let mut out = String::new();
    for character in format!("{name:?}").chars() {
        out.extend((character.is_ascii_uppercase() && !out.is_empty()).then_some('_'));
        out.push(character.to_ascii_lowercase());
    }
    out
}

impl Function {
    fn operand(&self, var: Var) -> String {
        self.constant(var).map_or_else(|| var.to_string(), Constant::to_string)
    }

    pub(super) fn show(&self, instruction: &Instruction) -> String {
        let mut operands: Vec<_> =
            instruction.operands.iter().map(|&operand| self.operand(operand)).collect();
        let mut word = |verb: &str, words: Words| {
            if let Some(index) = operands.first_mut() {
                *index = match words.count {
                    1 => format!("state[{}]", words.first),
                    _ => format!("state[{} + {index}]", words.first),
                };
            }
            verb.to_owned()
        };
        let verb = match instruction.operation {
            Operation::Primitive(primitive) => snake_case(primitive),
            Operation::Box(tag) => format!("box.{}", snake_case(tag)),
            Operation::Unbox(tag) => format!("unbox.{}", snake_case(tag)),
            Operation::HasTag(tag) => format!("is.{}", snake_case(tag)),
            Operation::ReadInt(IntLayout { width, is_signed, is_big_endian }) => {
                let (sign, order) =
                    (if is_signed { 'i' } else { 'u' }, if is_big_endian { "be" } else { "le" });
                format!("read.{sign}{}{order}", width as u8 * 8)
            }
            Operation::Get(field) => format!("get.{}", snake_case(field)),
            Operation::Set(field) => format!("set.{}", snake_case(field)),
            Operation::Add(Field::Suppressed(0)) => "add.suppressed".into(),
            Operation::Add(field) => format!("add.{}", snake_case(field)),
            Operation::Load(words) => word("load", words),
            Operation::Store(words) => word("store", words),
            Operation::Array(_) => "array".into(),
            Operation::Call(function, _) => format!("call {}", function.name()),
            plain => snake_case(plain),
        };
        let result = instruction.result.map(|result| format!("{result}: {} = ", self.ty(result)));
        format!("{}{verb} {}", result.unwrap_or_default(), operands.join(", ")).trim_end().to_owned()
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, "{}:{}", Label(index as u32), if block.is_cold { " cold" } else { "" })?;
            for instruction in &block.instructions {
                writeln!(f, "    {}", self.show(instruction))?;
            }
            match block.exit {
                Exit::Jump(label) => writeln!(f, "    jump {label}"),
                Exit::Branch(condition, [then, otherwise]) => {
                    writeln!(f, "    branch {}, {then}, {otherwise}", self.operand(condition))
                }
                Exit::Return => writeln!(f, "    return"),
            }?;
        }
        Ok(())
    }
}

//! Writes a tree compactly, with every operator in parentheses.

use crate::smeltr::syntax::*;

fn joined<T>(items: &[T], separator: &str, print: impl Fn(&T) -> String) -> String {
    items.iter().map(print).collect::<Vec<_>>().join(separator)
}

fn optional<T>(prefix: &str, item: Option<T>, print: impl Fn(T) -> String) -> String {
    item.map_or(String::new(), |item| format!("{prefix}{}", print(item)))
}

pub fn block(block: &Block) -> String {
    let statements = block.statements.iter().map(|item| statement(item) + ";");
    format!("{{{}}}", statements.chain(block.value.iter().map(expr)).collect::<Vec<_>>().join(" "))
}

fn statement(statement: &Statement) -> String {
    use StatementKind as S;
    match &statement.kind {
        S::Assign { target, value } => format!("{} = {}", expr(target), expr(value)),
        S::Declare { target, ty: declared, value } => {
            format!("{}: {}{}", expr(target), ty(declared), optional(" = ", value.as_ref(), expr))
        }
        S::Let { name, ty: declared, value } => {
            format!("let {}{} = {}", name.text, optional(": ", declared.as_ref(), ty), expr(value))
        }
        S::State { name, ty: declared, constant } => {
            format!("state {}: {}{}", name.text, ty(declared), optional(" = ", constant.as_ref(), expr))
        }
        S::ObjectAssign { target, value } => format!("assign {} {}", expr(target), expr(value)),
        S::Delete(fields) => format!("delete {}", joined(fields, " ", expr)),
        S::Move { from, to } => format!("move {} {}", expr(from), expr(to)),
        S::Unroll { field, keep } => format!("unroll {}{}", expr(field), optional(" ", keep.as_ref(), expr)),
        S::If { condition, then, otherwise } => {
            format!(
                "if {} {}{}",
                expr(condition),
                block(then),
                optional(" else ", otherwise.as_deref(), block)
            )
        }
        S::Switch { subject, cases, default } => {
            let cases =
                joined(cases, "", |case| format!(" case {} {}", expr(&case.value), block(&case.body)));
            format!("switch {}{cases}{}", expr(subject), optional(" default ", default.as_deref(), block))
        }
        S::For { name, array, body } => format!("for {} {} {}", name.text, expr(array), block(body)),
        S::While { condition, body } => format!("while {} {}", expr(condition), block(body)),
        S::Function { name, function: declared } => format!("function {}{}", name.text, function(declared)),
        S::Return(value) => format!("return {}", expr(value)),
        S::Try { body, catches, finally } => {
            let catches = joined(catches, "", |Catch { name, kinds, body }| {
                format!(
                    " catch {}[{}] {}",
                    name.text,
                    joined(kinds, " ", |kind| kind.text.clone()),
                    block(body)
                )
            });
            format!("try {}{catches}{}", block(body), optional(" finally ", finally.as_deref(), block))
        }
        S::Import(path) => format!("import {}", path.text),
        S::Throw(name) => format!("throw {}", name.text),
        S::Block(inner) => block(inner),
        S::Expr(value) => expr(value),
        kind @ (S::Drop | S::Break | S::Continue | S::Invalid) => format!("{kind:?}"),
    }
}

fn function(Function { parameters, result, body }: &Function) -> String {
    let parameters =
        joined(parameters, ", ", |it| it.name.text.clone() + &optional(": ", it.ty.as_ref(), ty));
    format!("({parameters}){} {}", optional(": ", result.as_ref(), ty), block(body))
}

fn expr(value: &Expr) -> String {
    use ExprKind as E;
    match &value.kind {
        E::Bool(value) => value.to_string(),
        E::Integer(value) => value.to_string(),
        E::Float(value) => format!("{value:?}"),
        E::Text(text) => format!("{text:?}"),
        E::Template(parts) => format!("`{}`", joined(parts, " ", expr)),
        E::Pattern(Pattern { source, flags }) => format!("<{source}>{flags}"),
        E::Array(items) => format!("[{}]", joined(items, ", ", expr)),
        E::Object(entries) => {
            let entry = |entry: &Entry| match entry {
                Entry::Field { key, value } => format!("{}: {}", key.text, expr(value)),
                Entry::Spread(value) => format!("...{}", expr(value)),
            };
            format!("#{{{}}}", joined(entries, ", ", entry))
        }
        E::Name(name) => name.clone(),
        E::Member { object, name } => format!("{}.{}", expr(object), name.text),
        E::Index { object, index } => format!("{}[{}]", expr(object), expr(index)),
        E::Call { name, arguments } => format!("{}({})", name.text, joined(arguments, ", ", expr)),
        E::Unary { operator, operand } => format!("({}{})", operator.symbol(), expr(operand)),
        E::Binary { operator, left, right, .. } => {
            format!("({} {} {})", expr(left), operator.symbol(), expr(right))
        }
        E::Cast { value, ty: target } => format!("({} as {})", expr(value), ty(target)),
        E::Conditional { condition, then, otherwise } => {
            format!("({} ? {} : {})", expr(condition), expr(then), expr(otherwise))
        }
        E::Arrow(arrow) => format!("fn{}", function(arrow)),
        kind @ (E::Null | E::Record | E::Invalid) => format!("{kind:?}"),
    }
}

fn ty(written: &Type) -> String {
    match &written.kind {
        TypeKind::Array(element) => format!("[{}]", ty(element)),
        TypeKind::Map { key, value } => format!("Map<{}, {}>", ty(key), ty(value)),
        TypeKind::Object { fields, open } => {
            let fields = joined(fields, ", ", |(key, field)| format!("{}: {}", key.text, ty(field)));
            format!("{{{fields}{}}}", if *open { "..." } else { "" })
        }
        kind => format!("{kind:?}"),
    }
}

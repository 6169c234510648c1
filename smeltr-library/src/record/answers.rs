//! What is done with a record that has an exception of each kind.

use jackfield_runtime_abi::exception::{Category, Kind};

/// Weakest first. A record gets the strongest answer among its exceptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    Ignore,
    Tag,
    Drop,
    Deliver,
    /// Halts a source that can be halted. From any other, the record is dropped.
    Block,
}

impl Answer {
    pub const NAMES: [&str; 5] = ["ignore", "tag", "drop", "deliver", "block"];

    pub fn named(name: &str) -> Option<Self> {
        let answers = [Self::Ignore, Self::Tag, Self::Drop, Self::Deliver, Self::Block];
        Self::NAMES.iter().position(|known| known.eq_ignore_ascii_case(name)).map(|index| answers[index])
    }

    /// Whether the record goes on to its usual destination.
    pub fn lets_through(self) -> bool {
        self <= Self::Tag
    }
}

/// A setting for a kind overrides one for its category, whatever their order.
#[derive(Clone, Debug, Default)]
pub struct Answers {
    by_kind: [Option<Answer>; Kind::ALL.len()],
    by_category: [Option<Answer>; Category::ALL.len()],
}

impl Answers {
    /// `answer` for every kind that can take it.
    pub fn all(answer: Answer) -> Self {
        let applies = |category| category != Category::Delivery || !answer.lets_through();
        Self {
            by_category: Category::ALL.map(|category| applies(category).then_some(answer)),
            ..Self::default()
        }
    }

    /// The names that [`set`](Self::set) takes.
    pub fn targets() -> Vec<&'static str> {
        Category::ALL
            .map(Category::name)
            .into_iter()
            .chain(Kind::ALL.iter().map(|kind| kind.name()))
            .collect()
    }

    /// Sets the answer for a kind or a category. Gives nothing if `target` is neither, and refuses to
    /// let through a record that cannot be delivered.
    pub fn set(&mut self, target: &str, answer: Answer) -> Option<Result<(), String>> {
        let (setting, category) = match Kind::named(target) {
            Some(kind) => (&mut self.by_kind[kind as usize], kind.category()),
            None => {
                let category = Category::ALL.into_iter().find(|category| category.name() == target)?;
                (&mut self.by_category[category as usize], category)
            }
        };
        if category == Category::Delivery && answer.lets_through() {
            return Some(Err(format!(
                "`{target}` cannot be ignored or tagged, since its record cannot go on"
            )));
        }
        *setting = Some(answer);
        Some(Ok(()))
    }

    pub fn of(&self, kind: Kind) -> Answer {
        let by_default = match kind.category() {
            Category::Encoding => Answer::Ignore,
            Category::Delivery => Answer::Block,
            _ => Answer::Tag,
        };
        self.by_kind[kind as usize].or(self.by_category[kind.category() as usize]).unwrap_or(by_default)
    }

    pub fn delivers_any(&self) -> bool {
        Kind::ALL.iter().any(|&kind| self.of(kind) == Answer::Deliver)
    }
}

//! Which of a route's rules run as one function.
//!
//! A *group* is a rule, and the rules with no state that follow it on some route. Groups are found and compiled with the
//! rules, from the routes that the filters themselves suggest, so no message waits for the compiler. A subject that only
//! an overlap of two filters gives may have rules that run one by one.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};
use jackfield_jit::ir::Verified;
use jackfield_jit::{Backend, CompileError, Executable};
use jackfield_limits::{GROUP_SIZE, GROUPED_SIZE, RULES_SEARCHED_FOR_GROUPS};
use smallvec::SmallVec;

use super::code::{GroupId, Preparation, RuleCode};
use super::routes::Binding;
use crate::program::RuleSet;

#[derive(Clone)]
pub struct Group {
    pub function: Executable,
    /// The rules after the first.
    pub followers: usize,
}

#[derive(Clone, Default)]
pub struct Groups {
    all: Vec<Group>,
    /// By the numbers of its rules.
    ids: HashMap<Box<[u32]>, GroupId>,
}

const _: () = assert!(GROUPED_SIZE < GroupId::NONE.0 as usize);

impl Groups {
    pub fn compile(set: &RuleSet, code: &[RuleCode], backend: Backend) -> Result<Self, CompileError> {
        let lists = likely_groups(set, code);
        let sequence = |rules: &[u32]| {
            let parts = rules.iter().map(|&rule| &set.rules()[rule as usize].function);
            Verified::sequence(title(set, rules), &Vec::from_iter(parts))
        };
        let sequences: Vec<_> = lists.iter().map(|rules| sequence(rules)).collect();
        let functions = jackfield_jit::compile(&Vec::from_iter(&sequences), backend)?.into_iter();
        let all =
            functions.zip(&lists).map(|(function, rules)| Group { function, followers: rules.len() - 1 });
        Ok(Self { all: all.collect(), ids: lists.into_iter().zip((0..).map(GroupId)).collect() })
    }

    #[inline]
    pub fn get(&self, id: GroupId) -> Option<&Group> {
        self.all.get(usize::from(id.0))
    }

    /// Each function, with its name.
    pub fn functions<'g>(&'g self, set: &'g RuleSet) -> impl Iterator<Item = (String, &'g Executable)> {
        self.ids.iter().filter_map(|(rules, &id)| Some((title(set, rules), &self.get(id)?.function)))
    }

    /// Settles how each of a route's rules is run.
    #[cold]
    pub fn prepare(&self, set: &RuleSet, code: &[RuleCode], bindings: &[Binding]) {
        for binding in bindings {
            binding.preparation.set(code[binding.rule as usize].preparation);
            binding.group.set(GroupId::NONE);
        }
        if bindings.len() == 1 || self.all.is_empty() {
            return;
        }
        let rules: SmallVec<[u32; 16]> = bindings.iter().map(|binding| binding.rule).collect();
        for range in split(set, code, &rules) {
            if let Some(&id) = self.ids.get(&rules[range.clone()]) {
                bindings[range.start].preparation.set(Preparation::More);
                bindings[range.start].group.set(id);
            }
        }
    }
}

fn title(set: &RuleSet, rules: &[u32]) -> String {
    format!("{} to {}", set.title(rules[0] as usize), set.title(rules[rules.len() - 1] as usize))
}

/// The groups of the subjects that fill in each filter's wildcards with tokens that no other filter names.
fn likely_groups(set: &RuleSet, code: &[RuleCode]) -> Vec<Box<[u32]>> {
    let (mut groups, mut size, mut searched) = (Vec::new(), 0, 0);
    let (mut known_filters, mut known_groups) = (HashSet::new(), HashSet::new());
    let filters = set.rules().iter().flat_map(|rule| rule.trigger.filters()).map(|filter| filter.as_bytes());
    for filter in filters.filter(|&filter| known_filters.insert(filter)) {
        // As a token of a subject, a wildcard is matched only by wildcards. `>` stands for one token, or for more.
        let longer = filter.ends_with(b">").then(|| [filter, b".>"].concat());
        for subject in [filter].into_iter().chain(longer.as_deref()) {
            let rules = set.matching(subject);
            searched += rules.len();
            for group in split(set, code, &rules).map(|range| Box::<[u32]>::from(&rules[range])) {
                if size < GROUPED_SIZE && known_groups.insert(group.clone()) {
                    size +=
                        group.iter().map(|&rule| set.rules()[rule as usize].function.size()).sum::<usize>();
                    groups.push(group);
                }
            }
        }
        if size >= GROUPED_SIZE || searched > RULES_SEARCHED_FOR_GROUPS {
            break;
        }
    }
    groups
}

/// Where a route's rules make groups.
fn split(set: &RuleSet, code: &[RuleCode], rules: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let mut first = 0;
    let next = move || {
        let mut size = 0;
        let joins = |&(position, &rule): &(usize, &u32)| {
            size += set.rules()[rule as usize].function.size();
            let is_simple = match code[rule as usize].preparation {
                Preparation::None => true,
                // Finding a later rule's state beforehand costs more than entering that rule alone.
                Preparation::SubjectsWords => position == 0,
                Preparation::More => false,
            };
            is_simple && size <= GROUP_SIZE
        };
        let range = first..first + rules.get(first..)?.iter().enumerate().take_while(joins).count();
        first = range.end.max(first + 1);
        Some(range)
    };
    std::iter::from_fn(next).filter(|range| range.len() > 1)
}

//! Which of a route's rules run as one function.
//!
//! A *group* is a rule, and the rules with no state that follow it on some route. Groups are found and compiled with the
//! rules, from the routes that the filters themselves suggest, so no message waits for the compiler. Any other route uses
//! those that fit parts of it.

use std::collections::BTreeSet;
use std::ops::Range;

use hashbrown::HashSet;
use jackfield_jit::ir::Verified;
use jackfield_jit::{Backend, CompileError, Executable};
use jackfield_limits::{GROUP_SIZE, GROUPED_FILTERS, GROUPED_SIZE};
use smallvec::SmallVec;

use super::code::{GroupId, Preparation, RuleCode};
use super::routes::Binding;
use crate::program::RuleSet;

#[derive(Clone)]
pub struct Group {
    pub function: Executable,
    rules: Box<[u32]>,
}

impl Group {
    /// How many rules come after the first.
    #[inline]
    pub fn followers(&self) -> usize {
        self.rules.len() - 1
    }
}

/// In the order of their lists of rules.
#[derive(Clone, Default)]
pub struct Groups(Vec<Group>);

const _: () = assert!(GROUPED_SIZE < GroupId::NONE.0 as usize);

impl Groups {
    pub fn compile(set: &RuleSet, code: &[RuleCode], backend: Backend) -> Result<Self, CompileError> {
        let lists = likely_groups(set, code);
        let sequence = |rules: &[u32]| {
            let parts = rules.iter().map(|&rule| &set.rules()[rule as usize].function);
            Verified::sequence(title(rules), &Vec::from_iter(parts))
        };
        let sequences: Vec<_> = lists.iter().map(|rules| sequence(rules)).collect();
        let functions = jackfield_jit::compile(&Vec::from_iter(&sequences), backend)?.into_iter();
        Ok(Self(functions.zip(lists).map(|(function, rules)| Group { function, rules }).collect()))
    }

    #[inline]
    pub fn get(&self, id: GroupId) -> Option<&Group> {
        self.0.get(usize::from(id.0))
    }

    /// Each function, with its name.
    pub fn functions(&self) -> impl Iterator<Item = (String, &Executable)> {
        self.0.iter().map(|group| (title(&group.rules), &group.function))
    }

    /// Settles how each of a route's rules is run.
    #[cold]
    pub fn prepare(&self, code: &[RuleCode], bindings: &[Binding]) {
        for binding in bindings {
            binding.preparation.set(code[binding.rule as usize].preparation);
            binding.group.set(GroupId::NONE);
        }
        let rules: SmallVec<[u32; 16]> = bindings.iter().map(|binding| binding.rule).collect();
        let mut first = 0;
        while first + 1 < rules.len() {
            if let Some(position) = self.longest_at_start_of(&rules[first..]) {
                bindings[first].preparation.set(Preparation::More);
                bindings[first].group.set(GroupId(position as u16));
                first += self.0[position].followers();
            }
            first += 1;
        }
    }

    fn longest_at_start_of(&self, rules: &[u32]) -> Option<usize> {
        let earlier = (0..self.0.partition_point(|group| *group.rules <= *rules)).rev();
        earlier
            .take_while(|&position| self.0[position].rules[0] == rules[0])
            .find(|&position| rules.starts_with(&self.0[position].rules))
    }
}

fn title(rules: &[u32]) -> String {
    format!("rules {}", Vec::from_iter(rules.iter().map(u32::to_string)).join("+"))
}

/// The groups of the subjects that fill in each filter's wildcards with tokens that no other filter names.
fn likely_groups(set: &RuleSet, code: &[RuleCode]) -> BTreeSet<Box<[u32]>> {
    let (mut groups, mut size, mut known) = (BTreeSet::new(), 0, HashSet::new());
    let filters = set.rules().iter().flat_map(|rule| rule.trigger.filters());
    let mut filters: Vec<_> = filters.filter(|filter| known.insert(filter.as_bytes())).collect();
    // Wider filters come first, since their groups also serve the routes of narrower ones.
    filters.sort_by_key(|filter| (filter.is_literal(), filter.as_bytes().len()));
    for filter in filters.iter().take(GROUPED_FILTERS).map(|filter| filter.as_bytes()) {
        // As a token of a subject, a wildcard is matched only by wildcards. `>` stands for one token, or for more.
        let longer = filter.ends_with(b">").then(|| [filter, b".>"].concat());
        for subject in longer.as_deref().into_iter().chain([filter]) {
            let rules = set.matching(subject);
            for group in split(set, code, &rules).map(|range| &rules[range]) {
                if groups.insert(group.into()) {
                    size +=
                        group.iter().map(|&rule| set.rules()[rule as usize].function.size()).sum::<usize>();
                }
                if size >= GROUPED_SIZE {
                    return groups;
                }
            }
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

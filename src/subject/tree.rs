//! A trie of filters, which finds all that match a subject without trying each.
//!
//! Nodes live in a slab and know their parent, so neither matching nor dropping needs a stack.
//! Every node but the root holds a value or has a child.

use hashbrown::HashMap;
use memchr::{memchr, memrchr};
use slab::Slab;

use super::{Filter, tokens};

const ROOT: usize = 0;

/// Values filed under filters. One filter may hold any number of them.
pub struct FilterTree<T> {
    nodes: Slab<Node<T>>,
    places: Slab<Place>,
}

/// Names one insertion, until it is removed.
#[derive(Debug)]
pub struct EntryId(usize);

struct Place {
    node: usize,
    index: usize,
}

struct Node<T> {
    parent: usize,
    token: Box<[u8]>,
    literals: HashMap<Box<[u8]>, usize>,
    star: Option<usize>,
    tail: Option<usize>,
    /// Each value with its key in `places`.
    values: Vec<(usize, T)>,
}

impl<T> Node<T> {
    fn new(parent: usize, token: &[u8]) -> Self {
        Self {
            parent,
            token: token.into(),
            literals: HashMap::new(),
            star: None,
            tail: None,
            values: Vec::new(),
        }
    }

    fn child(&self, token: &[u8]) -> Option<usize> {
        match token {
            b"*" => self.star,
            b">" => self.tail,
            _ => self.literals.get(token).copied(),
        }
    }

    fn set_child(&mut self, token: &[u8], child: Option<usize>) {
        match (token, child) {
            (b"*", _) => self.star = child,
            (b">", _) => self.tail = child,
            (_, Some(child)) => drop(self.literals.insert(token.into(), child)),
            (_, None) => drop(self.literals.remove(token)),
        }
    }

    fn is_bare(&self) -> bool {
        self.values.is_empty() && self.literals.is_empty() && self.star.is_none() && self.tail.is_none()
    }
}

impl<T> Default for FilterTree<T> {
    fn default() -> Self {
        let mut nodes = Slab::new();
        nodes.insert(Node::new(ROOT, b""));
        Self { nodes, places: Slab::new() }
    }
}

impl<T> FilterTree<T> {
    pub fn insert(&mut self, filter: &Filter, value: T) -> EntryId {
        let mut node = ROOT;
        for token in tokens(filter.as_bytes()) {
            node = self.nodes[node].child(token).unwrap_or_else(|| {
                let child = self.nodes.insert(Node::new(node, token));
                self.nodes[node].set_child(token, Some(child));
                child
            });
        }
        let values = &mut self.nodes[node].values;
        let key = self.places.insert(Place { node, index: values.len() });
        values.push((key, value));
        EntryId(key)
    }

    /// Takes an entry out, in a time that does not depend on how many share its filter.
    pub fn remove(&mut self, entry: EntryId) -> T {
        let Place { mut node, index } = self.places.remove(entry.0);
        let values = &mut self.nodes[node].values;
        let (_, value) = values.swap_remove(index);
        if let Some(&(moved, _)) = values.get(index) {
            self.places[moved].index = index;
        }
        while node != ROOT && self.nodes[node].is_bare() {
            let bare = self.nodes.remove(node);
            node = bare.parent;
            self.nodes[node].set_child(&bare.token, None);
        }
        value
    }

    /// Visits each value whose filter matches the routable `subject`, not in the order of insertion.
    pub fn for_each_match(&self, subject: &[u8], mut visit: impl FnMut(&T)) {
        let mut visit_all = |node: usize| self.nodes[node].values.iter().for_each(|(_, value)| visit(value));
        // `next` is where the first token below `node` starts, or past the end if there is none.
        let (mut node, mut next) = (ROOT, 0);
        loop {
            if let Some(rest) = subject.get(next..) {
                let here = &self.nodes[node];
                if let Some(tail) = here.tail {
                    visit_all(tail);
                }
                let token = &rest[..memchr(b'.', rest).unwrap_or(rest.len())];
                if let Some(child) = here.literals.get(token).copied().or(here.star) {
                    (node, next) = (child, next + token.len() + 1);
                    continue;
                }
            } else {
                visit_all(node);
            }
            // Climb to the nearest `*` that was passed over for a literal.
            node = loop {
                if node == ROOT {
                    return;
                }
                let parent = self.nodes[node].parent;
                if let Some(star) = self.nodes[parent].star.filter(|&star| star != node) {
                    break star;
                }
                (node, next) = (parent, memrchr(b'.', &subject[..next - 1]).map_or(0, |dot| dot + 1));
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn found(tree: &FilterTree<usize>, subject: &str) -> Vec<usize> {
        let mut found = Vec::new();
        tree.for_each_match(subject.as_bytes(), |&value| found.push(value));
        found.sort_unstable();
        found
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_tree_agrees_with_each_filter_as_entries_leave(
            texts in prop::collection::vec(r"((a|bb|\*)\.){0,3}(a|bb|\*|>)", 0..40),
            subject in r"((a|bb|\*)\.){0,3}(a|bb|>)",
        ) {
            let filters: Vec<_> = texts.iter().map(|text| Filter::parse(text.as_bytes()).unwrap()).collect();
            let mut tree = FilterTree::default();
            let entries: Vec<_> = filters.iter().enumerate().map(|(n, filter)| tree.insert(filter, n)).collect();
            for (first, entry) in entries.into_iter().enumerate() {
                let matching = (first..filters.len()).filter(|&n| filters[n].matches(subject.as_bytes()));
                prop_assert_eq!(found(&tree, &subject), matching.collect::<Vec<_>>());
                prop_assert_eq!(tree.remove(entry), first);
            }
            prop_assert_eq!(tree.nodes.len(), 1);
        }
    }

    #[test]
    fn depth_needs_no_stack() {
        let mut tree = FilterTree::default();
        tree.insert(&Filter::parse(("*.".repeat(100_000) + "z").as_bytes()).unwrap(), 7);
        assert_eq!(found(&tree, &("a.".repeat(100_000) + "z")), [7]);
    }
}

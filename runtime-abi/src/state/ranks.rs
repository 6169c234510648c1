//! A multiset of doubles that finds its nth smallest in logarithmic time.
//!
//! A treap in one vector. Freed nodes are reused, so a full window allocates nothing.

use std::cmp::Ordering;

type Link = u32;
/// Node 0 stands for no node, and has size 0.
const NONE: Link = 0;

#[derive(Clone, Copy, Default)]
struct Node {
    value: f64,
    priority: u32,
    size: u32,
    children: [Link; 2],
}

#[derive(Clone)]
pub(super) struct Ranks {
    nodes: Vec<Node>,
    root: Link,
    /// A list of unused nodes, through their left links.
    free: Link,
    random: u64,
}

impl Default for Ranks {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], root: NONE, free: NONE, random: 0 }
    }
}

/// NaN sorts last whatever its sign, which differs between processors.
fn order(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

impl Ranks {
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
    }

    fn node(&mut self, link: Link) -> &mut Node {
        &mut self.nodes[link as usize]
    }

    /// Sets a child of `parent`, and returns `parent`.
    fn attach(&mut self, parent: Link, side: usize, child: Link) -> Link {
        self.node(parent).children[side] = child;
        let [left, right] = self.node(parent).children;
        self.node(parent).size = 1 + self.node(left).size + self.node(right).size;
        parent
    }

    pub fn insert(&mut self, value: f64) {
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let node = Node { value, priority: (self.random >> 32) as u32, size: 1, children: [NONE; 2] };
        if self.free == NONE {
            self.free = self.nodes.len() as Link;
            self.nodes.push(Node::default());
        }
        let link = self.free;
        self.free = std::mem::replace(self.node(link), node).children[0];
        self.root = self.insert_under(self.root, link);
    }

    /// Equal values go to the right, so that they stand in order of arrival.
    fn insert_under(&mut self, top: Link, new: Link) -> Link {
        if top == NONE {
            return new;
        }
        let side = usize::from(order(self.node(new).value, self.node(top).value).is_ge());
        let child = self.node(top).children[side];
        let child = self.insert_under(child, new);
        if self.node(child).priority <= self.node(top).priority {
            return self.attach(top, side, child);
        }
        let inner = self.node(child).children[1 - side];
        let top = self.attach(top, side, inner);
        self.attach(child, 1 - side, top)
    }

    /// Removes the earliest copy of `value`, which must be present. Taking any other copy would
    /// favour high priorities, and unbalance a window of equal values.
    pub fn remove(&mut self, value: f64) {
        let (mut link, mut smaller) = (self.root, 0);
        while link != NONE {
            let Node { value: here, children: [left, right], .. } = *self.node(link);
            if order(here, value).is_lt() {
                smaller += self.node(left).size + 1;
                link = right;
            } else {
                link = left;
            }
        }
        self.root = self.remove_under(self.root, smaller);
    }

    fn remove_under(&mut self, top: Link, rank: u32) -> Link {
        let [left, right] = self.node(top).children;
        let (side, child) = match rank.checked_sub(self.node(left).size) {
            None => (0, self.remove_under(left, rank)),
            Some(past @ 1..) => (1, self.remove_under(right, past - 1)),
            Some(0) => {
                self.node(top).children[0] = std::mem::replace(&mut self.free, top);
                return self.merge(left, right);
            }
        };
        self.attach(top, side, child)
    }

    fn merge(&mut self, left: Link, right: Link) -> Link {
        if left == NONE || right == NONE {
            return left.max(right);
        }
        if self.node(left).priority > self.node(right).priority {
            let inner = self.node(left).children[1];
            let merged = self.merge(inner, right);
            self.attach(left, 1, merged)
        } else {
            let inner = self.node(right).children[0];
            let merged = self.merge(left, inner);
            self.attach(right, 0, merged)
        }
    }

    /// The value that has `rank` others before it.
    pub fn nth(&self, mut rank: u32) -> f64 {
        let mut node = &self.nodes[self.root as usize];
        loop {
            let [left, right] = node.children.map(|link| &self.nodes[link as usize]);
            match rank.checked_sub(left.size) {
                None => node = left,
                Some(past @ 1..) if right.size > 0 => (node, rank) = (right, past - 1),
                Some(_) => return node.value,
            }
        }
    }
}

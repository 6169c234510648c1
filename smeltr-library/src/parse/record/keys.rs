//! The keys of objects under construction: their order, their repeats and their dots.
//!
//! Members are stacked as they arrive, and a bit filter tells whether a key may be a repeat. Only an
//! object that has a repeat or a dotted key is *normalised*, by sorting, so no choice of keys is slow.

use jackfield_limits::JSON_DEPTH;
use jackfield_runtime_abi::{ArenaFull, Member, Tag, Value};

use super::{Parsed, Record};

/// Past this many members, sorting once is cheaper than a search at each hit of the filter.
const SEARCHED_MEMBERS: usize = 128;
/// Room that the stack starts with.
const FIRST_MEMBERS: usize = 20;

#[derive(Clone, Copy)]
pub struct Key<'m> {
    pub text: &'m str,
    /// Its first and last four bytes. With its length, they are all of a short key.
    pub ends: u64,
    /// Of its length and its ends. A collision costs a comparison and no more.
    pub hash: u32,
}

impl<'m> Key<'m> {
    #[inline]
    pub fn new(text: &'m str) -> Self {
        let bytes = text.as_bytes();
        let ends = match (bytes.first_chunk(), bytes.last_chunk()) {
            (Some(first), Some(last)) => {
                u64::from(u32::from_le_bytes(*first)) << 32 | u64::from(u32::from_le_bytes(*last))
            }
            _ => bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let mixed = ends.wrapping_add(bytes.len() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { text, ends, hash: (mixed >> 40) as u32 }
    }
}

/// A key's first part and the remainder. A dot at either end separates nothing.
pub fn split_first(key: &str) -> Option<(&str, &str)> {
    key.split_once('.').filter(|(head, tail)| !head.is_empty() && !tail.is_empty())
}

/// The members of every object and array that is still open, innermost last.
#[derive(Default)]
pub struct Stack<'m> {
    room: &'m mut [Member<'m>],
    height: usize,
}

/// One open object, whose members are the top of the stack.
#[derive(Clone)]
pub struct Frame {
    pub base: usize,
    filter: [u64; 4],
    needs_normalising: bool,
}

/// A member on its way to being normalised.
#[derive(Clone, Copy, Default)]
struct Entry<'m> {
    head: &'m str,
    tail: Option<&'m str>,
    value: Value<'m>,
    arrival: usize,
}

impl<'m> Stack<'m> {
    #[inline]
    pub fn height(&self) -> usize {
        self.height
    }

    #[inline]
    pub fn open(&self) -> Frame {
        Frame { base: self.height, filter: [0; 4], needs_normalising: false }
    }

    /// Removes all that lies above `base`.
    #[inline]
    pub fn pop(&mut self, base: usize) -> &[Member<'m>] {
        &self.room[base..std::mem::replace(&mut self.height, base)]
    }
}

impl<'m> Record<'_, 'm> {
    #[inline]
    pub fn push(&mut self, member: Member<'m>) -> Result<(), ArenaFull> {
        if self.stack.height == self.stack.room.len() {
            self.grow_stack()?;
        }
        self.stack.room[self.stack.height] = member;
        self.stack.height += 1;
        Ok(())
    }

    #[inline(never)]
    fn grow_stack(&mut self) -> Result<(), ArenaFull> {
        let height = self.stack.height;
        let room = self.cx.arena().filled(FIRST_MEMBERS.max(height * 2), Member::default())?;
        room[..height].copy_from_slice(self.stack.room);
        self.stack.room = room;
        Ok(())
    }

    /// How deep the value of `key` lies, in an object at `depth`, once its dots are split.
    #[inline]
    pub fn depth_under(&mut self, frame: &mut Frame, key: &'m str, depth: usize) -> Parsed<usize> {
        if !self.shape.splits_dots || !key.as_bytes().contains(&b'.') {
            return Ok(depth);
        }
        frame.needs_normalising = true;
        match depth + key.bytes().filter(|&byte| byte == b'.').count() {
            depth @ ..=JSON_DEPTH => Ok(depth),
            _ => Err(self.stop_at_error("a key has too many dots to split", key)),
        }
    }

    /// Adds a member to the innermost open object.
    #[inline(always)]
    pub fn add(&mut self, frame: &mut Frame, key: Key<'m>, value: Value<'m>) -> Result<(), ArenaFull> {
        let (word, bit) = (&mut frame.filter[(key.hash >> 22) as usize % 4], 1 << ((key.hash >> 16) % 64));
        if *word & bit != 0 && !frame.needs_normalising {
            let earlier = &self.stack.room[frame.base..self.stack.height];
            frame.needs_normalising =
                earlier.len() > SEARCHED_MEMBERS || earlier.iter().any(|member| member.key == key.text);
        }
        *word |= bit;
        self.push(Member { key: key.text, value })
    }

    /// Leaves the innermost object with each key once, and says whether that took any member away.
    #[inline]
    pub fn normalise(&mut self, frame: &Frame) -> Result<bool, ArenaFull> {
        if !frame.needs_normalising {
            return Ok(false);
        }
        let (room, height) = (std::mem::take(&mut self.stack.room), self.stack.height);
        let kept = self.normalise_members(&mut room[frame.base..height]);
        self.stack.room = room;
        self.stack.height = frame.base + kept?;
        Ok(self.stack.height < height)
    }

    /// Moves the normalised members to the front, each where its key first came, and counts them.
    fn normalise_members(&mut self, members: &mut [Member<'m>]) -> Result<usize, ArenaFull> {
        let entries = self.cx.arena().filled(members.len(), Entry::default())?;
        for (arrival, (entry, &Member { key, value })) in entries.iter_mut().zip(&*members).enumerate() {
            let parts = self.shape.splits_dots.then(|| split_first(key)).flatten();
            let (head, tail) = parts.map_or((key, None), |(head, tail)| (head, Some(tail)));
            *entry = Entry { head, tail, value, arrival };
        }
        entries.sort_unstable_by_key(|entry| (entry.head.len(), entry.head, entry.arrival));
        let (mut kept, mut next) = (0, 0);
        while let Some(group) = entries[next..].chunk_by(|left, right| left.head == right.head).next() {
            next += group.len();
            entries[kept] = Entry { value: self.merge(group)?, ..group[0] };
            kept += 1;
        }
        entries[..kept].sort_unstable_by_key(|entry| entry.arrival);
        for (member, entry) in members.iter_mut().zip(&entries[..kept]) {
            *member = Member { key: entry.head, value: entry.value };
        }
        Ok(kept)
    }

    /// The value of entries that share a head. Dotted keys join each other and one whole object;
    /// anything else contradicts all that came before it.
    fn merge(&mut self, group: &[Entry<'m>]) -> Result<Value<'m>, ArenaFull> {
        let (mut first_kept, mut has_whole, mut was_object) = (0, false, true);
        for (index, entry) in group.iter().enumerate() {
            let is_whole = entry.tail.is_none();
            let is_object = !is_whole || entry.value.tag() == Tag::Object;
            if index > 0 && !(is_object && was_object && !(is_whole && has_whole)) {
                self.contradict(entry.head);
                (first_kept, has_whole) = (index, false);
            }
            (has_whole, was_object) = (has_whole || is_whole, is_object);
        }
        let kept = &group[first_kept..];
        if let [Entry { tail: None, value, .. }] = kept {
            return Ok(*value);
        }
        let children = kept.iter().flat_map(|entry| {
            let whole = if entry.tail.is_none() { entry.value.members() } else { &[] };
            entry.tail.map(|key| Member { key, value: entry.value }).into_iter().chain(whole.iter().copied())
        });
        let members = self.cx.arena().filled(children.clone().count(), Member::default())?;
        members.iter_mut().zip(children).for_each(|(member, child)| *member = child);
        let count = self.normalise_members(members)?;
        Ok(Value::object(&members[..count]))
    }
}

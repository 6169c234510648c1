//! Finds the rows whose key cell matches a key, exactly, by network or by pattern.
//!
//! Rows with the same key cell are chained in table order, and only the first is in the index.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::net::IpAddr;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use jackfield_limits::{TABLE_PATTERN_BYTES, TABLE_PATTERNS};
use jackfield_runtime_abi::search::syntax_problem;
use jackfield_runtime_abi::{Arena, ArenaFull, Quoted};
use prefix_trie::PrefixMap;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::pool::Pool;
use regex_automata::{Input, MatchKind, PatternSet};

use super::Matching;
use super::sheet::Sheet;
use crate::list::List;

/// Room for the states that matching a table's patterns meets, on each thread.
const PATTERN_CACHE_BYTES: usize = 32 << 20;

pub struct Index {
    column: usize,
    keys: Keys,
    /// For each row, the next with the same key.
    next: Vec<Option<u32>>,
}

enum Keys {
    Exact { rows: HashTable<u32>, hasher: DefaultHashBuilder },
    Networks { v4: Box<PrefixMap<Ipv4Net, u32>>, v6: Box<PrefixMap<Ipv6Net, u32>> },
    Patterns { regex: Regex, lengths: Vec<usize>, matched: Pool<PatternSet, NewPatternSet> },
}

type NewPatternSet = Box<dyn Fn() -> PatternSet + Send + Sync>;

impl Index {
    pub fn new(sheet: &Sheet, column: usize, matching: Matching) -> Result<Self, String> {
        let mut next = vec![None; sheet.row_count() as usize];
        let keys = match matching {
            Matching::Exact => exact(sheet, column, &mut next),
            Matching::Cidr => networks(sheet, column, &mut next)?,
            Matching::Regex => patterns(sheet, column)?,
        };
        Ok(Self { column, keys, next })
    }

    /// Calls `visit` with the first row of each key cell that matches, and how exact that cell is.
    #[inline]
    fn visit(&self, sheet: &Sheet, key: &str, mut visit: impl FnMut(u32, usize)) {
        match &self.keys {
            Keys::Exact { rows, hasher } => {
                if let Some(&row) =
                    rows.find(hasher.hash_one(key), |&row| sheet.cell(row, self.column) == key)
                {
                    visit(row, 0);
                }
            }
            Keys::Networks { v4, v6 } => match key.trim().parse() {
                Ok(IpAddr::V4(address)) => {
                    v4.cover(&address.into())
                        .for_each(|(network, &row)| visit(row, network.prefix_len().into()));
                }
                Ok(IpAddr::V6(address)) => {
                    v6.cover(&address.into())
                        .for_each(|(network, &row)| visit(row, network.prefix_len().into()));
                }
                Err(_) => {}
            },
            Keys::Patterns { regex, lengths, matched } => {
                let mut matched = matched.get();
                matched.clear();
                regex.which_overlapping_matches(&Input::new(key), &mut matched);
                matched.iter().for_each(|row| visit(row.as_u32(), lengths[row.as_usize()]));
            }
        }
    }

    /// The earliest of the most exact rows that match, or of them all if `ignores_exactness`.
    pub fn best(&self, sheet: &Sheet, key: &str, ignores_exactness: bool) -> Option<u32> {
        let mut best = None;
        self.visit(sheet, key, |row, exactness| {
            best = best.max(Some((if ignores_exactness { 0 } else { exactness }, Reverse(row))));
        });
        best.map(|(_, Reverse(row))| row)
    }

    /// Every row that matches, in table order.
    pub fn all<'m>(&self, sheet: &Sheet, key: &str, arena: &'m Arena) -> Result<&'m [u32], ArenaFull> {
        let (mut rows, mut outcome) = (List::new(arena), Ok(()));
        self.visit(sheet, key, |first, _| {
            let chain = std::iter::successors(Some(first), |&row| self.next[row as usize]);
            outcome = outcome.and_then(|()| rows.extend(chain));
        });
        let rows = outcome.map(|()| rows.finish())?;
        rows.sort_unstable();
        Ok(rows)
    }
}

fn exact(sheet: &Sheet, column: usize, next: &mut [Option<u32>]) -> Keys {
    let (mut rows, hasher) = (HashTable::with_capacity(next.len()), DefaultHashBuilder::default());
    let hash = |&row: &u32| hasher.hash_one(sheet.cell(row, column));
    for row in (0..sheet.row_count()).rev() {
        match rows.entry(hash(&row), |&later| sheet.cell(later, column) == sheet.cell(row, column), hash) {
            Entry::Occupied(mut later) => next[row as usize] = Some(std::mem::replace(later.get_mut(), row)),
            Entry::Vacant(vacant) => _ = vacant.insert(row),
        }
    }
    Keys::Exact { rows, hasher }
}

fn networks(sheet: &Sheet, column: usize, next: &mut [Option<u32>]) -> Result<Keys, String> {
    let parsed = (0..sheet.row_count()).map(|row| {
        let cell = sheet.cell(row, column).trim();
        let network = cell.parse().ok().or_else(|| cell.parse::<IpAddr>().ok().map(IpNet::from));
        network.ok_or_else(|| {
            let (line, cell) = (sheet.line(row), Quoted(cell.as_bytes()));
            format!("on line {line}, {cell} is not a network such as 192.0.2.0/24")
        })
    });
    let (mut v4, mut v6) = (PrefixMap::new(), PrefixMap::new());
    for (row, network) in parsed.collect::<Result<Vec<_>, _>>()?.into_iter().enumerate().rev() {
        next[row] = match network.trunc() {
            IpNet::V4(network) => v4.insert(network, row as u32),
            IpNet::V6(network) => v6.insert(network, row as u32),
        };
    }
    Ok(Keys::Networks { v4: Box::new(v4), v6: Box::new(v6) })
}

fn patterns(sheet: &Sheet, column: usize) -> Result<Keys, String> {
    let count = sheet.row_count() as usize;
    if count > TABLE_PATTERNS {
        return Err(format!("it has {count} patterns, and the limit is {TABLE_PATTERNS}"));
    }
    let cells: Vec<_> = (0..sheet.row_count()).map(|row| sheet.cell(row, column)).collect();
    let config = Regex::config()
        .match_kind(MatchKind::All)
        .which_captures(WhichCaptures::None)
        .nfa_size_limit(Some(TABLE_PATTERN_BYTES))
        .hybrid_cache_capacity(PATTERN_CACHE_BYTES);
    let regex = Regex::builder().configure(config).build_many(&cells).map_err(|error| {
        let Some((row, error)) = error.pattern().zip(error.syntax_error()) else {
            return format!(
                "its patterns compile to more than the limit of {} MiB",
                TABLE_PATTERN_BYTES >> 20
            );
        };
        let (line, cell) = (sheet.line(row.as_u32()), Quoted(cells[row.as_usize()].as_bytes()));
        format!("on line {line}, {cell} is not a valid pattern: {}", syntax_problem(error))
    })?;
    let lengths = cells.iter().map(|cell| cell.chars().count()).collect();
    Ok(Keys::Patterns { regex, lengths, matched: Pool::new(Box::new(move || PatternSet::new(count))) })
}

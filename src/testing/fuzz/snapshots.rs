//! A snapshot is refused, or gives state that rules can run on and that can be saved again.

use super::{START, after};
use crate::engine::{CompiledRules, EngineChoice};
use crate::patchbay::Patchbay;
use crate::snapshot::contents;
use crate::testing::player::Player;

thread_local! {
    static RULES: CompiledRules = compile();
}

fn compile() -> CompiledRules {
    let rules = concat!(
        include_str!("../../../tests/fixtures/snapshot-1/rules.edn"),
        include_str!("../../../tests/fixtures/snapshot-1/smeltr.edn"),
    );
    CompiledRules::new(Patchbay::parse("rules.edn", rules).unwrap().rules, EngineChoice::Interp).unwrap()
}

pub fn restore(input: &[u8]) {
    let [mut player, mut heir] = RULES.with(|rules| [(); 2].map(|()| Player::of(rules, START)));
    if contents::restore(&*with_true_checksums(input), &mut player.engine, START).is_err() {
        return;
    }
    player.engine.resume(START);
    for (subject, payload, ms) in [("in.a", "3", 20), ("in.b", "7", 90), ("in.a", "9", 300)] {
        player.publish(subject, payload);
        player.advance(after(ms));
    }
    let (mark, mut saved) = (player.engine.mark_snapshot(after(300)), Vec::new());
    let batches = std::iter::from_fn(|| player.engine.next_chunk()).map(Ok);
    contents::write(&mut saved, &mark, batches, &Default::default()).unwrap();
    contents::restore(&*saved, &mut heir.engine, after(300)).unwrap();
}

/// Otherwise no change would get past them.
fn with_true_checksums(input: &[u8]) -> Vec<u8> {
    const HEADER_BYTES: usize = 20;
    let (mut file, mut checksum) = (input.to_vec(), crc32fast::Hasher::new());
    let (mut rest, mut length) = (&mut file[..], HEADER_BYTES);
    while let Some((sealed, after)) = rest.split_at_mut_checked(length)
        && let Some((seal, after)) = after.split_first_chunk_mut()
    {
        checksum.update(sealed);
        *seal = checksum.clone().finalize().to_le_bytes();
        length =
            after.first_chunk().map_or(usize::MAX, |&bytes| usize::from_le_bytes(bytes).saturating_add(8));
        rest = after;
    }
    file
}

//! Reading an integer from bytes never leaves them.

use super::{every_way, run};
use crate::ir::{IntLayout, Primitive, Type, Width};

const BYTES: [u8; 9] = [0x81, 0x02, 0xf3, 0x74, 0x85, 0xa6, 0x17, 0xc8, 0x99];

fn expected(bytes: &[u8], offset: i64, layout: IntLayout) -> Option<i64> {
    let mut part = bytes.get(usize::try_from(offset).ok()?..)?.get(..layout.width as usize)?.to_vec();
    if !layout.is_big_endian {
        part.reverse();
    }
    let start = if layout.is_signed && part[0] >= 0x80 { -1 } else { 0 };
    Some(part.into_iter().fold(start, |so_far: i64, byte| so_far << 8 | i64::from(byte)))
}

#[test]
fn every_layout_is_read_at_every_offset_and_is_zero_outside() {
    for width in [Width::One, Width::Two, Width::Four, Width::Eight] {
        for (is_signed, is_big_endian) in [(false, false), (false, true), (true, false), (true, true)] {
            let layout = IntLayout { width, is_signed, is_big_endian };
            for bytes in [&BYTES[..0], &BYTES[..3], &BYTES] {
                for code in every_way(|ir| {
                    let (bytes, offset) = (ir.bytes(bytes), ir.load(Type::Int, 0));
                    let (value, has_room) =
                        (ir.read_int(bytes, offset, layout), ir.has_room(bytes, offset, width));
                    let has_room = ir.unary(Primitive::BoolToInt, has_room);
                    ir.store(0, value);
                    ir.store(1, has_room);
                }) {
                    for offset in (-9..=10).chain([i64::MIN, i64::MAX - 1, i64::MAX]) {
                        let (mut words, wanted) = ([offset as u64, 7], expected(bytes, offset, layout));
                        run(&code, &mut words).unwrap();
                        let wanted = [wanted.unwrap_or(0) as u64, wanted.is_some().into()];
                        assert_eq!(words, wanted, "{layout:?} at {offset} of {bytes:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_constant_offset_is_read_as_any_other() {
    for width in [Width::One, Width::Four, Width::Eight] {
        let layout = IntLayout { width, is_signed: true, is_big_endian: true };
        for offset in (-1..=10).chain([0xffff_ffff, i64::MAX]) {
            for code in every_way(|ir| {
                let (bytes, offset) = (ir.bytes(BYTES), ir.int(offset));
                let value = ir.read_int(bytes, offset, layout);
                ir.store(0, value);
            }) {
                let mut words = [7];
                run(&code, &mut words).unwrap();
                assert_eq!(
                    words[0] as i64,
                    expected(&BYTES, offset, layout).unwrap_or(0),
                    "{layout:?} at {offset}"
                );
            }
        }
    }
}

//! An event clock as its state block holds it: the watermark, and the messages that wait for it.

use std::cell::{Cell, RefCell, RefMut};

use jackfield_runtime_abi::EventTime;
use jackfield_runtime_abi::state::{Held, Object};

use crate::engine::state::page::BlockRef;
use crate::program::{EventClock, Layout};

/// Of all of one rule's clocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventTimeFigures {
    /// The messages that are waiting.
    pub held: u64,
    /// The highest watermark.
    pub watermark_ms: Option<i64>,
}

impl EventTimeFigures {
    /// Counts a clock that has been restored.
    pub(in crate::engine) fn add(&mut self, clock: &Watermark<'_>) {
        self.held += clock.with_held(Held::len).unwrap_or(0) as u64;
        self.watermark_ms = self.watermark_ms.max(clock.level.get().map(|level| level.ms));
    }

    #[inline]
    pub(in crate::engine) fn note_watermark(&mut self, level: EventTime) {
        self.watermark_ms = Some(self.watermark_ms.map_or(level.ms, |highest| highest.max(level.ms)));
    }

    /// Takes a clock with no lateness to a time by which nothing is due.
    #[inline]
    pub(in crate::engine) fn pass_to(&mut self, clock: &Watermark<'_>, time: EventTime) {
        clock.level.set(time);
        clock.newest.set(time);
        self.note_watermark(time);
    }

    /// How far that is behind the server's Unix time. It is negative if a message was ahead.
    pub fn lag_ms(&self, now_ms: i64) -> Option<i64> {
        self.watermark_ms.map(|watermark_ms| now_ms - watermark_ms)
    }
}

/// A time that never falls, or none at first.
pub struct RisingTime<'b>(&'b [Cell<u64>; 3]);

impl RisingTime<'_> {
    #[inline]
    pub fn get(&self) -> Option<EventTime> {
        let [is_set, ms, ns] = self.0;
        (is_set.get() != 0).then(|| EventTime { ms: ms.get() as i64, ns: ns.get() as i64 })
    }

    /// Gives what it then is.
    #[inline]
    pub fn raise_to(&self, time: EventTime) -> EventTime {
        let time = self.get().map_or(time, |before| before.max(time));
        self.set(time);
        time
    }

    /// For a time that is known to be no earlier.
    #[inline]
    fn set(&self, time: EventTime) {
        let [is_set, ms, ns] = self.0;
        is_set.set(1);
        ms.set(time.ms as u64);
        ns.set(time.ns as u64);
    }
}

pub struct Watermark<'b> {
    pub block: &'b BlockRef,
    /// The rule's layout, and where that has the clock.
    pub layout: &'b Layout,
    pub places: &'b EventClock,
    pub level: RisingTime<'b>,
    /// The latest time of any message that was not late.
    pub newest: RisingTime<'b>,
}

impl<'b> Watermark<'b> {
    #[inline(always)]
    pub fn of(block: &'b BlockRef, layout: &'b Layout) -> Self {
        let (places, words) = (layout.event_clock.as_ref().expect("the rule has `:time`"), block.words());
        let time = |first: u32| {
            RisingTime(words[first as usize..].first_chunk().expect("the clock's slot has them"))
        };
        Self { block, layout, places, level: time(places.watermark), newest: time(places.newest) }
    }

    /// Takes in the time of a message that is not late, and gives the watermark.
    #[inline]
    pub fn advance_for(&self, time: EventTime) -> EventTime {
        self.level.raise_to(self.newest.raise_to(time).plus(-self.places.options.lateness_ms))
    }

    #[inline]
    fn held_object(&self) -> &'b RefCell<Object> {
        &self.block.objects()[self.places.held as usize]
    }

    /// Looks at the held messages, unless there have never been any.
    #[inline(always)]
    fn with_held<R>(&self, look: impl FnOnce(&Held) -> R) -> Option<R> {
        if let Object::Held(held) = &*self.held_object().borrow() { Some(look(held)) } else { None }
    }

    #[inline(always)]
    pub fn first_held(&self) -> Option<EventTime> {
        self.with_held(Held::first_time).flatten()
    }

    /// It must be let go before any rule runs.
    pub fn held(&self) -> RefMut<'b, Held> {
        RefMut::map(self.held_object().borrow_mut(), |object| {
            if !matches!(object, Object::Held(_)) {
                *object = Object::Held(Box::default());
            }
            let Object::Held(held) = object else { unreachable!("made above") };
            &mut **held
        })
    }
}

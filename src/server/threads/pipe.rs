//! What the two threads of one connection share: bounded bytes each way, and who waits for whom.

use std::task::{Poll, Waker};

use jackfield_limits::{HANDED_OVER_BYTES, READ_BYTES};
use parking_lot::Mutex;
use tokio::io::ReadBuf;

use super::queue::Queue;
use crate::broker::Output;

pub struct Pipe {
    state: Mutex<State>,
    /// The connection's task on the broker's thread.
    broker: Waker,
}

#[derive(Default)]
struct State {
    output: Queue,
    /// In `output`, and in what the carrier has taken from it.
    unwritten: usize,
    input: Vec<u8>,
    has_input_ended: bool,
    ending: Option<Ending>,
    broker_wants_room: bool,
    broker_wants_input: bool,
    /// The connection's task on its own thread, while that waits.
    carrier: Option<Waker>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    AfterOutput,
    AtOnce,
}

/// The broker's side.
impl Pipe {
    pub fn new(broker: Waker) -> Self {
        Self { state: Mutex::default(), broker }
    }

    pub fn wake_broker(&self) {
        self.broker.wake_by_ref();
    }

    /// Gives how many bytes it took, and the carrier if that must be woken for them.
    pub fn hand_over(&self, output: &Output) -> (usize, Option<Waker>) {
        let state = &mut *self.state.lock();
        let count = state.output.take_from(output, HANDED_OVER_BYTES.saturating_sub(state.unwritten));
        (state.unwritten, state.broker_wants_room) = (state.unwritten + count, count == 0);
        (count, state.carrier.take_if(|_| count > 0))
    }

    pub fn take_input(&self, buffer: &mut ReadBuf<'_>) -> Poll<()> {
        let mut state = self.state.lock();
        if state.input.is_empty() && !state.has_input_ended {
            state.broker_wants_input = true;
            return Poll::Pending;
        }
        let input = std::mem::take(&mut state.input);
        let carrier = state.carrier.take_if(|_| input.len() == READ_BYTES);
        drop(state);
        carrier.into_iter().for_each(Waker::wake);
        buffer.put_slice(&input);
        Poll::Ready(())
    }

    pub fn unwritten(&self) -> usize {
        self.state.lock().unwritten
    }

    pub fn close(&self, discards: bool) {
        let mut state = self.state.lock();
        state.ending = Some(if discards { Ending::AtOnce } else { Ending::AfterOutput });
        state.carrier.take().into_iter().for_each(Waker::wake);
    }
}

/// The carrier's side.
impl Pipe {
    /// Moves the output to `sending`. Gives the room for input, unless the broker has closed the connection.
    pub fn take_work(&self, sending: &mut Queue, carrier: &Waker) -> Result<usize, Ending> {
        let mut state = self.state.lock();
        sending.append(&mut state.output);
        state.carrier.get_or_insert_with(|| carrier.clone());
        state.ending.map_or(Ok(if state.has_input_ended { 0 } else { READ_BYTES - state.input.len() }), Err)
    }

    pub fn note_written(&self, count: usize) {
        let mut state = self.state.lock();
        state.unwritten -= count;
        if std::mem::take(&mut state.broker_wants_room) {
            drop(state);
            self.wake_broker();
        }
    }

    /// No bytes are the end of the input.
    pub fn add_input(&self, bytes: &[u8]) {
        let mut state = self.state.lock();
        state.input.extend_from_slice(bytes);
        state.has_input_ended = bytes.is_empty();
        if std::mem::take(&mut state.broker_wants_input) {
            drop(state);
            self.wake_broker();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;
    use std::task::Wake;

    use super::*;

    #[derive(Default)]
    struct Task(AtomicUsize);

    impl Wake for Task {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    #[test]
    fn each_byte_that_is_written_of_a_large_message_is_progress_that_the_broker_sees() {
        let (broker, mut output) = (Arc::<Task>::default(), Output::default());
        let pipe = Pipe::new(Arc::clone(&broker).into());
        output.push_shared(&vec![0; 8 * HANDED_OVER_BYTES].into());
        assert_eq!([(); 2].map(|()| pipe.hand_over(&output).0), [HANDED_OVER_BYTES, 0]);
        pipe.note_written(7);
        assert_eq!((broker.0.load(Relaxed), pipe.hand_over(&output).0), (1, 7));
    }

    #[test]
    fn a_carrier_that_has_filled_the_input_is_woken_when_the_broker_takes_it() {
        let (carrier, pipe, mut buffer) =
            (Arc::<Task>::default(), Pipe::new(Waker::noop().clone()), vec![0; READ_BYTES]);
        pipe.add_input(&buffer);
        assert!(pipe.take_work(&mut Queue::default(), &Arc::clone(&carrier).into()) == Ok(0));
        assert!(pipe.take_input(&mut ReadBuf::new(&mut buffer)).is_ready());
        assert_eq!(carrier.0.load(Relaxed), 1);
    }
}

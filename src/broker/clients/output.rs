//! The bytes that wait to be written to one client.
//!
//! A backlog is a chain of chunks, so it grows and drains without moving what it holds. A client
//! that keeps up reuses the same chunks, and its messages allocate nothing. A large payload for
//! several clients is shared among them, and not copied.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

/// Chunks double from the first size to the second, so a quiet client stays small.
const SMALLEST_CHUNK: usize = 24;
const USUAL_CHUNK: usize = 256 << 10;

#[derive(Default)]
struct Chunk {
    bytes: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Chunk {
    fn unsent(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }
}

/// Bytes that other clients or threads may hold too.
#[derive(Clone)]
pub struct SharedPiece {
    bytes: Arc<[u8]>,
    pub unsent: Range<usize>,
}

impl SharedPiece {
    pub fn unsent(&self) -> &[u8] {
        &self.bytes[self.unsent.clone()]
    }
}

struct SharedBytes {
    /// How many bytes had ever been put in the chunks when it was made.
    position: u64,
    piece: SharedPiece,
}

#[derive(Default)]
pub struct Output {
    /// Older than `tail`, oldest first. None is empty.
    sealed: VecDeque<Chunk>,
    tail: Chunk,
    spare: Box<[u8]>,
    len: usize,
    shared_bytes: VecDeque<SharedBytes>,
    /// The part of `len` that is in `shared_bytes`.
    shared_len: usize,
    /// How many bytes have ever left the chunks.
    position: u64,
}

impl Output {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Points `slices` at the oldest bytes, and returns those that it filled.
    pub fn front<'o, 's>(&'o self, slices: &'s mut [IoSlice<'o>]) -> &'s [IoSlice<'o>] {
        if self.len == self.tail.unsent().len() {
            slices[0] = IoSlice::new(self.tail.unsent());
            return &slices[..1];
        }
        let count =
            slices.iter_mut().zip(self.pieces()).map(|(slice, piece)| *slice = IoSlice::new(piece)).count();
        &slices[..count]
    }

    /// A copy of the oldest bytes, as many as lie in `pieces` places.
    pub fn copy_front(&self, pieces: usize) -> Vec<u8> {
        self.pieces().take(pieces).collect::<Vec<_>>().concat()
    }

    /// Its oldest bytes, up to `most`, for another thread. Only what is not shared already is copied.
    pub fn shared_pieces(&self, mut most: usize) -> impl Iterator<Item = SharedPiece> {
        self.pieces_and_owners().filter(|(bytes, _)| !bytes.is_empty()).map_while(move |(bytes, shared)| {
            let length = bytes.len().min(most);
            most -= length;
            (length > 0).then(|| match shared {
                Some(SharedPiece { bytes, unsent }) => {
                    SharedPiece { bytes: Arc::clone(bytes), unsent: unsent.start..unsent.start + length }
                }
                None => SharedPiece { bytes: bytes[..length].into(), unsent: 0..length },
            })
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces_and_owners().map(|(bytes, _)| bytes)
    }

    /// The chunks, cut where shared bytes come between.
    fn pieces_and_owners(&self) -> impl Iterator<Item = (&[u8], Option<&SharedPiece>)> {
        let mut chunks = self.sealed.iter().chain([&self.tail]).map(Chunk::unsent);
        let (mut shared_bytes, mut position, mut chunk) =
            (self.shared_bytes.iter().peekable(), self.position, &[][..]);
        std::iter::from_fn(move || {
            if let Some(shared) = shared_bytes.next_if(|shared| shared.position == position) {
                return Some((shared.piece.unsent(), Some(&shared.piece)));
            }
            if chunk.is_empty() {
                chunk = chunks.next()?;
            }
            let length = shared_bytes
                .peek()
                .map_or(chunk.len(), |shared| chunk.len().min((shared.position - position) as usize));
            position += length as u64;
            Some((chunk.split_off(..length)?, None))
        })
    }

    pub fn push_shared(&mut self, bytes: &Arc<[u8]>) {
        let position = self.position + (self.len - self.shared_len) as u64;
        self.shared_bytes.push_back(SharedBytes {
            position,
            piece: SharedPiece { bytes: Arc::clone(bytes), unsent: 0..bytes.len() },
        });
        self.len += bytes.len();
        self.shared_len += bytes.len();
    }

    /// Queues a copy of all that `other` holds.
    pub fn append(&mut self, other: &Self) {
        if other.len == other.tail.unsent().len() {
            return self.push(other.tail.unsent());
        }
        other.pieces().for_each(|piece| self.push(piece));
    }

    /// A copy of all that it holds, in one piece.
    pub fn to_shared(&self) -> Arc<[u8]> {
        if self.len == self.tail.unsent().len() {
            self.tail.unsent().into()
        } else {
            self.copy_front(usize::MAX).into()
        }
    }

    #[inline]
    pub fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.commit(bytes.len());
    }

    /// Space for `size` more bytes at least, which are not queued until [`Self::commit`].
    #[inline]
    pub fn room(&mut self, size: usize) -> &mut [u8] {
        if self.tail.bytes.len() - self.tail.end < size {
            self.start_chunk(size);
        }
        &mut self.tail.bytes[self.tail.end..]
    }

    /// Queues the first `used` bytes of the last [`Self::room`].
    #[inline]
    pub fn commit(&mut self, used: usize) {
        self.tail.end += used;
        self.len += used;
    }

    #[cold]
    fn start_chunk(&mut self, room: usize) {
        let size = (self.tail.bytes.len() * 2).clamp(SMALLEST_CHUNK, USUAL_CHUNK).max(room);
        let bytes = if self.spare.len() >= size { mem::take(&mut self.spare) } else { vec![0; size].into() };
        let full = mem::replace(&mut self.tail, Chunk { bytes, start: 0, end: 0 });
        if !full.unsent().is_empty() {
            self.sealed.push_back(full);
        }
    }

    /// Forgets the oldest `count` bytes.
    pub(in crate::broker) fn consume(&mut self, mut count: usize) {
        while let Some(shared) = self.shared_bytes.front_mut()
            && let ahead = (shared.position - self.position) as usize
            && count >= ahead
        {
            let taken = (count - ahead).min(shared.piece.unsent().len());
            shared.piece.unsent.start += taken;
            (self.len, self.shared_len, count) = (self.len - taken, self.shared_len - taken, count - taken);
            if self.shared_bytes.pop_front_if(|shared| shared.piece.unsent().is_empty()).is_none() {
                break;
            }
        }
        self.len -= count;
        self.position += count as u64;
        while let Some(sent) = self.sealed.pop_front_if(|chunk| chunk.unsent().len() <= count) {
            count -= sent.unsent().len();
            if sent.bytes.len() > self.spare.len() {
                self.spare = sent.bytes;
            }
        }
        self.sealed.front_mut().unwrap_or(&mut self.tail).start += count;
        if self.len == 0 {
            (self.tail.start, self.tail.end) = (0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_leave_in_order_however_they_are_pushed_and_taken() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<u8> = (0..1 << 20).map(|_| random.u8(..)).collect();
        let (mut output, mut expected) = (Output::default(), Vec::new());
        for _ in 0..2000 {
            let scale = 1 << random.u32(..20);
            if random.bool() {
                let bytes = &noise[random.usize(..1000)..][..random.usize(..scale)];
                if random.bool() || bytes.is_empty() {
                    output.push(bytes)
                } else {
                    output.push_shared(&bytes.into())
                }
                expected.extend_from_slice(bytes);
            } else {
                let mut slices = [IoSlice::new(&[]); 3];
                let front =
                    output.front(&mut slices).iter().map(|slice| &**slice).collect::<Vec<_>>().concat();
                assert!(expected.starts_with(&front) && front.is_empty() == expected.is_empty());
                let count = front.len().min(random.usize(..2 * scale));
                output.consume(count);
                expected.drain(..count);
            }
            assert_eq!(output.len(), expected.len());
        }
    }
}

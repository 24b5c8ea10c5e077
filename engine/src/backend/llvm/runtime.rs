//! The edge between Rust and compiled code: buffers, the call, and the functions that compiled code calls back.
//!
//! Accesses that go lane by lane are made here, which is as fast as compiling them and keeps modules small.

#![expect(unsafe_code, reason = "compiled code is reached through C calls and raw pointers")]

use super::Entry;
use crate::memory::ALIGNMENT;
use diverge_kernel::interp::Bound;
use diverge_kernel::{Class, Op, Scalar};
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Finished,
    OutOfBounds,
    OutOfFuel,
    Unreachable,
}

/// A buffer as compiled code sees it: four words.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct RawBuffer {
    /// Readable for eight bytes if the buffer is empty, so that a masked lane can always read element 0.
    start: *mut u8,
    bytes: u64,
    /// The bytes that may be written: all or none.
    writable_bytes: u64,
    /// Whether other threads use the buffer too.
    is_shared: u64,
}

pub(super) const BYTES_WORD: u32 = 1;
pub(super) const WRITABLE_BYTES_WORD: u32 = 2;
pub(super) const WORDS: u32 = 4;

/// Buffers that are lent to compiled code.
#[derive(Clone, Default)]
pub(super) struct Lent<'a>(Vec<RawBuffer>, PhantomData<&'a mut [u8]>);

// SAFETY: while buffers are lent, only compiled code and the atomic accesses below touch them.
unsafe impl Sync for Lent<'_> {}
// SAFETY: as above.
unsafe impl Send for Lent<'_> {}

static NOTHING: u64 = 0;

impl<'a> Lent<'a> {
    /// Gives `None` for a buffer that is not aligned for every vector.
    pub fn lend(&mut self, position: usize, buffer: Bound<'a>, is_shared: bool) -> Option<()> {
        let (start, bytes, writable_bytes) = match buffer {
            _ if buffer.bytes().is_empty() => (std::ptr::from_ref(&NOTHING).cast::<u8>().cast_mut(), 0, 0),
            Bound::ReadOnly(bytes) => (bytes.as_ptr().cast_mut(), bytes.len() as u64, 0),
            Bound::Writable(bytes) => (bytes.as_mut_ptr(), bytes.len() as u64, bytes.len() as u64),
        };
        let raw = RawBuffer { start, bytes, writable_bytes, is_shared: is_shared.into() };
        (bytes == 0 || start.addr().is_multiple_of(ALIGNMENT)).then(|| match self.0.get_mut(position) {
            Some(slot) => *slot = raw,
            None => self.0.push(raw),
        })
    }

    /// Runs some invocations of code that was compiled for this many buffers.
    pub fn call(&self, entry: Entry, fuel: &mut u64, invocations: std::ops::Range<u32>) -> Status {
        // SAFETY: the code checks every index against the sizes that it is given, and they are those of live
        // borrows. Its caller gives it a buffer for each that it names, and a frame of the planned size.
        let status = unsafe { entry(self.0.as_ptr(), fuel, invocations.start, invocations.end) };
        [Status::Finished, Status::OutOfBounds, Status::OutOfFuel, Status::Unreachable][status as usize]
    }
}

/// An unsigned integer that can be accessed atomically.
trait Word: Copy + PartialEq + Default {
    /// # Safety
    /// `place` is aligned, and valid for reads.
    unsafe fn load(place: *mut Self) -> Self;
    /// Gives the old value.
    ///
    /// # Safety
    /// `place` is aligned, and valid for reads and writes.
    unsafe fn update(place: *mut Self, is_shared: bool, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! words {
    ($($word:ty: $atomic:ty),+) => {$(
        impl Word for $word {
            unsafe fn load(place: *mut Self) -> Self {
                // SAFETY: the caller's. A relaxed load of a word is allowed on memory that cannot be written.
                unsafe { (*place.cast::<$atomic>()).load(Relaxed) }
            }

            #[inline(always)]
            unsafe fn update(place: *mut Self, is_shared: bool, change: impl Fn(Self) -> Self) -> Self {
                // SAFETY: the caller's.
                let place = unsafe { <$atomic>::from_ptr(place) };
                if is_shared {
                    return place.update(Relaxed, Relaxed, change);
                }
                let old = place.load(Relaxed);
                place.store(change(old), Relaxed);
                old
            }
        }
    )+};
}

words!(u8: AtomicU8, u16: AtomicU16, u32: AtomicU32, u64: AtomicU64);

/// Takes a buffer, the active lanes, and an index and a value for each lane. It replaces the values by what it
/// reads, and gives the lanes whose index is outside the buffer.
pub(super) type Access = unsafe extern "C" fn(*const RawBuffer, u64, *const u32, *mut u8) -> u64;

/// # Safety
/// The arguments are those of an [`Access`], and `bytes` of the buffer allow what `visit` does.
#[inline(always)]
unsafe fn each_lane<W: Word>(
    (start, bytes): (*mut u8, u64),
    mut lanes: u64,
    indices: *const u32,
    values: *mut u8,
    visit: impl Fn(*mut W, &mut W),
) -> u64 {
    let (len, mut outside) = (bytes as usize / size_of::<W>(), 0);
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize;
        lanes &= lanes - 1;
        // SAFETY: both arrays have an element for each lane.
        let (index, value) = unsafe { (*indices.add(lane) as usize, &mut *values.cast::<W>().add(lane)) };
        if index < len {
            visit(start.cast::<W>().wrapping_add(index), value);
        } else {
            outside |= 1 << lane;
        }
    }
    outside
}

unsafe extern "C" fn load<W: Word>(buffer: *const RawBuffer, lanes: u64, indices: *const u32, values: *mut u8) -> u64 {
    // SAFETY: compiled code passes a lent buffer, and `each_lane` stays inside it.
    unsafe {
        let RawBuffer { start, bytes, .. } = *buffer;
        each_lane((start, bytes), lanes, indices, values, |place, value| *value = W::load(place))
    }
}

unsafe extern "C" fn store<W: Word>(buffer: *const RawBuffer, lanes: u64, indices: *const u32, values: *mut u8) -> u64 {
    // SAFETY: as for `load`, within the bytes that may be written.
    unsafe {
        let RawBuffer { start, writable_bytes, .. } = *buffer;
        each_lane((start, writable_bytes), lanes, indices, values, |place, value: &mut W| {
            W::update(place, false, |_| *value);
        })
    }
}

/// An [`Access`] that combines two words as `$combine` does.
macro_rules! atomic {
    ($word:ty, $combine:expr) => {{
        unsafe extern "C" fn access(buffer: *const RawBuffer, lanes: u64, indices: *const u32, values: *mut u8) -> u64 {
            let combine: fn($word, $word) -> $word = $combine;
            // SAFETY: as for `store`.
            unsafe {
                let RawBuffer { start, writable_bytes, is_shared, .. } = *buffer;
                each_lane((start, writable_bytes), lanes, indices, values, |place, value: &mut $word| {
                    *value = <$word>::update(place, is_shared != 0, |old| combine(old, *value));
                })
            }
        }
        access as Access
    }};
}

macro_rules! integer_atomics {
    ($op:expr, $class:expr, $word:ty) => {
        match ($op, $class) {
            (Op::Add, _) => atomic!($word, <$word>::wrapping_add),
            (Op::Mul, _) => atomic!($word, <$word>::wrapping_mul),
            (Op::And, _) => atomic!($word, |a, b| a & b),
            (Op::Or, _) => atomic!($word, |a, b| a | b),
            (Op::Xor, _) => atomic!($word, |a, b| a ^ b),
            (Op::Min, Class::Signed) => atomic!($word, |a, b| a.cast_signed().min(b.cast_signed()).cast_unsigned()),
            (Op::Max, Class::Signed) => atomic!($word, |a, b| a.cast_signed().max(b.cast_signed()).cast_unsigned()),
            (Op::Min, _) => atomic!($word, Ord::min),
            (Op::Max, _) => atomic!($word, Ord::max),
            _ => return None,
        }
    };
}

macro_rules! float_atomics {
    ($op:expr, $word:ty, $float:ty) => {
        match $op {
            Op::Add => atomic!($word, |a, b| (<$float>::from_bits(a) + <$float>::from_bits(b)).to_bits()),
            Op::Mul => atomic!($word, |a, b| (<$float>::from_bits(a) * <$float>::from_bits(b)).to_bits()),
            Op::Min => atomic!($word, |a, b| <$float>::from_bits(a).min(<$float>::from_bits(b)).to_bits()),
            Op::Max => atomic!($word, |a, b| <$float>::from_bits(a).max(<$float>::from_bits(b)).to_bits()),
            _ => return None,
        }
    };
}

/// The functions that load and store elements of this type.
pub(super) fn moves(scalar: Scalar) -> [Access; 2] {
    match scalar.bits() {
        1 | 8 => [load::<u8>, store::<u8>],
        16 => [load::<u16>, store::<u16>],
        32 => [load::<u32>, store::<u32>],
        _ => [load::<u64>, store::<u64>],
    }
}

pub(super) fn atomic(op: Op, scalar: Scalar) -> Option<Access> {
    Some(match scalar {
        Scalar::U8 | Scalar::I8 => integer_atomics!(op, scalar.class(), u8),
        Scalar::U32 | Scalar::I32 => integer_atomics!(op, scalar.class(), u32),
        Scalar::U64 | Scalar::I64 => integer_atomics!(op, scalar.class(), u64),
        Scalar::F32 => float_atomics!(op, u32, f32),
        Scalar::F64 => float_atomics!(op, u64, f64),
        _ => return None,
    })
}

/// Combines each element of `part`, which is aligned, into the same element of a lent buffer.
pub(super) fn merge(lent: &Lent, position: usize, access: Access, size: usize, part: &mut [u8]) {
    assert!(part.as_ptr().cast::<u64>().is_aligned(), "a private copy is aligned");
    for (chunk, first) in part.chunks_mut(64 * size).zip((0..).step_by(64)) {
        let indices: [u32; 64] = std::array::from_fn(|lane| first + lane as u32);
        // SAFETY: the buffer is lent, and there is an index and a value of `size` bytes for each active lane.
        unsafe {
            access(&lent.0[position], u64::MAX >> (64 - chunk.len() / size), indices.as_ptr(), chunk.as_mut_ptr())
        };
    }
}

/// Replaces each of some values by a function of it.
pub(super) type Map = unsafe extern "C" fn(*mut f64, u32);

/// The sine or cosine of arguments too large for a short reduction.
pub(super) unsafe extern "C" fn wave<const IS_COSINE: bool>(values: *mut f64, count: u32) {
    // SAFETY: compiled code passes an array on its own stack.
    for value in unsafe { std::slice::from_raw_parts_mut(values, count as usize) } {
        *value = if IS_COSINE { value.cos() } else { value.sin() };
    }
}

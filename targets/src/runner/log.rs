//! A log of bounded size.

/// How much is kept of each end. The head has the first error, and the tail the crash.
const KEPT: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Log {
    bytes: Vec<u8>,
    dropped: usize,
}

impl Log {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        if self.bytes.len() > 2 * KEPT {
            self.dropped += self.bytes.drain(KEPT..self.bytes.len() - KEPT).len();
        }
    }

    /// The text so far, which is empty or ends a line.
    pub fn take(&mut self) -> String {
        let Self { mut bytes, dropped } = std::mem::take(self);
        if dropped > 0 {
            bytes.splice(KEPT..KEPT, format!("\n[{dropped} bytes left out]\n").into_bytes());
        }
        if bytes.last().is_some_and(|&last| last != b'\n') {
            bytes.push(b'\n');
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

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

    pub fn end_line(&mut self) {
        if self.bytes.last().is_some_and(|&last| last != b'\n') {
            self.push(b"\n");
        }
    }

    pub fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.bytes.splice(KEPT..KEPT, format!("\n[{} bytes left out]\n", self.dropped).into_bytes());
        }
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

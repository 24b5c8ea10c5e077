//! Passes work on text. A codec turns any file into text, and each candidate back into a file.

use crate::ssa::spirv_binary;

/// A byte that is not UTF-8 stands as one of the last 256 private-use characters.
const ESCAPED_BYTES: u32 = 0x10_FF00;

pub enum Codec {
    Text,
    SpirvBinary(spirv_binary::Header),
}

impl Codec {
    pub fn decode(bytes: &[u8]) -> (Self, String) {
        if let Some((header, text)) = spirv_binary::decode(bytes) {
            return (Self::SpirvBinary(header), text);
        }
        (Self::Text, escape(bytes))
    }

    /// `None` when the text stands for no file.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Text => Some(unescape(text)),
            Self::SpirvBinary(header) => spirv_binary::encode(header, text),
        }
    }
}

pub fn escape(bytes: &[u8]) -> String {
    let escaped = |&byte: &u8| char::from_u32(ESCAPED_BYTES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_escaped(character) {
                text.extend(character.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(escaped));
            } else {
                text.push(character);
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escaped));
    }
    text
}

fn is_escaped(character: char) -> bool {
    u32::from(character) >= ESCAPED_BYTES
}

fn unescape(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        if is_escaped(character) {
            bytes.push((u32::from(character) - ESCAPED_BYTES) as u8);
        } else {
            bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    bytes
}

/// The text as an editor on Linux would have saved it.
pub fn without_bom_and_crlf(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_the_round_trip() {
        let bytes = [b"caf\xe9 \xff\xfe\0", "é\u{10FF41}".as_bytes(), b"\xf4\x8f"].concat();
        assert_eq!(unescape(&escape(&bytes)), bytes);
    }
}

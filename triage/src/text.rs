//! Small operations on text that came from outside.

/// The text with each run of white space turned into one space.
pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` characters of the text, the last being an ellipsis if any were cut.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The last component of a Unix or Windows path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Whether the character could move a terminal's cursor or reorder the text around it.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with its control characters, line breaks included, spelled as escapes.
pub fn printable(text: &str) -> String {
    escape_controls(text, &[])
}

fn escape_controls(text: &str, kept: &[char]) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) && !kept.contains(&character) {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}

/// Like [`printable`], but keeps the lines and tabs of a listing.
pub(crate) fn printable_lines(text: &str) -> String {
    escape_controls(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

/// Reads UTF-8, or UTF-16 that has a byte order mark, as UTF-8 without the mark.
pub(crate) fn decoded(bytes: impl std::io::Read) -> impl std::io::Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

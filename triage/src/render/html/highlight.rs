//! Splits a reproducer into coloured tokens. The languages are close enough to share one lexer.

use crate::pattern::Pattern;
use serde::Serialize;

/// Each group is named after the class that the style sheet colours.
static TOKEN: Pattern = Pattern::new(concat!(
    r#"(?<string>"(?:[^"\\\n]|\\.)*")|(?<id>[%@][\w.$]+)"#,
    r"|(?<keyword>\b(?:Op[A-Z]\w*|fn|let|var|const|static|struct|if|elif|else|for|while|loop|do|switch|case|default|break",
    r"|continue|continuing|return|in|out|inout|layout|uniform|buffer|cbuffer|shared|groupshared|override|def|import|from|as",
    r"|with|lambda|assert|define|declare|call|br|ret|load|store|phi|select|alloca|getelementptr|label|[Tt]rue|[Ff]alse)\b)",
    r"|(?<type>\b(?:void|ptr|array|atomic|[iuf](?:1|8|16|32|64)|[a-z]?(?:vec\d|mat\d(?:x\d)?)[iufh]?",
    r"|(?:u?int|float|half|double|bool)\d*(?:_t|x\d)?)\b)",
    r"|(?<number>\b\d[\w.]*)|[A-Za-z_]\w*|//|/\*|[;#]",
));
const CLASSES: [&str; 5] = ["string", "id", "keyword", "type", "number"];

#[derive(Debug, PartialEq, Serialize)]
pub(super) struct Token {
    class: Option<&'static str>,
    text: String,
}

/// The tokens, which together spell the source exactly.
pub(super) fn tokens(file_name: &str, source: &str) -> Vec<Token> {
    let comment_starts: &[&str] = match file_name.rsplit('.').next() {
        Some("spvasm" | "ll") => &[";"],
        Some("py") => &["#"],
        _ => &["//", "/*"],
    };
    let token = |class, text: &str| Token { class, text: text.to_owned() };
    let mut tokens = Vec::new();
    let (mut plain_start, mut position) = (0, 0);
    while let Some(groups) = TOKEN.captures_at(source, position) {
        let found = groups.get_match();
        let mut class = CLASSES.into_iter().find(|class| groups.name(class).is_some());
        position = found.end();
        if comment_starts.contains(&found.as_str()) {
            let end = if found.as_str() == "/*" { "*/" } else { "\n" };
            position = source[position..].find(end).map_or(source.len(), |offset| position + offset + end.len());
            class = Some("comment");
        }
        if class.is_some() {
            tokens.extend([
                token(None, &source[plain_start..found.start()]),
                token(class, &source[found.start()..position]),
            ]);
            plain_start = position;
        }
    }
    tokens.push(token(None, &source[plain_start..]));
    tokens
}

#[cfg(test)]
mod tests {
    use super::tokens;

    #[test]
    fn a_semicolon_starts_a_comment_only_in_assembly() {
        let source = "%1 = OpLabel ; if \"a;b\"\nreturn 2u; // done";
        let classes = |name| tokens(name, source).into_iter().filter_map(|token| token.class).collect::<Vec<_>>();
        assert_eq!(classes("a.spvasm"), ["id", "keyword", "comment", "keyword", "number", "comment"]);
        assert_eq!(classes("a.wgsl"), ["id", "keyword", "keyword", "string", "keyword", "number", "comment"]);
        assert_eq!(tokens("a.wgsl", source).into_iter().map(|token| token.text).collect::<String>(), source);
    }
}

//! Reduces a symbol, as any toolchain prints it, to the function's qualified name.

use crate::pattern::Pattern;

/// Parts of a symbol that differ between compilers and builds.
static DECORATION: Pattern = Pattern::new(concat!(
    r"(?:\(anonymous namespace\)|`anonymous.namespace'|\{anonymous\})::|decltype ?\([^()]*\)",
    r"|::h[[:xdigit:]]{16}|\.(?:cold|part|isra|constprop|llvm|lto_priv)[.\d]*|\+0x[[:xdigit:]]+|@@?[A-Z][\w.]*",
));

/// The name without return type, parameters, generic arguments, closures or hashes. Anything after
/// the symbol, such as its source file, is ignored. `None` if the text names no function.
pub(super) fn function_name(text: &str) -> Option<String> {
    let text = demangled(text.trim());
    let text = DECORATION.replace_all(&text, "");
    let text = without_qualified_self(&text);

    let mut name = String::new();
    let mut word = String::new();
    let mut depth = 0_usize;
    for character in text.chars().chain([' ']) {
        match character {
            // What follows is punctuation that would unbalance the brackets.
            _ if depth == 0 && is_operator(&word) && !character.is_alphanumeric() && character != '_' => break,
            '(' if depth == 0 => break,
            '<' | '[' | '{' | '(' => depth += 1,
            '>' | ']' | '}' | ')' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ' ' | '\t' => {
                if matches!(word.as_str(), "at" | "from" | "+") || word.contains(['/', '\\', '.']) {
                    word.clear();
                    break;
                }
                if !word.is_empty() {
                    name = std::mem::take(&mut word);
                }
            }
            _ => word.push(character),
        }
    }
    if !word.is_empty() && !word.contains(['/', '\\']) {
        name = word;
    }
    let parts: Vec<_> = name.trim_start_matches(['*', '&']).split("::").filter(|part| !part.is_empty()).collect();
    let name = parts.join("::");
    name.starts_with(|first: char| first.is_alphabetic() || first == '_').then_some(name)
}

fn is_operator(word: &str) -> bool {
    word == "operator" || word.ends_with("::operator")
}

fn demangled(text: &str) -> String {
    let symbol = text.split([' ', '+']).next().unwrap_or(text);
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return format!("{rust:#}");
    }
    // Without the prefix, a short C name such as `f` would be read as a mangled type.
    let mangled = Some(symbol).filter(|symbol| symbol.trim_start_matches('_').starts_with('Z'));
    mangled
        .and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok())
        .unwrap_or_else(|| text.to_owned())
}

/// Turns Rust's `<Type as Trait>::method` and `<Type>::method` into `Type::method`.
fn without_qualified_self(text: &str) -> String {
    let text = text.replace("->", " ");
    let Some(inside) = text.strip_prefix('<').filter(|inside| inside.contains(">::")) else { return text };
    let mut depth = 1;
    let mut trait_start = None;
    for (index, character) in inside.char_indices() {
        match character {
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 1 && inside[index..].starts_with(" as ") => trait_start = Some(index),
            _ => {}
        }
        if depth == 0 {
            let own = inside[..trait_start.unwrap_or(index)].trim_start_matches(['&', '<']);
            let own = own.trim_start_matches("mut ").trim_start_matches("dyn ").split(['<', ' ', '>']).next();
            // A primitive or a type parameter says less about whose code this is than the trait does.
            let owner = own.filter(|own| own.contains("::") && !own.starts_with(['[', '(']));
            let owner = owner.or(trait_start.map(|start| &inside[start + " as ".len()..index]));
            return format!("{}{}", owner.unwrap_or("core"), &inside[index + 1..]);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::function_name;

    #[test]
    fn names_are_the_same_from_every_toolchain() {
        for (symbol, name) in [
            ("ir::Folder::fold(ir::Node*, int) const /src/fold.cpp:3:1", "ir::Folder::fold"),
            ("ir::Folder::fold (this=0x1, n=...) at fold.cpp:3", "ir::Folder::fold"),
            (r"`anonymous namespace'::Folder::fold C:\Program Files (x86)\fold.cpp:3:0", "Folder::fold"),
            ("(anonymous namespace)::Folder::fold(int) [clone .cold]", "Folder::fold"),
            ("std::vector<int, A<int> > const& ir::pick<int>(int)", "ir::pick"),
            ("ir::walk(int)::$_0::operator()(int) const", "ir::walk"),
            ("bool ir::Key::operator<(ir::Key const&)", "ir::Key::operator"),
            ("_ZN2ir6Folder4foldEi+0x1c", "ir::Folder::fold"),
            ("fold.part.0 fold.c:12", "fold"),
            ("ir::Folder::fold::{{closure}}::h0123456789abcdef", "ir::Folder::fold"),
            ("<ir[1a2b]::Folder<T> as ir::Visit<fn() -> u8>>::fold::<u8>::{closure#0}", "ir::Folder::fold"),
            ("<usize as core::slice::SliceIndex<[T]>>::index", "core::slice::SliceIndex::index"),
        ] {
            assert_eq!(function_name(symbol).as_deref(), Some(name), "{symbol}");
        }
        for nameless in ["(/lib/libc.so.6+0x3c050)", "?? ()", "<module>", "", "/src/fold.cpp:3"] {
            assert_eq!(function_name(nameless), None, "{nameless}");
        }
    }
}

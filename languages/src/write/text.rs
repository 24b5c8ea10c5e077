//! An expression's text, with what it takes to put it inside another.

use std::fmt;

/// How tightly the outermost operator binds. Languages and readers agree only on these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Choice,
    Logic,
    Bits,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

#[derive(Clone)]
pub(crate) struct Text {
    code: String,
    rank: Rank,
    symbol: &'static str,
}

impl Text {
    pub fn atom(code: impl Into<String>) -> Text {
        let code = code.into();
        Text { rank: if code.starts_with('-') { Rank::Prefix } else { Rank::Atom }, code, symbol: "" }
    }

    pub fn call(name: impl fmt::Display, args: impl IntoIterator<Item = Text>) -> Text {
        Text::atom(format!("{name}({})", Text::list(args)))
    }

    pub fn list(items: impl IntoIterator<Item = Text>) -> String {
        let items: Vec<Text> = items.into_iter().collect();
        // WGSL would read `a < b, c > d` as a template.
        let is_alone = items.len() == 1;
        let may_open = |item: &Text| item.symbol == "<" || (item.rank == Rank::Logic && item.code.contains(" < "));
        let codes: Vec<String> =
            items.into_iter().map(|item| item.enclosed_unless(|item| is_alone || !may_open(item))).collect();
        codes.join(", ")
    }

    fn enclosed_unless(self, is_clear: impl Fn(&Text) -> bool) -> String {
        if is_clear(&self) { self.code } else { format!("({})", self.code) }
    }

    /// A member, an index or a swizzle of this.
    pub fn then(self, suffix: impl fmt::Display) -> Text {
        Text::atom(format!("{}{suffix}", self.enclosed_unless(|text| text.rank == Rank::Atom)))
    }

    /// This after a unary operator or a cast.
    pub fn after(self, prefix: impl fmt::Display) -> Text {
        let code = format!("{prefix}{}", self.enclosed_unless(|text| text.rank == Rank::Atom));
        Text { code, rank: Rank::Prefix, symbol: "" }
    }

    pub fn infix(self, symbol: &'static str, right: Text) -> Text {
        let (rank, bare_above) = match symbol {
            "*" | "/" | "%" => (Rank::Product, Rank::Product),
            "+" | "-" => (Rank::Sum, Rank::Sum),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => (Rank::Comparison, Rank::Comparison),
            "&&" | "||" => (Rank::Logic, Rank::Bits),
            _ => (Rank::Bits, Rank::Product),
        };
        let chains = |left: &Text| match rank {
            Rank::Sum | Rank::Product => left.rank == rank,
            _ => left.symbol == symbol && matches!(symbol, "&" | "|" | "^" | "&&" | "||"),
        };
        let left = self.enclosed_unless(|left| left.rank > bare_above || chains(left));
        Text {
            code: format!("{left} {symbol} {}", right.enclosed_unless(|right| right.rank > bare_above)),
            rank,
            symbol,
        }
    }

    /// An operator or a function, by its name.
    pub fn apply(name: &'static str, mut args: Vec<Text>) -> Text {
        match (name.starts_with(|first: char| first.is_alphabetic() || first == '_'), args.len()) {
            (true, _) => Text::call(name, args),
            (false, 1) => args.remove(0).after(name),
            (false, _) => args.remove(0).infix(name, args.remove(0)),
        }
    }

    /// C's `?:`, of a condition and two values.
    pub fn choice(args: Vec<Text>) -> Text {
        let parts: Vec<String> =
            args.into_iter().map(|part| part.enclosed_unless(|part| part.rank > Rank::Choice)).collect();
        Text { code: format!("{} ? {} : {}", parts[0], parts[1], parts[2]), rank: Rank::Choice, symbol: "" }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.code)
    }
}

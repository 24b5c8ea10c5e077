//! Reads PTX. There is no recursion, so every register, parameter and local of a module has one fixed place.

use crate::memory::{self, Heap, LOCAL, SHARED};
use crate::{Error, Result};
use diverge_kernel::Scalar;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub instrs: Vec<Instr>,
    /// The number of each register, by its name. Special ones are among them.
    pub registers: FxHashMap<String, usize>,
    pub local_bytes: usize,
    pub shared_bytes: usize,
    pub allocations: Vec<u64>,
}

/// A variable's address and size.
pub type Place = (u64, usize);

pub struct Function {
    pub name: String,
    pub start: usize,
    /// The result, if there is one, and then the parameters.
    pub places: Vec<Place>,
}

pub struct Instr {
    pub guard: Option<Operand>,
    pub name: String,
    pub modifiers: Vec<String>,
    pub types: Vec<Scalar>,
    pub operands: Vec<Operand>,
}

#[derive(Clone)]
pub enum Operand {
    Register(usize),
    Not(usize),
    Number(u64),
    Variable(Place),
    /// An operand and a constant.
    Sum(Box<Operand>, u64),
    List(Vec<Operand>),
    /// A function, or a label until its function ends.
    Name(String),
}

fn scalar(name: &str) -> Option<Scalar> {
    let (letter, bits) = name.split_at_checked(1)?;
    match letter {
        _ if name == "pred" => Some(Scalar::Bool),
        "b" => Scalar::named(&format!("u{bits}")),
        "s" => Scalar::named(&format!("i{bits}")),
        "u" | "f" => Scalar::named(name),
        _ => None,
    }
}

fn number(word: &str) -> Option<u64> {
    match word.trim_end_matches('U').split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => word.trim_end_matches('U').parse().ok(),
    }
}

fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    let is_skipped = |line: &&str| {
        [".version", ".target", ".address_size", ".file", ".loc\t", ".loc ", ".pragma"]
            .iter()
            .any(|word| line.starts_with(word))
    };
    let mut tokens = Vec::new();
    for mut line in text.lines().filter_map(|line| line.trim().split("//").next()).filter(|line| !is_skipped(line)) {
        while let Some(first) = line.chars().next() {
            let end = if is_word(first) { line.find(|c| !is_word(c)).unwrap_or(line.len()) } else { first.len_utf8() };
            tokens.push(&line[..end]);
            line = line[end..].trim_start();
        }
    }
    tokens
}

struct Parser<'a> {
    rest: &'a [&'a str],
    module: Module,
    variables: FxHashMap<&'a str, Place>,
    /// The registers whose names do not start with `%`.
    named: Vec<&'a str>,
    heap: &'a mut Heap,
}

pub fn module(text: &str, heap: &mut Heap) -> Result<Module> {
    let tokens = tokens(text);
    let mut parser =
        Parser { rest: &tokens, module: Module::default(), variables: Default::default(), named: Vec::new(), heap };
    while let Some(&word) = parser.rest.first() {
        match word {
            ".visible" | ".weak" | ".extern" | ";" => _ = parser.next()?,
            ".entry" | ".func" => parser.function()?,
            ".global" | ".const" | ".shared" => _ = parser.variable()?,
            _ => return Err(Error::InvalidPtx),
        }
    }
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.rest.split_off_first().copied().ok_or(Error::InvalidPtx)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.first() == Some(&token) && self.next().is_ok()
    }

    fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            items.push(item(self)?);
            self.eat(",");
        }
        Ok(items)
    }

    fn number(&mut self) -> Result<u64> {
        let is_negative = self.eat("-");
        let number = number(self.next()?).ok_or(Error::NotSupported)?;
        Ok(if is_negative { number.wrapping_neg() } else { number })
    }

    fn variable(&mut self) -> Result<Place> {
        let (space, mut element) = (self.next()?, 1);
        let name = loop {
            match self.next()? {
                ".align" => _ = self.next()?,
                word if word.starts_with('.') => {
                    element = scalar(&word[1..]).map_or(element, |ty| ty.bits() as usize / 8)
                }
                name => break name,
            }
        };
        let size =
            element * if self.eat("[") { self.list("]", Self::number)?.iter().product::<u64>() as usize } else { 1 };
        let next =
            |start: u64, used: &mut usize| start + std::mem::replace(used, (*used + size).next_multiple_of(32)) as u64;
        let address = match space {
            ".shared" => next(SHARED, &mut self.module.shared_bytes),
            ".local" | ".param" => next(LOCAL, &mut self.module.local_bytes),
            ".global" | ".const" => {
                let values = match self.eat("=") {
                    true if self.eat("{") => self.list("}", Self::number)?,
                    true => vec![self.number()?],
                    false => Vec::new(),
                };
                let address = self.heap.allocate(size)?;
                let fields = self.heap.bytes(address, size).ok_or(Error::InvalidPtx)?.chunks_mut(element);
                fields
                    .zip(values.into_iter().chain(std::iter::repeat(0)))
                    .for_each(|(field, bits)| memory::write(field, bits));
                self.module.allocations.push(address);
                address
            }
            _ => return Err(Error::NotSupported),
        };
        self.variables.insert(name, (address, size));
        Ok((address, size))
    }

    fn function(&mut self) -> Result<()> {
        self.next()?;
        let mut places = if self.eat("(") { self.list(")", Self::variable)? } else { Vec::new() };
        let name = self.next()?.to_owned();
        if self.eat("(") {
            places.extend(self.list(")", Self::variable)?);
        }
        while !self.eat("{") {
            if self.next()? == ";" {
                return Ok(());
            }
        }
        let (start, mut labels, mut depth) = (self.module.instrs.len(), FxHashMap::default(), 1);
        self.module.functions.push(Function { name, start, places });
        while depth > 0 {
            match *self.rest {
                [brace @ ("{" | "}" | ";"), ..] => {
                    depth += i32::from(brace == "{") - i32::from(brace == "}");
                    self.next()?;
                }
                [".reg", ..] => self
                    .list(";", Self::next)
                    .map(|words| self.named.extend(words.into_iter().filter(|word| number(word).is_none())))?,
                [".local" | ".param" | ".shared", ..] => _ = self.variable()?,
                [label, ":", ..] => {
                    labels.insert(label, self.module.instrs.len());
                    self.rest = &self.rest[2..];
                }
                _ => self.instr().map(|instr| self.module.instrs.push(instr))?,
            }
        }
        // The end of a function returns too.
        self.module.instrs.push(Instr {
            guard: None,
            name: "ret".into(),
            modifiers: vec![],
            types: vec![],
            operands: vec![],
        });
        for operand in self.module.instrs[start..].iter_mut().flat_map(|instr| &mut instr.operands) {
            if let Operand::Name(name) = operand
                && let Some(&position) = labels.get(name.as_str())
            {
                *operand = Operand::Number(position as u64);
            }
        }
        Ok(())
    }

    fn instr(&mut self) -> Result<Instr> {
        let guard = self.eat("@").then(|| self.operand()).transpose()?;
        let mut parts = self.next()?.split('.').map(String::from);
        let name = parts.next().filter(|name| !name.is_empty()).ok_or(Error::NotSupported)?;
        let modifiers: Vec<String> = parts.collect();
        let types = modifiers.iter().filter_map(|modifier| scalar(modifier)).collect();
        Ok(Instr { guard, name, modifiers, types, operands: self.list(";", Self::operand)? })
    }

    fn register(&mut self, name: &str) -> usize {
        let (function, count) = (self.module.functions.len(), self.module.registers.len());
        let is_special = name.contains('.') || name == "%laneid";
        *self
            .module
            .registers
            .entry(if is_special { name.into() } else { format!("{function} {name}") })
            .or_insert(count)
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.rest.first().is_some_and(|word| word.starts_with(|c: char| c == '-' || c.is_ascii_digit())) {
            return self.number().map(Operand::Number);
        }
        let operand = match self.next()? {
            "{" => Operand::List(self.list("}", Self::operand)?),
            "(" => Operand::List(self.list(")", Self::operand)?),
            "[" => self.list("]", Self::operand)?.pop().ok_or(Error::InvalidPtx)?,
            "!" => self.next().map(|name| Operand::Not(self.register(name)))?,
            name if let Some(&place) = self.variables.get(name) => Operand::Variable(place),
            name if name.starts_with('%') || name == "_" || self.named.contains(&name) => {
                Operand::Register(self.register(name))
            }
            name => Operand::Name(name.into()),
        };
        Ok(match () {
            () if self.eat("+") => Operand::Sum(operand.into(), self.number()?),
            () if self.eat("|") => Operand::List(vec![operand, self.operand()?]),
            () => operand,
        })
    }
}

impl Instr {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|own| own == modifier)
    }
}

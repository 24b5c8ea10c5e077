//! The stored form of an array program: versioned text, with one statement on a line.
//!
//! ```
//! let text = "\
//! diverge-array 1
//! v0:u32 = data 1 2 3
//! v1:u32 = loop.4 v0 with v2:u32 {
//!   v3:bool = lt v2 u32:3
//!   yield v3
//! } {
//!   v4:u32 = add v2 u32:1
//!   yield v4
//! }
//! observe v1
//! ";
//! let program = diverge_array::text::parse(text)?;
//! assert_eq!(diverge_array::text::write(&program), text);
//! # Ok::<(), diverge_array::text::ParseError>(())
//! ```

use crate::{Block, Kind, Mode, OPERATIONS, Operand, Program, SCALARS, Stmt, Strategy, Var, check, limits};
use diverge_kernel::{Op, Scalar};
use std::collections::HashMap;
use std::fmt::{self, Write};

/// The first word of every stored array program. The second is its format version.
pub const MAGIC: &str = "diverge-array";
const VERSION: &str = "1";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

/// Whether this text claims to be an array program.
pub fn is_program(text: &[u8]) -> bool {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii_start();
    text.get(..MAGIC.len()).is_some_and(|word| word.eq_ignore_ascii_case(MAGIC.as_bytes()))
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Kind::Data => f.write_str("data"),
            Kind::Full(width) => write!(f, "full.{width}"),
            Kind::Arange(width) => write!(f, "arange.{width}"),
            Kind::Copy => f.write_str("copy"),
            Kind::Detach => f.write_str("detach"),
            Kind::Map(op) => write!(f, "{op}"),
            Kind::Gather => f.write_str("gather"),
            Kind::Scatter => f.write_str("scatter"),
            Kind::ScatterReduce(op, strategy) => {
                write!(f, "scatter.{op}{}", ["", ".direct", ".local", ".expand"][strategy as usize])
            }
            Kind::ScatterInc => f.write_str("scatter-inc"),
            Kind::Reduce(op) => write!(f, "reduce.{op}"),
            Kind::PrefixSum { inclusive } => write!(f, "prefix-sum{}", if inclusive { ".inclusive" } else { "" }),
            Kind::Compress => f.write_str("compress"),
            Kind::Eval => f.write_str("eval"),
            Kind::Schedule => f.write_str("schedule"),
            Kind::MakeOpaque => f.write_str("make-opaque"),
            Kind::Drop => f.write_str("drop"),
            Kind::Observe => f.write_str("observe"),
            Kind::Loop { bound, .. } => write!(f, "loop.{bound}"),
            Kind::If(_) => f.write_str("if"),
            Kind::Switch(_) => f.write_str("switch"),
            Kind::Freeze(calls) => write!(f, "freeze.{calls}"),
            Kind::Forward => f.write_str("forward"),
            Kind::Reverse => f.write_str("reverse"),
        }?;
        f.write_str(self.mode().map_or("", |mode| ["", ".evaluated", ".compressed"][mode as usize]))
    }
}

/// Finds the kind that is written as `word`, among those that its parts could belong to.
fn kind_named(word: &str) -> Option<Kind> {
    use Kind::*;
    if let Some(operation) = OPERATIONS.iter().find(|operation| operation.op.name() == word) {
        return Some(Map(operation.op));
    }
    let second = word.split('.').nth(1).unwrap_or_default();
    let (number, op) = (second.parse().unwrap_or(0), Op::named(second).unwrap_or(Op::Add));
    let plain = [Data, Observe, Full(number), Arange(number), Copy, Detach, Gather, Scatter, ScatterInc, Reduce(op)];
    let others = [Compress, Eval, Schedule, MakeOpaque, Drop, Freeze(number), Forward, Reverse];
    let sums = [false, true].map(|inclusive| PrefixSum { inclusive });
    let scatters = [Strategy::Auto, Strategy::Direct, Strategy::Local, Strategy::Expand].map(|s| ScatterReduce(op, s));
    let flow = [Mode::Recorded, Mode::Evaluated, Mode::Compressed]
        .map(|mode| [Loop { mode, bound: number }, If(mode), Switch(mode)]);
    [&plain[..], &others, &sums, &scatters, flow.as_flattened()]
        .into_iter()
        .flatten()
        .copied()
        .find(|kind| kind.to_string() == word)
}

pub fn write(program: &Program) -> String {
    let mut text = format!("{MAGIC} {VERSION}\n");
    program.body.iter().for_each(|stmt| write_statement(&mut text, stmt, 0));
    text
}

fn write_statement(text: &mut String, stmt: &Stmt, indent: usize) {
    let write_operands = |text: &mut String, operands: &[Operand], typed: bool| {
        for operand in operands {
            _ = match *operand {
                Operand::Var(var) => write!(text, " {var}"),
                Operand::Const(scalar, bits) if typed => write!(text, " {scalar}:{}", scalar.show(bits)),
                Operand::Const(scalar, bits) => write!(text, " {}", scalar.show(bits)),
            };
        }
    };
    _ = write!(text, "{:indent$}", "");
    stmt.results.iter().for_each(|var| _ = write!(text, "{var}:{} ", var.scalar));
    _ = write!(text, "{}{}", if stmt.results.is_empty() { "" } else { "= " }, stmt.kind);
    write_operands(text, &stmt.args, !stmt.kind.is_constructor());
    text.push_str(if stmt.params.is_empty() { "" } else { " with" });
    stmt.params.iter().for_each(|var| _ = write!(text, " {var}:{}", var.scalar));
    for block in &stmt.blocks {
        text.push_str(" {\n");
        block.body.iter().for_each(|inner| write_statement(text, inner, indent + 2));
        _ = write!(text, "{:indent$}  yield", "");
        write_operands(text, &block.yields, true);
        _ = write!(text, "\n{:indent$}}}", "");
    }
    text.push('\n');
}

/// Reads and [`check`]s a program. Letter case, line endings, a byte order mark and `;` comments do not matter.
pub fn parse(text: &str) -> Result<Program, ParseError> {
    if text.len() > limits::TEXT {
        return Err(ParseError { line: 1, problem: format!("the program is larger than {} MiB", limits::TEXT >> 20) });
    }
    let text = text.trim_start_matches('\u{feff}').to_ascii_lowercase();
    let code = text.lines().map(|line| line.split(';').next().unwrap_or_default().split_whitespace().collect());
    let lines: Vec<(usize, Vec<&str>)> = (1..).zip(code).filter(|(_, words): &(_, Vec<_>)| !words.is_empty()).collect();
    let mut parser = Parser { rest: &lines, line: 1, scalars: HashMap::new(), statement_lines: Vec::new() };
    let program = parser.program().map_err(|problem| ParseError { line: parser.line, problem })?;
    check(&program)
        .map_err(|error| ParseError { line: parser.statement_lines[error.place], problem: error.problem })?;
    Ok(program)
}

struct Parser<'a> {
    rest: &'a [(usize, Vec<&'a str>)],
    line: usize,
    scalars: HashMap<u32, Scalar>,
    statement_lines: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Option<&'a [&'a str]> {
        let (line, words) = self.rest.split_off_first()?;
        self.line = *line;
        Some(words)
    }

    fn program(&mut self) -> Result<Program, String> {
        match self.next_line() {
            Some([MAGIC, VERSION]) => {}
            Some([MAGIC, version]) => {
                return Err(format!("the format version is {version:?}, but only {VERSION} is known"));
            }
            _ => return Err(format!("an array program starts with `{MAGIC} {VERSION}`")),
        }
        let mut body = Vec::new();
        while let Some(words) = self.next_line() {
            body.push(self.statement(words, 0)?);
        }
        Ok(Program { body })
    }

    fn statement(&mut self, words: &[&str], depth: usize) -> Result<Stmt, String> {
        self.statement_lines.push(self.line);
        let split = |words, at: &str| <[&str]>::iter(words).position(|word| *word == at);
        let (mut has_block, words) = words.strip_suffix(&["{"]).map_or((false, words), |words| (true, words));
        let (results, words) = split(words, "=").map_or((&[][..], words), |at| (&words[..at], &words[at + 1..]));
        let (words, params) = split(words, "with").map_or((words, &[][..]), |at| (&words[..at], &words[at + 1..]));
        let (name, args) = words.split_first().ok_or("expected an operation")?;
        let kind = kind_named(name).ok_or_else(|| format!("{name:?} is no operation"))?;
        let (results, params) = (self.definitions(results)?, self.definitions(params)?);
        let args = self.operands(args, results.first().filter(|_| kind.is_constructor()).map(|var| var.scalar))?;
        let mut blocks = Vec::new();
        while has_block {
            blocks.push(self.block(depth + 1)?);
            has_block = match self.next_line() {
                Some(["}"]) => false,
                Some(["}", "{"]) => true,
                _ => return Err("expected `}` or `} {` after `yield`".into()),
            };
        }
        Ok(Stmt { results, kind, args, params, blocks })
    }

    fn block(&mut self, depth: usize) -> Result<Block, String> {
        if depth > limits::DEPTH {
            return Err(format!("blocks are nested more than {} deep", limits::DEPTH));
        }
        let mut body = Vec::new();
        loop {
            match self.next_line() {
                Some(["yield", yields @ ..]) => return Ok(Block { body, yields: self.operands(yields, None)? }),
                Some(["}", ..]) | None => return Err("a block ends with `yield`".into()),
                Some(words) => body.push(self.statement(words, depth)?),
            }
        }
    }

    fn definitions(&mut self, words: &[&str]) -> Result<Vec<Var>, String> {
        let definition = |word: &&str| {
            let typed = word.split_once(':').and_then(|(name, scalar)| Some((variable_id(name)?, scalar)));
            let (id, scalar) = typed.ok_or_else(|| format!("expected a definition such as v0:f32, found {word:?}"))?;
            Ok(Var { id, scalar: *self.scalars.entry(id).or_insert(scalar_named(scalar)?) })
        };
        words.iter().map(definition).collect()
    }

    /// With `untyped`, the words are bare values of that type.
    fn operands(&self, words: &[&str], untyped: Option<Scalar>) -> Result<Vec<Operand>, String> {
        let constant = |scalar: Scalar, value: &str| {
            let bits = scalar.parse_value(value).ok_or_else(|| format!("{value:?} is no {scalar}"))?;
            Ok(Operand::Const(scalar, bits))
        };
        let operand = |word: &&str| match (untyped, word.split_once(':'), variable_id(word)) {
            (Some(scalar), ..) => constant(scalar, word),
            (_, Some((scalar, value)), _) => constant(scalar_named(scalar)?, value),
            (_, _, Some(id)) => {
                self.scalars.get(&id).map(|&scalar| Var { id, scalar }.into()).ok_or(format!("{word} is not defined"))
            }
            _ => Err(format!("expected an operand such as v0 or u32:1, found {word:?}")),
        };
        words.iter().map(operand).collect()
    }
}

pub(crate) fn variable_id(name: &str) -> Option<u32> {
    name.strip_prefix('v')?.parse().ok()
}

fn scalar_named(name: &str) -> Result<Scalar, String> {
    let names = || SCALARS.map(Scalar::name).join(", ");
    SCALARS
        .into_iter()
        .find(|scalar| scalar.name() == name)
        .ok_or_else(|| format!("{name:?} is no type; there are {}", names()))
}

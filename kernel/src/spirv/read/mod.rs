//! Lifts a SPIR-V compute shader into a program of block graphs, checking ids, types and dominance on the way.

mod compound;
mod declarations;
mod function;
mod memory;
mod operations;
mod variables;
mod views;

pub use views::has_texel_buffers;

use super::words::{self, Inst};
use crate::ir::{Expr, FunctionId, GlobalId, LocalId, Program, Scalar, Space, Type};
use crate::layout::BufferLayout;
use crate::limits;
use rspirv::spirv::{Decoration, ExecutionModel, Op, StorageClass};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// The module breaks a rule of SPIR-V.
    #[error("{0}")]
    Invalid(String),
    /// The module may well be valid, but uses something that the reader lacks.
    #[error("the SPIR-V reader does not support {0}")]
    Unsupported(String),
}

type Read<T> = Result<T, ReadError>;

fn invalid<T>(problem: &str) -> Read<T> {
    Err(ReadError::Invalid(problem.into()))
}

fn unsupported<T>(what: &str) -> Read<T> {
    Err(ReadError::Unsupported(what.into()))
}

/// How much memory is bound to a buffer, which sets the length of a run-time array in it.
#[derive(Clone, Copy, Debug)]
pub enum Extent {
    Bytes(usize),
    Elements(u32),
}

pub struct Lifted {
    /// One workgroup, with no input in its buffers yet.
    pub program: Program,
    /// The buffers that the entry point uses.
    pub buffers: Vec<BufferLayout>,
}

/// What an id stands for.
#[derive(Clone, Default)]
enum Id<'a> {
    #[default]
    Unknown,
    /// A data type, its declaration and the number of types that spell it. A run-time array has no elements here.
    Type(Type, Inst<'a>, usize),
    PointerType(StorageClass, u32),
    /// A texel buffer of this scalar.
    ImageType(Scalar),
    VoidType,
    Constant(Expr),
    /// A global variable that nothing has used yet.
    Variable(Inst<'a>),
    /// A place, or an input, and where it was defined unless it is global.
    Pointer(Expr, Option<Space>, Option<Definition>),
    Value(LocalId, Definition),
    Label(usize, usize),
    /// A function's instructions, and how far it has been read.
    Function(&'a [Inst<'a>], Progress),
    GlslSet,
    /// Debug information and other things with no effect.
    Inert,
    /// Something that is fine as long as the entry point does not use it.
    Unsupported(String),
}

#[derive(Clone, Copy)]
struct Definition {
    function: usize,
    block: usize,
}

#[derive(Clone, Copy)]
enum Progress {
    Unread,
    Started,
    Done(FunctionId),
}

struct Reader<'a> {
    ids: Vec<Id<'a>>,
    /// The first operand of each decoration, by id, member (or `NO_MEMBER`) and kind.
    decorations: FxHashMap<(u32, u32, u32), u32>,
    extent: &'a dyn Fn(u32, u32) -> Extent,
    program: Program,
    buffers: Vec<BufferLayout>,
    /// The declarations of global variables.
    variables: Vec<Inst<'a>>,
    /// The buffers that places have other types for.
    viewed: Vec<GlobalId>,
    has_variable_pointers: bool,
    has_memory_barriers: bool,
    /// How many more scalars may be copied out of constants.
    budget: usize,
}

const NO_MEMBER: u32 = u32::MAX;

/// Reads the first compute entry point of a module. `extent` is asked about a descriptor set and binding.
/// Specialization constants take their default values.
pub fn read(module: &[u8], extent: &dyn Fn(u32, u32) -> Extent) -> Result<Lifted, ReadError> {
    let words = words::to_words(module)?;
    if words[3] > limits::SPIRV_IDS {
        return invalid("the id bound is past SPIR-V's limit");
    }
    let insts = words::split(&words)?;
    let mut reader = Reader {
        ids: vec![Id::Unknown; words[3] as usize],
        decorations: FxHashMap::default(),
        extent,
        program: Program { functions: Vec::new(), ..Program::default() },
        buffers: Vec::new(),
        variables: Vec::new(),
        viewed: Vec::new(),
        has_variable_pointers: false,
        has_memory_barriers: insts.iter().any(|inst| inst.op == Op::MemoryBarrier),
        budget: 4 * limits::SCALAR_STEPS,
    };
    let (globals, functions) =
        insts.split_at(insts.iter().position(|inst| inst.op == Op::Function).unwrap_or(insts.len()));
    let mut entries = globals.iter().filter(|inst| inst.op == Op::EntryPoint).peekable();
    if entries.peek().is_none() {
        return invalid("the module has no entry point");
    }
    let Some(entry) = entries.find(|inst| inst.operands.first() == Some(&(ExecutionModel::GLCompute as u32))) else {
        return unsupported("entry points other than compute shaders");
    };
    globals.iter().try_for_each(|&inst| reader.declaration(inst))?;
    reader.workgroup_size(globals, entry.word(1)?)?;
    for body in functions.split_inclusive(|inst| inst.op == Op::FunctionEnd) {
        match body.iter().position(|inst| inst.op == Op::Function) {
            Some(start) => reader.define(body[start].word(1)?, Id::Function(&body[start..], Progress::Unread))?,
            None => body.iter().try_for_each(|&inst| reader.declaration(inst))?,
        }
    }
    reader.function(entry.word(1)?, 0)?;
    crate::check::check_sizes(&reader.program).or_else(|rule| unsupported(&format!("this size: {rule}")))?;
    Ok(Lifted { program: reader.program, buffers: reader.buffers })
}

impl<'a> Reader<'a> {
    fn define(&mut self, id: u32, meaning: Id<'a>) -> Read<()> {
        match self.ids.get_mut(id as usize).filter(|_| id != 0) {
            Some(slot @ Id::Unknown) => *slot = meaning,
            Some(_) => return invalid("an id is defined twice"),
            None => return invalid("an id is outside the module's bound"),
        }
        Ok(())
    }

    fn lookup(&self, id: u32) -> Read<&Id<'a>> {
        match self.ids.get(id as usize) {
            None | Some(Id::Unknown) => invalid("an id is used where its definition does not dominate the use"),
            Some(Id::Unsupported(what)) => unsupported(what),
            Some(meaning) => Ok(meaning),
        }
    }

    fn decoration(&self, id: u32, member: u32, kind: Decoration) -> Option<u32> {
        self.decorations.get(&(id, member, kind as u32)).copied()
    }

    /// A data type of any size.
    fn any_type(&self, id: u32) -> Read<&Type> {
        match self.lookup(id)? {
            Id::Type(ty, ..) => Ok(ty),
            Id::PointerType(..) if self.has_variable_pointers => unsupported("variable pointers"),
            Id::PointerType(..) => invalid("a pointer is used as a value without a variable pointers capability"),
            Id::ImageType(_) => unsupported("images in variables, parameters and phis"),
            _ => invalid("an id is used as a data type but is not one"),
        }
    }

    /// A type that a value or a variable of one invocation can have.
    fn value_type(&self, id: u32) -> Read<Type> {
        let ty = self.any_type(id)?;
        if ty.is_aggregate() && ty.leaf_count() > limits::VALUE_LEAVES {
            return unsupported("values of more than 16,384 scalars");
        }
        if variables::is_unsized(ty) { invalid("a value holds a run-time array") } else { Ok(ty.clone()) }
    }

    /// The result type of a function or a call.
    fn result_type(&self, id: u32) -> Read<Option<Type>> {
        if let Id::VoidType = self.lookup(id)? { Ok(None) } else { self.value_type(id).map(Some) }
    }

    fn constant(&mut self, id: u32) -> Read<Expr> {
        let Id::Constant(constant) = self.lookup(id)? else {
            return invalid("an id is used as a constant but is not one");
        };
        let constant = constant.clone();
        self.spend(&constant.ty)?;
        Ok(constant)
    }

    fn spend(&mut self, ty: &Type) -> Read<()> {
        self.budget =
            self.budget.checked_sub(ty.leaf_count()).map_or_else(|| unsupported("this much constant data"), Ok)?;
        Ok(())
    }

    /// The value of a constant integer.
    fn number(&self, id: u32) -> Read<u64> {
        match self.lookup(id)? {
            Id::Constant(Expr { ty: Type::Scalar(scalar), kind: crate::ir::Kind::Literal(leaves), .. })
                if scalar.is_integer() =>
            {
                Ok(leaves[0])
            }
            _ => invalid("an id is used as a constant integer but is not one"),
        }
    }
}

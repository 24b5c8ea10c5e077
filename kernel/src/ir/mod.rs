//! The kernel IR: a compute shader together with its inputs and dispatch size.

mod expr;
mod stmt;
mod types;

pub use expr::{Builtin, Expr, Kind, Leaves, Site, Subgroup};
pub use stmt::{Case, Stmt};
pub use types::{Class, Scalar, Type};

use crate::features::Features;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub usize);
    )*};
}

ids! {
    /// A position in [`Program::specs`].
    SpecId,
    /// A position in [`Program::globals`].
    GlobalId,
    /// A position in [`Program::functions`].
    FunctionId,
    /// A position in [`Function::locals`].
    LocalId,
    /// A position in a [`Body::Graph`].
    BlockId
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub workgroup_size: [u32; 3],
    pub workgroup_count: [u32; 3],
    /// The choices that printers make where a language has several ways to say one thing.
    pub spelling: Features,
    pub specs: Vec<Spec>,
    pub globals: Vec<Global>,
    /// A function calls only those before it. The last is the entry point.
    pub functions: Vec<Function>,
}

/// A specialization constant. Programs run with its default value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub scalar: Scalar,
    pub bits: u64,
}

named_enum! {
    /// Where a variable lives.
    pub enum Space {
        Function = "function",
        Private = "private",
        Constant = "constant",
        Workgroup = "workgroup",
        Uniform = "uniform",
        Storage = "storage",
    }
}

impl Space {
    pub fn is_buffer(self) -> bool {
        matches!(self, Space::Uniform | Space::Storage)
    }

    pub fn is_writable(self) -> bool {
        !matches!(self, Space::Constant | Space::Uniform)
    }

    /// Whether every invocation has its own copy.
    pub fn is_per_invocation(self) -> bool {
        matches!(self, Space::Function | Space::Private)
    }
}

named_enum! {
    /// How a global array's length is spelled. Unless it is fixed, the array is only used element by element.
    pub enum Length {
        Fixed = "fixed",
        Runtime = "runtime",
        Specialized = "specialized",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Global {
    pub space: Space,
    pub ty: Type,
    pub length: Length,
    /// The first value: a buffer's input, or a variable's initializer.
    pub data: Option<Leaves>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// Parameters are the locals with a parameter's role, in order.
    pub locals: Vec<Local>,
    pub result: Option<Type>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Local {
    pub ty: Type,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Parameter,
    /// A parameter that stands for a place of the caller's.
    Pointer(Space),
    /// A place, with its value on entry to the function.
    Variable(Option<Leaves>),
    /// The result of one statement.
    Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    Tree(Vec<Stmt>),
    /// Blocks of straight statements that each end in a terminator. The first is the entry.
    Graph(Vec<Vec<Stmt>>),
}

impl Role {
    pub fn is_parameter(&self) -> bool {
        matches!(self, Role::Parameter | Role::Pointer(_))
    }
}

impl Body {
    /// The outermost statement lists.
    pub fn blocks(&self) -> &[Vec<Stmt>] {
        match self {
            Body::Tree(stmts) => std::slice::from_ref(stmts),
            Body::Graph(blocks) => blocks,
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Vec<Stmt>] {
        match self {
            Body::Tree(stmts) => std::slice::from_mut(stmts),
            Body::Graph(blocks) => blocks,
        }
    }
}

impl Function {
    pub fn parameters(&self) -> impl Iterator<Item = (LocalId, &Local)> {
        let numbered = self.locals.iter().enumerate().map(|(index, local)| (LocalId(index), local));
        numbered.filter(|(_, local)| local.role.is_parameter())
    }

    pub fn add_local(&mut self, ty: Type, role: Role) -> LocalId {
        self.locals.push(Local { ty, role });
        LocalId(self.locals.len() - 1)
    }

    pub fn local(&self, local: LocalId) -> Expr {
        Expr::leaf(self.locals[local.0].ty.clone(), Kind::Local(local))
    }

    pub fn walk_stmts<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        self.body.blocks().iter().flatten().for_each(|stmt| stmt.walk(visit));
    }

    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.walk_stmts(&mut |stmt| stmt.exprs().for_each(|expr| expr.walk(visit)));
    }

    pub fn rewrite_stmts(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        self.body.blocks_mut().iter_mut().flatten().for_each(|stmt| stmt.rewrite(visit));
    }

    pub fn rewrite_exprs(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.rewrite_stmts(&mut |stmt| stmt.exprs_mut().for_each(|expr| expr.rewrite(visit)));
    }

    /// Visits every statement list, inner ones first.
    pub fn rewrite_blocks(&mut self, visit: &mut impl FnMut(&mut Vec<Stmt>)) {
        self.rewrite_stmts(&mut |stmt| stmt.blocks_mut().for_each(&mut *visit));
        self.body.blocks_mut().iter_mut().for_each(visit);
    }
}

impl Default for Program {
    /// The program that does nothing, once.
    fn default() -> Program {
        Program {
            workgroup_size: [1; 3],
            workgroup_count: [1; 3],
            spelling: Features::NONE,
            specs: Vec::new(),
            globals: Vec::new(),
            functions: vec![Function { locals: Vec::new(), result: None, body: Body::Tree(Vec::new()) }],
        }
    }
}

impl Program {
    pub fn entry(&self) -> FunctionId {
        FunctionId(self.functions.len() - 1)
    }

    pub fn global(&self, global: GlobalId) -> Expr {
        Expr::leaf(self.globals[global.0].ty.clone(), Kind::Global(global))
    }

    pub fn add_global(&mut self, space: Space, ty: Type, data: Option<Leaves>) -> GlobalId {
        self.globals.push(Global { space, ty, length: Length::Fixed, data });
        GlobalId(self.globals.len() - 1)
    }

    pub fn buffers(&self) -> impl Iterator<Item = (GlobalId, &Global)> {
        let numbered = self.globals.iter().enumerate().map(|(index, global)| (GlobalId(index), global));
        numbered.filter(|(_, global)| global.space.is_buffer())
    }

    /// Where `expr`, an expression of `function`, lives if it is a place.
    pub fn space_of(&self, function: &Function, expr: &Expr) -> Option<Space> {
        match expr.root().kind {
            Kind::Global(global) => Some(self.globals.get(global.0)?.space),
            Kind::Local(local) => match function.locals.get(local.0)?.role {
                Role::Pointer(space) => Some(space),
                Role::Variable(_) => Some(Space::Function),
                Role::Parameter | Role::Value => None,
            },
            _ => None,
        }
    }

    /// Whether some function is a block graph, which only compilers that take unstructured SPIR-V accept.
    pub fn is_unstructured(&self) -> bool {
        self.functions.iter().any(|function| matches!(function.body, Body::Graph(_)))
    }

    pub fn walk_stmts<'a>(&'a self, visit: &mut impl FnMut(&'a Stmt)) {
        self.functions.iter().for_each(|function| function.walk_stmts(visit));
    }

    pub fn walk_exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.functions.iter().for_each(|function| function.walk_exprs(visit));
    }

    pub fn rewrite_stmts(&mut self, visit: &mut impl FnMut(&mut Stmt)) {
        self.functions.iter_mut().for_each(|function| function.rewrite_stmts(visit));
    }

    pub fn rewrite_exprs(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.functions.iter_mut().for_each(|function| function.rewrite_exprs(visit));
    }
}

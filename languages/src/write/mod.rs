//! The one walk that writes all four languages.

mod expressions;
mod loops;
mod scopes;
mod statements;
mod text;

pub(crate) use text::Text;

use crate::Language;
use crate::dialects::{self, Dialect};
use crate::rewrite::Buffer;
use diverge_kernel::{
    Builtin, Construct, Function, Global, GlobalId, Kind, Length, LocalId, Program, Space, SpecId, Stmt, Type,
};
use std::collections::BTreeSet;

/// Something outside a function that the function uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outer {
    Spec(SpecId),
    Global(GlobalId),
    Builtin(Builtin),
}

pub(crate) struct Writer<'a> {
    pub language: Language,
    dialect: &'static dyn Dialect,
    pub program: &'a Program,
    buffers: &'a [Buffer],
    /// What each function uses, through its calls too.
    outers: Vec<BTreeSet<Outer>>,
    /// Lines that go before everything else, such as extensions.
    directives: BTreeSet<String>,
    /// Types and helpers, each after those that it needs.
    definitions: Vec<String>,
    /// Helpers that name a global.
    accessors: BTreeSet<String>,
    structs: Vec<Type>,
    /// The first thing met that the language cannot say.
    refusal: Option<String>,

    function: &'a Function,
    /// The name of each local that has been mentioned.
    names: Vec<Option<String>>,
    /// The locals that the statement which first writes them is still to declare.
    undeclared: Vec<bool>,
    code: String,
    depth: usize,
}

pub(crate) fn program(language: Language, program: &Program, buffers: &[Buffer]) -> Result<String, String> {
    let dialect = dialects::of(language);
    let mut writer = Writer {
        language,
        dialect,
        program,
        buffers,
        outers: outers(program),
        directives: BTreeSet::new(),
        definitions: Vec::new(),
        accessors: BTreeSet::new(),
        structs: Vec::new(),
        refusal: None,
        function: &program.functions[0],
        names: Vec::new(),
        undeclared: Vec::new(),
        code: String::new(),
        depth: 0,
    };
    let mut globals = Vec::new();
    for outer in writer.outers.iter().flatten().copied().collect::<BTreeSet<_>>() {
        match outer {
            Outer::Spec(spec) => {
                let value = program.specs[spec.0];
                let literal = dialect.scalar(&mut writer, value.scalar, value.bits);
                globals.push(dialect.constant(&mut writer, spec.0, value.scalar, literal));
            }
            Outer::Global(global) => globals.extend(dialect.global(&mut writer, global)),
            Outer::Builtin(_) => {}
        }
    }
    (0..program.functions.len()).for_each(|index| writer.function(index));
    let Writer { refusal: None, directives, definitions, accessors, code, .. } = writer else {
        return Err(writer.refusal.unwrap_or_default());
    };
    let head = dialect
        .first_line()
        .map(String::from)
        .into_iter()
        .chain(directives)
        .chain(definitions)
        .chain(globals)
        .chain(accessors);
    Ok(head.map(|line| line + "\n").collect::<String>() + &code)
}

fn outers(program: &Program) -> Vec<BTreeSet<Outer>> {
    let mut all: Vec<BTreeSet<Outer>> = Vec::new();
    for function in &program.functions {
        let mut own = BTreeSet::new();
        function.walk_exprs(&mut |expr| {
            own.extend(match expr.kind {
                Kind::Spec(spec) => Some(Outer::Spec(spec)),
                Kind::Global(global) | Kind::Length(global) => Some(Outer::Global(global)),
                Kind::Builtin(builtin) => Some(Outer::Builtin(builtin)),
                _ => None,
            });
        });
        function.walk_stmts(&mut |stmt| {
            if let Stmt::Call { function, .. } = stmt {
                own.extend(&all[function.0]);
            }
        });
        all.push(own);
    }
    all
}

impl<'a> Writer<'a> {
    pub fn spells(&self, spelling: Construct) -> bool {
        self.program.spelling.has(spelling)
    }

    pub fn refuse(&mut self, what: &str) -> Text {
        self.refusal.get_or_insert_with(|| what.into());
        Text::atom("")
    }

    pub fn direct(&mut self, line: impl Into<String>) {
        self.directives.insert(line.into());
    }

    /// Adds a definition, unless it is there.
    pub fn define(&mut self, definition: impl Into<String>) {
        let definition = definition.into();
        if !self.definitions.contains(&definition) {
            self.definitions.push(definition);
        }
    }

    pub fn define_after_globals(&mut self, definition: String) {
        self.accessors.insert(definition);
    }

    /// The name of a struct type, which is defined when it is first named.
    pub fn struct_name(&mut self, ty: &Type) -> String {
        if let Some(index) = self.structs.iter().position(|known| known == ty) {
            return format!("S{index}");
        }
        let fields = (0..)
            .zip(ty.members())
            .map(|(index, field)| self.dialect.field(self, &field, &format!("m{index}")))
            .collect();
        let name = format!("S{}", self.structs.len());
        self.structs.push(ty.clone());
        self.definitions.push(self.dialect.record(&name, fields));
        name
    }

    pub fn global(&self, global: GlobalId) -> &'a Global {
        &self.program.globals[global.0]
    }

    pub fn buffer(&self, global: GlobalId) -> Option<&'a Buffer> {
        self.buffers.iter().find(|buffer| buffer.layout.global == global)
    }

    /// Buffers are numbered by their bindings, and the others among those of their kind.
    pub fn global_name(&self, global: GlobalId) -> String {
        let space = self.global(global).space;
        let position = self.program.globals[..global.0].iter().filter(|other| other.space == space).count();
        match (self.buffer(global), space) {
            (Some(buffer), _) => format!("buf{}", buffer.layout.binding),
            (_, Space::Constant) => format!("table{position}"),
            (_, Space::Workgroup) => format!("tile{position}"),
            _ => format!("g{position}"),
        }
    }

    /// The name of the specialization constant that gives a global array its length, if there is one.
    pub fn specialized_length(&mut self, global: GlobalId) -> Option<String> {
        let Global { ty, length: Length::Specialized, .. } = self.global(global) else { return None };
        let id = self.program.specs.len() + global.0;
        let length = self.dialect.scalar(self, diverge_kernel::Scalar::U32, ty.member_count().into());
        let definition = self.dialect.constant(self, id, diverge_kernel::Scalar::U32, length);
        self.define(definition);
        Some(format!("s{id}"))
    }

    /// The first value of a table or a private variable.
    pub fn initializer(&mut self, global: GlobalId) -> Option<Text> {
        let Global { ty, data, .. } = self.global(global);
        data.as_ref().map(|data| self.literal(ty, data))
    }

    /// Locals are numbered as they appear.
    fn name(&mut self, local: LocalId) -> String {
        if self.names[local.0].is_none() {
            let prefix = if self.function.locals[local.0].role.is_parameter() { 'p' } else { 'v' };
            let number = self.names.iter().flatten().filter(|name| name.starts_with(prefix)).count();
            self.names[local.0] = Some(format!("{prefix}{number}"));
        }
        self.names[local.0].clone().unwrap_or_default()
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        use std::fmt::Write;
        _ = writeln!(self.code, "{:indent$}{text}", "", indent = 2 * self.depth);
    }

    /// The things that a function gets as further parameters, with the declaration of each.
    fn passed_along(&mut self, function: usize) -> Vec<(Outer, String)> {
        let outers = self.outers[function].clone();
        outers.into_iter().filter_map(|outer| Some((outer, self.dialect.passed_along(self, outer)?))).collect()
    }

    fn function(&mut self, index: usize) {
        let function = &self.program.functions[index];
        (self.function, self.names) = (function, vec![None; function.locals.len()]);
        let first_lines = if index == self.program.entry().0 {
            let outers: Vec<Outer> = self.outers[index].iter().copied().collect();
            let (header, first_lines) = self.dialect.entry(self, &outers);
            self.line(header + " {");
            first_lines
        } else {
            let mut parameters = Vec::new();
            for (id, local) in function.parameters() {
                let name = self.name(id);
                parameters.push(self.dialect.parameter(self, local, &name));
            }
            parameters.extend(self.passed_along(index).into_iter().map(|(_, parameter)| parameter));
            let header =
                self.dialect.function(self, &format!("f{index}({})", parameters.join(", ")), function.result.as_ref());
            self.line(header + " {");
            Vec::new()
        };
        self.depth += 1;
        first_lines.into_iter().for_each(|line| self.line(line));
        self.declare_variables();
        self.depth -= 1;
        self.block(&function.body.blocks()[0]);
        self.line("}");
    }
}

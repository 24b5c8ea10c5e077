//! What stands outside the functions: types, globals, declarations and metadata. Each is added at its first use.

use crate::Target;
use crate::syntax::{Value, pointer_type, stored};
use diverge_kernel::{Construct, GlobalId, Kind, Program, Space, Stmt, Type};
use std::collections::BTreeSet;

pub struct Module<'p> {
    pub program: &'p Program,
    pub target: Target,
    /// For each function, the globals that it or its callees use.
    pub uses: Vec<BTreeSet<GlobalId>>,
    /// The storage buffers that are arrays, and never used as a whole.
    pub elementwise: BTreeSet<GlobalId>,
    structures: Vec<String>,
    globals: Vec<String>,
    declarations: Vec<String>,
    metadata: Vec<String>,
}

/// The position of `line` among `lines`, to which it is added if it is new.
fn intern(lines: &mut Vec<String>, line: String) -> usize {
    lines.iter().position(|known| *known == line).unwrap_or_else(|| {
        lines.push(line);
        lines.len() - 1
    })
}

fn elementwise(program: &Program) -> BTreeSet<GlobalId> {
    let mut whole_uses = vec![0; program.globals.len()];
    program.walk_exprs(&mut |expr| match (&expr.kind, expr.args.first().map(|base| &base.kind)) {
        (Kind::Global(global), _) => whole_uses[global.0] += 1,
        (Kind::Member(_) | Kind::Index, Some(Kind::Global(global))) => whole_uses[global.0] -= 1,
        _ => {}
    });
    let arrays =
        program.buffers().filter(|(_, global)| global.space == Space::Storage && matches!(global.ty, Type::Array(..)));
    arrays.map(|(id, _)| id).filter(|id| whole_uses[id.0] == 0).collect()
}

impl<'p> Module<'p> {
    pub fn new(program: &'p Program, target: Target) -> Self {
        let mut uses: Vec<BTreeSet<GlobalId>> = Vec::new();
        for function in &program.functions {
            let mut used = BTreeSet::new();
            function.walk_exprs(&mut |expr| {
                if let Kind::Global(global) = expr.kind {
                    used.insert(global);
                }
            });
            function.walk_stmts(&mut |stmt| {
                if let Stmt::Call { function, .. } = stmt {
                    used.extend(&uses[function.0]);
                }
            });
            uses.push(used);
        }
        let [structures, globals, declarations, metadata] = Default::default();
        Module { program, target, uses, elementwise: elementwise(program), structures, globals, declarations, metadata }
    }

    pub fn spells(&self, spelling: Construct) -> bool {
        self.program.spelling.has(spelling)
    }

    pub fn structure(&mut self, body: String) -> String {
        format!("%S{}", intern(&mut self.structures, body))
    }

    pub fn declare(&mut self, declaration: String) {
        intern(&mut self.declarations, declaration);
    }

    pub fn define(&mut self, global: String) {
        intern(&mut self.globals, global);
    }

    pub fn node(&mut self, operands: &str) -> String {
        format!("!{}", intern(&mut self.metadata, format!("!{{{operands}}}")))
    }

    /// The node that stands for one loop, which must name itself.
    pub fn loop_node(&mut self, hint: &str) -> String {
        let hint = self.node(&format!("!\"{hint}\""));
        let name = format!("!{}", self.metadata.len());
        self.metadata.push(format!("distinct !{{{name}, {hint}}}"));
        name
    }

    /// Whether a global is a value of the entry point, which hands it to its callees.
    pub fn is_passed(&self, global: GlobalId) -> bool {
        let space = self.program.globals[global.0].space;
        self.target != Target::Spirv && (space.is_buffer() || space == Space::Private)
    }

    /// The address of a global that is not a SPIR-V resource.
    pub fn global(&mut self, id: GlobalId) -> Value {
        let global = &self.program.globals[id.0];
        let address_space = self.target.address_space(global.space);
        if self.is_passed(id) {
            return Value::new(pointer_type(address_space), format!("%g{}", id.0));
        }
        let (ty, kind) = (stored(&global.ty), if global.space == Space::Constant { "constant" } else { "global" });
        let first = match &global.data {
            Some(data) => self.constant(&ty, data),
            None => Value::new(self.ty(&ty), "poison"),
        };
        let alignment = crate::layout::alignment(&ty);
        self.define(format!("@g{} = internal addrspace({address_space}) {kind} {first}, align {alignment}", id.0));
        Value::new(pointer_type(address_space), format!("@g{}", id.0))
    }

    pub fn finish(self, functions: Vec<String>) -> String {
        let numbered = |lines: &[String], prefix: &str, joint: &str| -> String {
            lines.iter().enumerate().map(|(index, line)| format!("{prefix}{index} = {joint}{line}\n")).collect()
        };
        let lines = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        let mut sections = vec![format!("target triple = \"{}\"\n", self.target.triple())];
        sections.extend([numbered(&self.structures, "%S", "type "), lines(&self.globals)]);
        sections.extend(functions);
        sections.extend([lines(&self.declarations), numbered(&self.metadata, "!", "")]);
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }
}

//! A kernel's failure as its compiler's maintainer sees it: assembly, a binary and the commands.

use super::Kernel;
use crate::families::Reproducer;
use crate::oracle::{Failure, Lab, Route};
use diverge_kernel::{Body, Program, Stmt, Type, spirv};
use diverge_targets::Validator;
use diverge_triage::finding::{Edge, Graph};
use diverge_triage::{Attachment, Kind};

const BINARY: &str = "repro.spv";
/// Longer inputs are left to the stored program.
const MOST_SHOWN_INPUTS: usize = 64;

pub(super) fn build(kernel: &Kernel, route: &Route, failure: &Failure, lab: &Lab) -> Reproducer {
    let module = &kernel.shader.module;
    let inputs = if failure.kind == Kind::WrongResult { inputs(kernel) } else { String::new() };
    let assembly = spirv::disassemble(module).unwrap_or_else(|error| format!("; {error}\n"));
    Reproducer {
        source: Attachment::new("repro.spvasm", inputs + &assembly),
        extra: vec![Attachment::new(BINARY, module.clone())],
        commands: route.spirv_commands(module, failure, lab).unwrap_or_default(),
        graph: graph(&kernel.program),
    }
}

/// The dispatch and the buffers' first contents, as comments.
fn inputs(kernel: &Kernel) -> String {
    let [x, y, z] = kernel.shader.workgroup_count;
    let mut text = format!("; Dispatch {x} x {y} x {z} workgroups.\n");
    for buffer in &kernel.shader.buffers {
        let values = buffer.layout.leaves.iter().zip(buffer.layout.read(&buffer.input)).take(MOST_SHOWN_INPUTS);
        let values: Vec<String> = values.map(|((_, scalar), bits)| scalar.show(bits.unwrap_or(0))).collect();
        let more = if buffer.layout.leaves.len() > values.len() { " ..." } else { "" };
        text += &format!("; Binding {} starts as: {}{more}\n", buffer.layout.binding, values.join(" "));
    }
    text
}

impl Route {
    /// The commands that take `repro.spv`, which holds `module`, as far as the failure.
    pub fn spirv_commands(&self, module: &[u8], failure: &Failure, lab: &Lab) -> Option<Vec<Vec<String>>> {
        let steps = self.pipeline.steps.get(..=failure.position)?;
        let file = |position: usize| if position == 0 { BINARY.into() } else { format!("step{position}.spv") };
        let command = |(position, step): (usize, &diverge_targets::Step)| {
            step.stage.command_line(&self.flags[position], &file(position), &file(position + 1))
        };
        let mut commands: Vec<Vec<String>> = steps.iter().enumerate().map(command).collect::<Option<_>>()?;
        if failure.kind == Kind::InvalidOutput {
            lab.catalog.validator()?;
            let flags = Validator::flags(module, &steps[failure.position].stage.validate);
            commands.push([vec!["spirv-val".into()], flags, vec![file(steps.len())]].concat());
        }
        Some(commands)
    }
}

/// The largest block graph of the program.
fn graph(program: &Program) -> Option<Graph> {
    let graphs = program
        .functions
        .iter()
        .filter_map(|function| if let Body::Graph(blocks) = &function.body { Some(blocks) } else { None });
    let mut graph = Graph::default();
    for (from, block) in graphs.max_by_key(|blocks| blocks.len())?.iter().enumerate() {
        let Some(Stmt::Jump { selector, cases, default }) = block.last() else {
            graph.nodes.push(format!("b{from}: return"));
            continue;
        };
        graph.nodes.push(format!("b{from}"));
        let scalar = selector.as_ref().and_then(|selector| selector.ty.scalar());
        let otherwise =
            selector.as_ref().map_or("", |selector| if selector.ty == Type::BOOL { "false" } else { "default" });
        let labelled = cases.iter().map(|&(label, to)| (scalar.map_or(String::new(), |scalar| scalar.show(label)), to));
        graph.edges.extend(labelled.chain([(otherwise.into(), *default)]).map(|(label, to)| Edge {
            from,
            to: to.0,
            label,
        }));
    }
    Some(graph)
}

//! A kernel's failure as its compiler's maintainer sees it: its source, or assembly and a binary, and the commands.

use super::printing::Printer;
use super::{Kernel, Shader};
use crate::families::Reproducer;
use crate::oracle::{Failure, Lab, Route};
use diverge_kernel::{Body, Program, Stmt, Type, spirv};
use diverge_targets::{Format, Step, Validator};
use diverge_triage::finding::{Edge, Graph};
use diverge_triage::{Attachment, Kind};

/// Longer inputs are left to the stored program.
const MOST_SHOWN_INPUTS: usize = 64;

fn input_file(format: Format) -> String {
    format!("repro.{}", format.extension())
}

fn step_file(position: usize, format: Option<Format>) -> String {
    format!("step{position}.{}", format.map_or("out", Format::extension))
}

pub(super) fn build(kernel: &Kernel, route: &Route, failure: &Failure, lab: &Lab) -> Reproducer {
    // A case that is found to fail has been printed for its route.
    let shader = kernel.print(route.pipeline.input()).unwrap_or_else(|_| kernel.shader.clone());
    let comment = Printer::of(shader.format).map_or(";", Printer::comment);
    let inputs = if failure.kind == Kind::WrongResult { inputs(&shader, comment) } else { String::new() };
    let commands = route.spirv_commands(&shader.module, failure, lab).unwrap_or_default();
    let (mut source, mut extra) = if shader.format == Format::Spirv {
        let assembly = spirv::disassemble(&shader.module).unwrap_or_else(|error| format!("; {error}\n"));
        (
            Attachment::new("repro.spvasm", inputs + &assembly),
            vec![Attachment::new(input_file(shader.format), shader.module)],
        )
    } else {
        (Attachment::new(input_file(shader.format), [shader.module, inputs.into_bytes()].concat()), Vec::new())
    };
    if let Some((input, step)) = failure.input.as_ref().zip(route.pipeline.steps.get(failure.position)) {
        let mut made = Attachment::new(step_file(failure.position, Some(step.stage.input)), input.clone());
        // The maintainer of that stage reads its own language.
        if matches!(Printer::of(step.stage.input), Some(Printer::Source(_))) {
            std::mem::swap(&mut source, &mut made);
        }
        extra.push(made);
    }
    Reproducer { source, extra, commands, graph: graph(&kernel.program) }
}

/// The dispatch and the buffers' first contents, as comments.
fn inputs(shader: &Shader, comment: &str) -> String {
    let [x, y, z] = shader.workgroup_count;
    let mut text = format!("{comment} Dispatch {x} x {y} x {z} workgroups");
    if matches!(shader.format, Format::Cuda | Format::LlvmNvptx) {
        let [x, y, z] = shader.workgroup_size;
        text += &format!(" of {x} x {y} x {z}");
    }
    text += ".\n";
    for buffer in &shader.buffers {
        let values = buffer.layout.leaves.iter().zip(buffer.layout.read(&buffer.input)).take(MOST_SHOWN_INPUTS);
        let values: Vec<String> = values.map(|((_, scalar), bits)| scalar.show(bits.unwrap_or(0))).collect();
        let more = if buffer.layout.leaves.len() > values.len() { " ..." } else { "" };
        text += &format!("{comment} Binding {} starts as: {}{more}\n", buffer.layout.binding, values.join(" "));
    }
    text
}

impl Route {
    /// The commands that take the reproducer, which holds `module`, as far as the failure.
    pub fn spirv_commands(&self, module: &[u8], failure: &Failure, lab: &Lab) -> Option<Vec<Vec<String>>> {
        let (steps, blamed) = (&self.pipeline.steps, self.pipeline.steps.get(failure.position)?);
        // Output that is not SPIR-V shows its fault only in a later stage.
        let shows = |step: &Step| {
            matches!(failure.kind, Kind::Crash | Kind::Hang | Kind::Rejected)
                || step.stage.output == Some(Format::Spirv)
        };
        let last =
            (failure.position..steps.len()).find(|&position| shows(&steps[position])).unwrap_or(failure.position);
        let file = |position: usize| match position.checked_sub(1) {
            None => input_file(self.pipeline.input()),
            Some(writer) => step_file(position, steps[writer].stage.output),
        };
        let command = |position: usize| {
            steps[position].stage.command_line(&self.flags[position], &file(position), &file(position + 1))
        };
        let mut commands: Vec<Vec<String>> = (0..=last).map(command).collect::<Option<_>>()?;
        if failure.kind == Kind::InvalidOutput && blamed.stage.output == Some(Format::Spirv) {
            lab.catalog.validator()?;
            let flags = Validator::flags(module, &blamed.stage.validate);
            commands.push([vec!["spirv-val".into()], flags, vec![file(last + 1)]].concat());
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

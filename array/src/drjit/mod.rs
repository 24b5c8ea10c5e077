//! Spells a program as a Python script for Dr.Jit.

mod checks;
mod expressions;
mod flags;

pub use flags::{Flags, ON_CUDA};

use crate::{Block, Expected, Kind, Mode, Operand, Program, Stmt, Var};
use diverge_kernel::Op;
use std::collections::{BTreeSet, HashMap, HashSet};

/// What a script does with its results. The rest of it is the same either way, so both fail alike.
#[derive(Clone, Copy)]
pub enum Checks<'a> {
    /// Passes them to `report_width` and `report_values`, which whoever runs the script provides.
    Reported,
    /// Asserts what is observed, and the width of one more variable. The script needs only `drjit`.
    Asserted { expected: &'a Expected, width_of: Option<Var> },
}

/// The script of a program that passes [`check`](crate::check).
pub fn script(program: &Program, flags: &Flags, checks: Checks) -> String {
    let statements = program.statements();
    let mut printer = Printer {
        flags,
        checks,
        lines: Vec::new(),
        indent: 0,
        types: BTreeSet::new(),
        targets: statements.iter().filter_map(|stmt| stmt.target()).collect(),
        uses: HashMap::new(),
        inlined: HashMap::new(),
        scattered: HashMap::new(),
        around: Vec::new(),
        functions: 0,
        observations: 0,
    };
    for var in statements.iter().flat_map(|stmt| stmt.operands()).filter_map(Operand::var) {
        *printer.uses.entry(var).or_default() += 1;
    }
    printer.body(&program.body, &[]);

    let backend = if flags.is_on_cuda { "cuda" } else { "llvm" };
    let variant = if statements.iter().any(|stmt| stmt.kind.is_derivative()) { ".ad" } else { "" };
    let body: Vec<String> = flags.statements().chain(printer.lines).collect();
    let mut lines =
        Vec::from_iter(body.iter().any(|line| line.contains("dr.")).then(|| "import drjit as dr".to_owned()));
    if !printer.types.is_empty() {
        lines.push(format!("from drjit.{backend}{variant} import {}", Vec::from_iter(printer.types).join(", ")));
    }
    lines.extend(body);
    lines.join("\n") + "\n"
}

/// A derivative that is zero for want of a path is a result like any other, where Dr.Jit would raise an error.
const AD_FLAGS: &str = "flags=dr.ADFlag.Default | dr.ADFlag.AllowNoGrad";

struct Printer<'a> {
    flags: &'a Flags,
    checks: Checks<'a>,
    lines: Vec<String>,
    indent: usize,
    types: BTreeSet<&'static str>,
    /// The variables that are scattered to.
    targets: HashSet<Var>,
    uses: HashMap<Var, usize>,
    /// Expressions that are written where their variable is used.
    inlined: HashMap<Var, String>,
    /// The targets of scatters that may still be pending, each with its reduction if all are that one.
    scattered: HashMap<Var, Option<Op>>,
    around: Vec<Kind>,
    functions: usize,
    observations: usize,
}

fn names(vars: &[Var]) -> String {
    vars.iter().map(Var::to_string).collect::<Vec<_>>().join(", ")
}

fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.lines.push(format!("{:1$}{2}", "", 4 * self.indent, line.as_ref()));
    }

    fn body(&mut self, body: &[Stmt], yields: &[Operand]) {
        for (position, stmt) in body.iter().enumerate() {
            self.order_scatters(stmt);
            match stmt.kind {
                Kind::Freeze(_) => self.frozen(stmt),
                Kind::Forward | Kind::Reverse => self.derivative(stmt),
                Kind::Loop { .. } | Kind::If(_) | Kind::Switch(_) => self.control_flow(stmt),
                Kind::Observe => self.observe(stmt.args[0]),
                _ => {
                    let expression = self.expression(stmt);
                    if self.is_inlined(stmt, &body[position + 1..], yields) {
                        self.inlined.insert(stmt.results[0], expression);
                    } else {
                        self.assign(&stmt.results, &expression);
                    }
                }
            }
            if stmt.kind == Kind::ScatterInc && !self.is_in_flow() {
                // The kernel that increments is the only one that knows the result.
                self.line(format!("dr.eval({})", stmt.results[0]));
            }
        }
    }

    /// Dr.Jit runs pending scatters to one array in any order, so it is evaluated between two that do not commute.
    fn order_scatters(&mut self, stmt: &Stmt) {
        if self.is_in_flow() || !(stmt.blocks.is_empty() || stmt.kind.is_control_flow()) {
            return;
        }
        let mut scatters = Vec::new();
        stmt.walk(&mut |inner| {
            let reduction = if let Kind::ScatterReduce(op, _) = inner.kind { Some(op) } else { None };
            scatters.extend(inner.target().map(|target| (target, reduction)));
        });
        for (target, reduction) in &scatters {
            if self.scattered.get(target).is_some_and(|earlier| earlier.is_none() || earlier != reduction) {
                self.scattered.remove(target);
                self.line(format!("dr.eval({target})"));
            }
        }
        for (target, reduction) in scatters {
            let pending = self.scattered.entry(target).or_insert(reduction);
            *pending = pending.filter(|_| *pending == reduction);
        }
    }

    fn is_in_flow(&self) -> bool {
        self.around.iter().any(|kind| kind.is_control_flow())
    }

    /// Inputs and a block's last value are written in place, where that changes nothing but the script's length.
    fn is_inlined(&self, stmt: &Stmt, later: &[Stmt], yields: &[Operand]) -> bool {
        let &[result] = &stmt.results[..] else { return false };
        let used_by = |user: &Stmt| !user.kind.is_directive() && user.args.contains(&result.into());
        let is_returned = later.is_empty() && yields.contains(&result.into()) && !stmt.kind.is_scatter();
        let is_single_use = self.uses.get(&result) == Some(&1) && !self.targets.contains(&result);
        is_single_use && (is_returned || (stmt.kind.is_constructor() && later.iter().any(used_by)))
    }

    fn assign(&mut self, results: &[Var], expression: &str) {
        self.line(if results.is_empty() { expression.into() } else { format!("{} = {expression}", names(results)) });
        self.check_widths(results);
    }

    fn check_widths(&mut self, vars: &[Var]) {
        for &var in vars {
            match self.checks {
                _ if !self.around.is_empty() => {}
                Checks::Reported => self.line(format!("report_width('{var}', {var})")),
                Checks::Asserted { expected, width_of } => {
                    let asked = expected.definition(var.id).filter(|_| width_of == Some(var));
                    asked.into_iter().for_each(|array| self.line(checks::width(array)));
                }
            }
        }
    }

    fn observe(&mut self, operand: Operand) {
        let line = match self.checks {
            Checks::Reported => format!("report_values('{0}', {0})", self.array(operand)),
            Checks::Asserted { expected, .. } => checks::values(&expected.observed[self.observations]),
        };
        self.observations += 1;
        self.line(line);
    }

    /// Operands that a block gets or gives. It may hand one straight back, so a scatter's target goes as a copy.
    fn passed(&mut self, operands: &[Operand]) -> Vec<String> {
        let one = |&operand: &Operand| match operand {
            Operand::Var(var) if self.targets.contains(&var) => format!("{}({var})", self.type_name(var.scalar)),
            _ => self.array(operand),
        };
        operands.iter().map(one).collect()
    }

    /// A function for a block, as its name or as a lambda. With `as_tuple` even a single result is in a tuple.
    fn function(&mut self, stmt: &Stmt, block: &Block, params: &str, as_tuple: bool) -> String {
        let is_frozen = matches!(stmt.kind, Kind::Freeze(_));
        let start = self.lines.len();
        self.around.push(stmt.kind);
        self.indent += 1;
        self.body(&block.body, &block.yields);
        let yields = self.passed(&block.yields);
        let returned = if yields.len() == 1 && !as_tuple { yields.concat() } else { tuple(&yields) };
        let is_lambda = self.lines.len() == start && !is_frozen;
        if !is_lambda {
            self.line(format!("return {returned}"));
        }
        self.indent -= 1;
        self.around.pop();
        if is_lambda {
            return format!("lambda{}{params}: {returned}", if params.is_empty() { "" } else { " " });
        }
        let (name, inside) = (format!("f{}", self.functions), self.lines.split_off(start));
        self.functions += 1;
        if is_frozen {
            self.line("@dr.freeze");
        }
        self.line(format!("def {name}({params}):"));
        self.lines.extend(inside);
        name
    }

    fn frozen(&mut self, stmt: &Stmt) {
        let name = self.function(stmt, &stmt.blocks[0], &names(&stmt.params), false);
        for (args, results) in stmt.args.chunks(stmt.params.len()).zip(stmt.results.chunks(stmt.blocks[0].yields.len()))
        {
            let args = self.passed(args).join(", ");
            self.assign(results, &format!("{name}({args})"));
        }
    }

    fn derivative(&mut self, stmt: &Stmt) {
        for (param, &arg) in stmt.params.iter().zip(&stmt.args) {
            let is_new_handle = arg.var().is_none_or(|var| self.inlined.contains_key(&var));
            let (value, name) = (self.array(arg), self.type_name(param.scalar));
            self.line(if is_new_handle { format!("{param} = {value}") } else { format!("{param} = {name}({value})") });
        }
        self.line(format!("dr.enable_grad({})", names(&stmt.params)));
        self.around.push(stmt.kind);
        let block = &stmt.blocks[0];
        if stmt.kind == Kind::Forward {
            stmt.params.iter().for_each(|param| self.line(format!("dr.set_grad({param}, 1)")));
        }
        self.body(&block.body, &block.yields);
        let output = self.array(block.yields[0]);
        self.around.pop();
        if stmt.kind == Kind::Forward {
            return self.assign(&stmt.results, &format!("dr.forward_to({output}, {AD_FLAGS})"));
        }
        self.line(format!("dr.backward({output}, {AD_FLAGS})"));
        let gradients: Vec<_> = stmt.params.iter().map(|param| format!("dr.grad({param})")).collect();
        self.assign(&stmt.results, &gradients.join(", "));
    }

    fn control_flow(&mut self, stmt: &Stmt) {
        let (selectors, args) = stmt.args.split_at(stmt.kind.selectors());
        let (mut args, mut params) = (self.passed(args), names(&stmt.params));
        let is_loop = matches!(stmt.kind, Kind::Loop { .. });
        // `switch` takes a last argument of type bool for the mask, so one must follow it.
        let ends_in_bool = stmt.params.last().is_some_and(|param| param.scalar == Operand::UNMASKED.scalar());
        if let Some(&mask) = selectors.get(1).filter(|&&mask| mask != Operand::UNMASKED || ends_in_bool) {
            args.push(self.array(mask));
            params += if params.is_empty() { "active" } else { ", active" };
        }
        let block = |(position, block)| self.function(stmt, block, &params, is_loop && position == 1);
        let functions = stmt.blocks.iter().enumerate().map(block).collect::<Vec<_>>().join(", ");
        let options = self.options(stmt);
        let call = match selectors {
            [] => format!("dr.while_loop({}, {functions}{options})", tuple(&args)),
            [condition] => format!("dr.if_stmt({}, {}, {functions}{options})", tuple(&args), self.array(*condition)),
            [index, ..] => {
                let args: String = args.iter().flat_map(|arg| [", ", arg]).collect();
                format!("dr.switch({}, [{functions}]{args}{options})", self.array(*index))
            }
        };
        let first = if is_loop && stmt.results.len() == 1 { "[0]" } else { "" };
        self.assign(&stmt.results, &format!("{call}{first}"));
    }

    /// The keyword arguments of control flow. They overrule a flag where Dr.Jit documents that it cannot apply.
    fn options(&self, stmt: &Stmt) -> String {
        let in_frozen = self.around.iter().any(|kind| matches!(kind, Kind::Freeze(_)));
        let mut options = match stmt.kind.mode() {
            Some(Mode::Evaluated) => ", mode='evaluated'",
            Some(Mode::Compressed) => ", mode='evaluated', compress=True",
            _ if in_frozen && self.flags.evaluates(stmt.kind) => ", mode='symbolic'",
            _ => "",
        }
        .to_owned();
        if let Kind::Loop { mode, bound } = stmt.kind {
            let in_reverse = self.around.contains(&Kind::Reverse);
            if in_reverse {
                options += &format!(", max_iterations={}", bound.max(1));
            }
            if mode != Mode::Compressed && self.flags.compresses_loops() && (in_reverse || !stmt.captures().is_empty())
            {
                options += ", compress=False";
            }
        }
        options
    }
}

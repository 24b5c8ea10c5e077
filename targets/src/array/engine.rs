//! The stages `engine` and `engine-faulty`: a program's statements as calls to the engine.

use crate::Outcome;
use crate::linked::panics;
use diverge_array::drjit::ON_CUDA;
use diverge_array::{Block, Kind, Mode, Operand, Program, Reading, Run, Stmt, Var};
use diverge_engine::{Array, Backend, Engine, Error, Fault, Level, Op, Recordings, Result, Scan, Settings, Switch};
use std::cell::RefCell;

/// Far more than a defined program needs, so that only a wrong loop runs out.
const FUEL: u64 = 1 << 24;

pub(crate) struct Options {
    settings: Settings,
    fault: Option<Fault>,
}

impl Options {
    /// Reads a level's words: `SWITCH=off`, `llvm=LEVEL`, `backend=cuda` and `fault=NAME`.
    pub fn parse(flags: &[String]) -> Result<Self, String> {
        let mut options = Self { settings: Settings::default(), fault: None };
        options.settings.fuel = Some(FUEL);
        for flag in flags {
            let (name, value) = flag.split_once('=').unwrap_or_default();
            match (name, Switch::named(name), Level::named(value), Fault::named(value)) {
                (_, Some(switch), ..) if value == "off" => options.settings = options.settings.with(switch, false),
                ("llvm", _, Some(level), _) => options.settings.backend = Backend::Llvm(level),
                _ if flag == ON_CUDA => options.settings.backend = Backend::Cuda,
                ("fault", .., Some(fault)) => options.fault = Some(fault),
                _ => return Err(format!("`{flag}` is not like \"fusion=off\", \"llvm=O2\" or \"fault=stale-read\"")),
            }
        }
        Ok(options)
    }
}

/// Whether this build has the back end that a level asks for, if it asks for one.
pub(crate) fn has_back_end(flags: &[String]) -> bool {
    Options::parse(flags).map_or(true, |options| options.settings.backend.is_available())
}

pub(crate) fn run(flags: &[String], input: &[u8]) -> Outcome<Vec<u8>> {
    let (options, program) = match (Options::parse(flags), super::parse(input)) {
        (Ok(options), Ok(program)) => (options, program),
        (Err(problem), _) | (_, Err(problem)) => return Outcome::interrupted(problem),
    };
    let mut readings = Vec::new();
    let error = match panics::catch(|| Driver::new(&options, &program).program(&program, &mut readings)) {
        Err(log) => return Outcome::Crashed { log },
        Ok(Err(error @ Error::Internal(_))) => return Outcome::Crashed { log: format!("{error}\n") },
        Ok(Err(error @ Error::GpuLost(_))) => return Outcome::Crashed { log: format!("ERROR: {error}\n") },
        Ok(Err(error @ Error::NoGpu(_))) => return Outcome::interrupted(error.to_string()),
        Ok(result) => result.err().map(|error| format!("error: {error}\n")),
    };
    Outcome::Done(Run { readings, error }.to_string().into_bytes())
}

struct Driver {
    engine: Engine,
    settings: Settings,
    /// A loop's two closures both need these.
    handles: RefCell<Vec<Option<Array>>>,
    scheduled: RefCell<Vec<Var>>,
}

impl Driver {
    fn new(&Options { settings, fault }: &Options, program: &Program) -> Self {
        let engine = fault.map_or_else(|| Engine::new(settings), |fault| Engine::with_fault(settings, fault));
        let handles = RefCell::new(vec![None; program.variable_count() as usize]);
        Self { engine, settings, handles, scheduled: RefCell::default() }
    }

    fn program(&self, program: &Program, readings: &mut Vec<Reading>) -> Result<()> {
        for stmt in &program.body {
            self.statement(stmt)?;
            for &result in &stmt.results {
                readings.push(Reading::Width(result.id, self.array(result.into())?.width()));
            }
            if let (Kind::Observe, &[Operand::Var(var)]) = (stmt.kind, &stmt.args[..]) {
                let lanes = self.array(var.into())?.to_bits()?;
                readings.push(Reading::Values(var.id, lanes.into_iter().map(|bits| var.scalar.show(bits)).collect()));
            }
        }
        Ok(())
    }

    fn array(&self, operand: Operand) -> Result<Array> {
        match operand {
            Operand::Var(var) => Ok(self.handles.borrow()[var.id as usize].clone().expect("the program is checked")),
            Operand::Const(scalar, bits) => self.engine.full_bits(scalar, bits, 1),
        }
    }

    fn arrays(&self, operands: &[Operand]) -> Result<Vec<Array>> {
        operands.iter().map(|&operand| self.array(operand)).collect()
    }

    fn set(&self, var: Var, array: Option<Array>) -> Option<Array> {
        std::mem::replace(&mut self.handles.borrow_mut()[var.id as usize], array)
    }

    fn bind(&self, vars: &[Var], arrays: impl IntoIterator<Item = Array>) {
        vars.iter().zip(arrays).for_each(|(&var, array)| _ = self.set(var, Some(array)));
    }

    /// Runs a block, and then drops its handles, as a function that returns does.
    fn block(&self, stmt: &Stmt, block: &Block, args: &[Array]) -> Result<Vec<Array>> {
        self.bind(&stmt.params, args.iter().cloned());
        block.body.iter().try_for_each(|inner| self.statement(inner))?;
        let yields = self.arrays(&block.yields);
        stmt.params
            .iter()
            .chain(block.body.iter().flat_map(|inner| &inner.results))
            .for_each(|&var| _ = self.set(var, None));
        yields
    }

    fn statement(&self, stmt: &Stmt) -> Result<()> {
        let results = match stmt.kind {
            _ if !stmt.blocks.is_empty() => self.with_blocks(stmt, &self.arrays(&stmt.args)?)?,
            kind if kind.is_directive() => self.directive(stmt).map(|()| Vec::new())?,
            kind if kind.is_scatter() => self.scatter(stmt)?.into_iter().collect(),
            _ => vec![self.value(stmt)?],
        };
        self.bind(&stmt.results, results);
        Ok(())
    }

    fn value(&self, stmt: &Stmt) -> Result<Array> {
        let scalar = stmt.results[0].scalar;
        let bits = || {
            stmt.args
                .iter()
                .filter_map(|arg| if let Operand::Const(_, bits) = *arg { Some(bits) } else { None })
                .collect::<Vec<_>>()
        };
        let args = if stmt.kind.is_constructor() { Vec::new() } else { self.arrays(&stmt.args)? };
        match stmt.kind {
            Kind::Data => self.engine.array_bits(scalar, &bits()),
            Kind::Full(width) => self.engine.full_bits(scalar, bits()[0], width as usize),
            Kind::Arange(width) => self.engine.arange(scalar, width as usize),
            Kind::Detach => Ok(args[0].detach()),
            Kind::Map(Op::Convert) => args[0].cast(scalar),
            Kind::Map(Op::Bitcast) => args[0].bitcast(scalar),
            Kind::Map(op) => Array::apply(op, &args.iter().collect::<Vec<_>>()),
            Kind::Gather => args[0].gather(&args[1], mask(stmt, &args[2])),
            Kind::Reduce(op) => args[0].reduce(op),
            Kind::PrefixSum { inclusive } => args[0].prefix_sum(Scan { exclusive: !inclusive, reverse: false }),
            Kind::Compress => args[0].compress(),
            _ => Ok(args[0].clone()),
        }
    }

    fn scatter(&self, stmt: &Stmt) -> Result<Option<Array>> {
        let (var, args) = (stmt.target().expect("the program is checked"), self.arrays(&stmt.args[1..])?);
        // The handle is moved out, since a copy of it would make every scatter copy its array.
        let mut target = self.set(var, None).expect("the program is checked");
        let mask = mask(stmt, &args[args.len() - 1]);
        let found = match stmt.kind {
            Kind::ScatterInc => target.scatter_inc(&args[0], mask).map(Some),
            Kind::ScatterReduce(op, _) => target.scatter_reduce(op, &args[0], &args[1], mask).map(|()| None),
            _ => target.scatter(&args[0], &args[1], mask).map(|()| None),
        };
        self.set(var, Some(target));
        found
    }

    fn directive(&self, stmt: &Stmt) -> Result<()> {
        let vars: Vec<Var> = stmt.args.iter().filter_map(|arg| arg.var()).collect();
        match stmt.kind {
            Kind::Schedule => self.scheduled.borrow_mut().extend(vars),
            Kind::Eval => {
                let held = |var: &Var| self.handles.borrow()[var.id as usize].clone();
                self.engine.eval(&self.scheduled.take().iter().chain(&vars).filter_map(held).collect::<Vec<_>>())?;
            }
            Kind::MakeOpaque => _ = self.set(vars[0], Some(self.array(stmt.args[0])?.opaque()?)),
            Kind::Drop => _ = self.set(vars[0], None),
            _ => {}
        }
        Ok(())
    }

    fn with_blocks(&self, stmt: &Stmt, args: &[Array]) -> Result<Vec<Array>> {
        let block = |number: usize, args: &[Array]| self.block(stmt, &stmt.blocks[number], args);
        // The engine reads these switches as control flow begins, and nested control flow sets them anew.
        let switches = [Switch::RecordedLoops, Switch::RecordedConditionals, Switch::RecordedCalls];
        let turned_off = switches.into_iter().filter(|_| stmt.kind.mode().is_some_and(|mode| mode != Mode::Recorded));
        self.engine.set_settings(turned_off.fold(self.settings, |settings, switch| settings.with(switch, false)));
        let results = match stmt.kind {
            Kind::Loop { .. } => {
                self.engine.while_loop(args, |state| Ok(block(0, state)?.remove(0)), |state| block(1, state))
            }
            Kind::If(_) => self.engine.if_else(&args[0], &args[1..], |holds, args| block(usize::from(!holds), args)),
            Kind::Switch(_) => self.engine.switch(&args[0], mask(stmt, &args[1]), stmt.blocks.len(), &args[2..], block),
            Kind::Freeze(_) => {
                // What is scheduled outside is no argument, so the function cannot compute it.
                let (outside, mut recordings) = (self.scheduled.take(), Recordings::default());
                let calls = args
                    .chunks(stmt.params.len())
                    .map(|args| recordings.call(&self.engine, args, |args| block(0, args)));
                let results = calls.collect::<Result<Vec<_>>>()?.concat();
                self.scheduled.replace(outside);
                Ok(results)
            }
            _ => self.derivatives(stmt, args),
        };
        self.engine.set_settings(self.settings);
        results
    }

    fn derivatives(&self, stmt: &Stmt, args: &[Array]) -> Result<Vec<Array>> {
        let inputs = args.iter().map(Array::with_grad).collect::<Result<Vec<_>>>()?;
        let output = self.block(stmt, &stmt.blocks[0], &inputs)?.remove(0);
        if stmt.kind == Kind::Reverse {
            if output.has_grad() {
                output.backward()?;
            }
            return inputs.iter().map(Array::grad).collect();
        }
        let one = |input: &Array| self.engine.full_bits(input.scalar(), input.scalar().encode(1.0), input.extent());
        let ones = inputs.iter().map(one).collect::<Result<Vec<_>>>()?;
        self.engine.tangents(&inputs.iter().zip(&ones).collect::<Vec<_>>(), &[&output])
    }
}

fn mask<'a>(stmt: &Stmt, mask: &'a Array) -> Option<&'a Array> {
    stmt.mask_position().filter(|&position| stmt.args[position] != Operand::UNMASKED).map(|_| mask)
}

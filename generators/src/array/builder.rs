//! The generator's state: the open blocks, the arrays in reach, and how one gets from an outer block to an inner one.

use super::inputs::Fill;
use crate::kernel::choices::Choices;
use arbitrary::Unstructured;
use diverge_array::{Block, Construct, Feature, Features, Kind, Mode, Operand, Program, SCALARS, Stmt, Var};
use diverge_kernel::{Op, Scalar};

/// An array in reach.
#[derive(Clone, Copy)]
pub(super) struct Value {
    pub var: Var,
    /// Its width, which for what comes from `compress` is only a label.
    pub width: usize,
    pub fill: Fill,
    pub is_used: bool,
    /// Whether a scatter may write through this handle.
    pub is_own_handle: bool,
    /// Whether the open control flow scatters to it, which puts it out of reach.
    pub is_busy: bool,
}

/// An open statement with blocks, or the top level.
#[derive(Default)]
pub(super) struct Scope {
    pub kind: Option<Kind>,
    /// The width of control flow.
    pub lanes: Option<usize>,
    pub body: Vec<Stmt>,
    pub values: Vec<Value>,
    /// Each argument, and the parameter that it becomes.
    pub imports: Vec<(Value, Var)>,
}

pub(super) struct Builder<'a, 'b> {
    pub choices: Choices<'a, 'b>,
    pub features: Features,
    pub scalars: Vec<Scalar>,
    /// The few widths that this program uses, so that its arrays can meet.
    pub widths: Vec<usize>,
    pub scopes: Vec<Scope>,
    /// The statements that may still be added.
    pub budget: usize,
    next_id: u32,
}

impl<'a, 'b> Builder<'a, 'b> {
    pub fn new(bytes: &'a mut Unstructured<'b>, features: Features) -> Self {
        let scalars = SCALARS.into_iter().filter(|&scalar| Features::of_scalar(scalar).without(features).is_empty());
        let (scalars, scopes) = (scalars.collect(), vec![Scope::default()]);
        let choices = Choices(bytes);
        let mut builder = Builder { choices, features, scalars, widths: Vec::new(), scopes, budget: 0, next_id: 0 };
        let [main, other] = [builder.any_width(), builder.any_width()];
        builder.widths = vec![main, main, main, main, other, 1];
        builder.budget = builder.choices.pick(&[2, 3, 4, 5, 6, 8, 11, 16]).unwrap_or_default();
        builder
    }

    pub fn program(mut self) -> Program {
        while self.budget > 0 {
            self.statement();
        }
        let mut unread = self.scopes[0].values.clone();
        unread.retain(|value| !value.is_used || self.choices.chance(10));
        while !unread.is_empty() {
            let value = unread.remove(self.choices.below(unread.len()));
            self.act(Kind::Observe, vec![value.var.into()]);
        }
        Program { body: self.scopes.remove(0).body }
    }

    pub fn has(&self, feature: impl Into<Feature>) -> bool {
        self.features.has(feature)
    }

    pub fn any_scalar(&mut self) -> Scalar {
        self.choices.pick(&self.scalars).unwrap_or(Scalar::U32)
    }

    /// A width for new work: that of the open control flow, or one of the program's.
    pub fn width(&mut self) -> usize {
        self.lanes().or_else(|| self.choices.pick(&self.widths)).unwrap_or(1)
    }

    pub fn lanes(&self) -> Option<usize> {
        self.scopes.last().and_then(|scope| scope.lanes)
    }

    pub fn is_inside(&self, test: impl Fn(Kind) -> bool) -> bool {
        self.scopes.iter().any(|scope| scope.kind.is_some_and(&test))
    }

    pub fn is_frozen(&self) -> bool {
        self.is_inside(|kind| matches!(kind, Kind::Freeze(_)))
    }

    pub fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the top level is always open")
    }

    /// Builds in an outer scope, ahead of the statements that are open.
    pub fn at_depth<T>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> T) -> T {
        let inner = self.scopes.split_off(depth + 1);
        let built = build(self);
        self.scopes.extend(inner);
        built
    }

    pub fn outside_flow<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.at_depth(self.scopes.iter().rposition(|scope| scope.lanes.is_none()).unwrap_or(0), build)
    }

    pub fn var(&mut self, scalar: Scalar) -> Var {
        self.next_id += 1;
        Var { id: self.next_id - 1, scalar }
    }

    /// Puts a new variable in reach.
    pub fn offer(&mut self, var: Var, width: usize, is_own_handle: bool) -> Value {
        let value = Value { var, width, fill: Fill::Any, is_used: false, is_own_handle, is_busy: false };
        self.scope().values.push(value);
        value
    }

    pub fn define(&mut self, kind: Kind, args: Vec<Operand>, scalar: Scalar, width: usize) -> Value {
        let var = self.var(scalar);
        self.scope().body.push(Stmt::new(Some(var), kind, args));
        self.offer(var, width, true)
    }

    pub fn act(&mut self, kind: Kind, args: Vec<Operand>) {
        self.scope().body.push(Stmt::new(None, kind, args));
    }

    /// An operation whose result has the type of its last operand.
    pub fn apply(&mut self, op: Op, args: &[Operand], width: usize) -> Operand {
        let scalar = if op == Op::Lt { Scalar::Bool } else { args[args.len() - 1].scalar() };
        let result = self.define(Kind::Map(op), args.to_vec(), scalar, width);
        self.take(result).var.into()
    }

    pub fn update(&mut self, var: Var, change: impl FnOnce(&mut Value)) {
        self.scopes.iter_mut().flat_map(|scope| &mut scope.values).find(|value| value.var == var).map(change);
    }

    /// An array in reach that passes `test`. Recent and unused ones are likelier, so that values chain.
    pub fn find(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let lanes = self.lanes();
        let fits =
            |value: &&Value| !value.is_busy && lanes.is_none_or(|lanes| value.width == lanes || value.width == 1);
        let values = self.scopes.iter().flat_map(|scope| &scope.values).filter(fits);
        let mut found: Vec<Value> = values.copied().filter(test).collect();
        if found.iter().any(|value| !value.is_used) && self.choices.chance(60) {
            found.retain(|value| !value.is_used);
        }
        let back = self.choices.below(found.len()).min(self.choices.below(found.len()));
        found.into_iter().nth_back(back)
    }

    /// Uses an array in the innermost block, passing it down as an argument wherever that is needed or drawn.
    pub fn take(&mut self, mut value: Value) -> Value {
        self.update(value.var, |value| value.is_used = true);
        let home = self.scopes.iter().position(|scope| scope.values.iter().any(|other| other.var == value.var));
        for depth in home.map_or(self.scopes.len(), |home| home + 1)..self.scopes.len() {
            let is_differentiable = value.var.scalar.is_float() && self.is_inside(Kind::is_derivative);
            let may_be_wide = value.width != 1 || self.scopes[depth - 1].lanes.is_some();
            let reorders = |kind| matches!(kind, Kind::Switch(_) | Kind::Loop { mode: Mode::Compressed, .. });
            let is_passed = match self.scopes[depth].kind {
                Some(Kind::Freeze(_)) => true,
                Some(Kind::Forward | Kind::Reverse) => is_differentiable && self.choices.chance(70),
                _ => is_differentiable || (may_be_wide && self.is_inside(reorders)) || self.choices.chance(70),
            };
            if is_passed {
                value = self.at_depth(depth, |builder| builder.pass(value));
            }
        }
        value
    }

    /// Makes an array of the scope outside an argument of the innermost one.
    pub fn pass(&mut self, outer: Value) -> Value {
        let known = self.scope().imports.iter().find(|(arg, _)| arg.var == outer.var).map(|&(_, param)| param);
        let param = known.unwrap_or_else(|| self.var(outer.var.scalar));
        let inner = Value { var: param, is_used: true, is_own_handle: false, ..outer };
        if known.is_none() {
            self.scope().imports.push((outer, param));
            self.scope().values.push(inner);
        }
        inner
    }

    /// An array of any type to work on.
    pub fn subject(&mut self, test: impl Fn(Scalar) -> bool) -> Option<Value> {
        let found = self.find(|value| test(value.var.scalar)).filter(|_| !self.choices.chance(15));
        let value = found.or_else(|| {
            let (scalar, width) = ((0..8).map(|_| self.any_scalar()).find(|&scalar| test(scalar))?, self.width());
            Some(self.input(scalar, width, Fill::Any))
        })?;
        Some(self.take(value))
    }

    /// An array of exactly this type and width.
    pub fn array(&mut self, scalar: Scalar, width: usize) -> Value {
        let found =
            self.find(|value| value.var.scalar == scalar && value.width == width).filter(|_| !self.choices.chance(20));
        let value = found.unwrap_or_else(|| self.input(scalar, width, Fill::Any));
        self.take(value)
    }

    /// An operand that broadcasts to this width.
    pub fn operand(&mut self, scalar: Scalar, width: usize) -> Operand {
        match self.choices.below(10) {
            6.. if width != 0 => {
                let bits = self.notable_bits(scalar);
                self.constant(Operand::Const(scalar, bits))
            }
            5 if width != 0 => self.array(scalar, 1).var.into(),
            _ => self.array(scalar, width).var.into(),
        }
    }

    /// A constant, which is opaque in a program without literals.
    pub fn constant(&mut self, constant: Operand) -> Operand {
        if self.has(Construct::Literal) {
            return constant;
        }
        let opaque = self.at_depth(0, |builder| builder.define(Kind::Data, vec![constant], constant.scalar(), 1));
        self.take(Value { fill: Fill::Fixed, ..opaque }).var.into()
    }

    pub fn number(&mut self, scalar: Scalar, number: f64) -> Operand {
        self.constant(Operand::number(scalar, number))
    }

    pub fn open(&mut self, kind: Kind, lanes: Option<usize>) {
        self.scopes.push(Scope { kind: Some(kind), lanes, ..Scope::default() });
    }

    /// Ends a block of the innermost statement. Only the parameters stay in reach.
    pub fn end_block(&mut self, yields: Vec<Operand>) -> Block {
        let Scope { body, values, imports, .. } = self.scope();
        values.retain(|value| imports.iter().any(|&(_, param)| param == value.var));
        Block { body: std::mem::take(body), yields }
    }

    /// Ends the innermost statement, and gives its arguments and parameters.
    pub fn close(&mut self) -> (Vec<Value>, Vec<Var>) {
        let imports = self.scopes.pop().map(|scope| scope.imports).unwrap_or_default();
        if self.lanes().is_none() {
            self.scope().values.iter_mut().for_each(|value| value.is_busy = false);
        }
        imports.into_iter().unzip()
    }
}

//! Reads a program's text.

use super::lists::{self, Node, Parsed};
use super::{MAGIC, ParseError, VERSION};
use crate::features::Features;
use crate::ir::*;
use crate::ops::Op;

/// Reads and checks a program. Letter case, line endings and a byte-order mark do not matter.
pub fn parse(text: &str) -> Result<Program, ParseError> {
    let text = text.trim_start_matches('\u{feff}').to_ascii_lowercase();
    let nodes = lists::read(&text)?;
    let Some(([magic, version], items)) = nodes.split_first_chunk().filter(|([magic, _], _)| magic.word == MAGIC)
    else {
        return Err(ParseError::Syntax { line: 1, problem: format!("a program starts with `{MAGIC} {VERSION}`") });
    };
    if version.number::<u32>()? != VERSION {
        return magic.error(format!("format version {} needs a newer diverge; this one reads {VERSION}", version.word));
    }
    let mut program = Program { functions: Vec::new(), ..Program::default() };
    items.iter().try_for_each(|node| item(&mut program, node))?;
    crate::check(&program)?;
    Ok(program)
}

fn named<T>(node: &Node, what: &str, lookup: impl Fn(&str) -> Option<T>) -> Parsed<T> {
    lookup(node.word).map_or_else(|| node.expected(what), Ok)
}

/// Things are numbered in the order in which they are declared.
fn in_order(name: &Node, prefix: char, position: usize) -> Parsed<()> {
    if name.numbered(prefix) == Some(position) { Ok(()) } else { name.expected(&format!("{prefix}{position}")) }
}

fn item(program: &mut Program, node: &Node) -> Parsed<()> {
    let extent = |node: &Node| match &node.items[..] {
        [x, y, z] => Ok([x.number()?, y.number()?, z.number()?]),
        _ => node.expected("three numbers"),
    };
    match node.split() {
        ("dispatch", [count, size]) => {
            (program.workgroup_count, program.workgroup_size) = (extent(count)?, extent(size)?)
        }
        ("spelling", names) => {
            for name in names {
                program.spelling |= named(name, "a spelling", |word| {
                    Features::named(word).filter(|found| found.iter().all(|f| f.is_spelling()))
                })?;
            }
        }
        ("spec", [name, scalar, bits]) => {
            in_order(name, 's', program.specs.len())?;
            let scalar = named(scalar, "a scalar type", Scalar::named)?;
            program.specs.push(Spec { scalar, bits: value(scalar, bits)? });
        }
        ("global", [name, space, declared, rest @ ..]) => {
            in_order(name, 'g', program.globals.len())?;
            let (space, ty) = (named(space, "a space", Space::named)?, ty(declared)?);
            let length = rest.first().and_then(|node| Length::named(node.word));
            let data = data(&ty, &rest[usize::from(length.is_some())..])?;
            program.globals.push(Global { space, ty, length: length.unwrap_or(Length::Fixed), data });
        }
        ("function", [name, parts @ .., body]) => {
            in_order(name, 'f', program.functions.len())?;
            let function = function(program, parts, body)?;
            program.functions.push(function);
        }
        _ => return node.expected("dispatch, spelling, spec, global or function"),
    }
    Ok(())
}

fn numeric_type(word: &str) -> Option<Type> {
    let mut parts = word.split('x');
    let scalar = Scalar::named(parts.next()?)?;
    match parts.map(|part| part.parse().ok().filter(|count| (2..=4).contains(count))).collect::<Option<Vec<u32>>>()?[..]
    {
        [] => Some(scalar.into()),
        [components] => Some(Type::Vector(scalar, components)),
        [rows, columns] => Some(Type::Matrix { scalar, columns, rows }),
        _ => None,
    }
}

fn ty(node: &Node) -> Parsed<Type> {
    match node.split() {
        ("array", [element, length]) => Ok(Type::array(ty(element)?, length.number()?)),
        ("struct", fields) => Ok(Type::Struct(fields.iter().map(ty).collect::<Parsed<_>>()?)),
        _ => named(node, "a type", numeric_type),
    }
}

fn value(scalar: Scalar, node: &Node) -> Parsed<u64> {
    named(node, &format!("a value of type {scalar}"), |word| scalar.parse_value(word))
}

fn leaves(ty: &Type, list: &Node) -> Parsed<Leaves> {
    let nodes = list.split().1;
    if nodes.len() != ty.leaf_count() {
        return list.error(format!("{ty} takes {} values, not {}", ty.leaf_count(), nodes.len()));
    }
    // The count above does not bound an array of empty structs.
    if ty.any(&mut |part| matches!(part, Type::Array(element, _) if element.leaf_count() == 0)) {
        return list.error("an array's elements are empty");
    }
    ty.leaves().into_iter().zip(nodes).map(|(scalar, node)| value(scalar, node)).collect()
}

fn data(ty: &Type, rest: &[Node]) -> Parsed<Option<Leaves>> {
    match rest {
        [] => Ok(None),
        [list] if list.split().0 == "data" => leaves(ty, list).map(Some),
        [.., other] => other.expected("one (data ...)"),
    }
}

fn function(program: &Program, parts: &[Node], body: &Node) -> Parsed<Function> {
    let mut function = Function { locals: Vec::new(), result: None, body: Body::Tree(Vec::new()) };
    for part in parts {
        let (role, name, declared, rest) = match part.split() {
            ("result", [declared]) => {
                function.result = Some(ty(declared)?);
                continue;
            }
            (role, [name, declared, rest @ ..]) => (role, name, ty(declared)?, rest),
            _ => return part.expected("a result or a local"),
        };
        in_order(name, 'v', function.locals.len())?;
        let role = match (role, rest) {
            ("parameter", []) => Role::Parameter,
            ("pointer", []) => Role::Pointer(Space::Function),
            ("variable", _) => Role::Variable(data(&declared, rest)?),
            ("value", []) => Role::Value,
            _ => return part.expected("parameter, pointer, variable or value"),
        };
        function.add_local(declared, role);
    }
    let scope = Scope { program, function: &function };
    let block = |(index, block): (usize, &Node)| scope.block(&format!("b{index}"), block);
    let body = match body.split() {
        ("graph", blocks) => Body::Graph(blocks.iter().enumerate().map(block).collect::<Parsed<_>>()?),
        _ => Body::Tree(scope.block("tree", body)?),
    };
    Ok(Function { body, ..function })
}

struct Scope<'a> {
    program: &'a Program,
    function: &'a Function,
}

impl Scope<'_> {
    fn block(&self, head: &str, node: &Node) -> Parsed<Vec<Stmt>> {
        if node.split().0 == head { self.stmts(node.split().1) } else { node.expected(&format!("({head} ...)")) }
    }

    fn stmts(&self, nodes: &[Node]) -> Parsed<Vec<Stmt>> {
        nodes.iter().map(|node| self.stmt(node)).collect()
    }

    fn stmt(&self, node: &Node) -> Parsed<Stmt> {
        let result =
            |node: &Node| if node.word == "_" { Ok(None) } else { node.id('v').map(|index| Some(LocalId(index))) };
        Ok(match node.split() {
            ("let", [name, expr]) => Stmt::Let(LocalId(name.id('v')?), self.expr(expr)?),
            ("store", [target, value]) => Stmt::Store { target: self.expr(target)?, value: self.expr(value)? },
            ("call", [to, callee, args @ ..]) => {
                Stmt::Call { function: FunctionId(callee.id('f')?), args: self.exprs(args)?, result: result(to)? }
            }
            (head @ ("atomic" | "subgroup-atomic"), [to, op, target, value]) => Stmt::Atomic {
                op: named(op, "an operation", Op::named)?,
                target: self.expr(target)?,
                value: self.expr(value)?,
                result: result(to)?,
                via_subgroup: head != "atomic",
            },
            ("barrier", rest @ ([] | [Node { word: "storage", .. }])) => Stmt::Barrier { storage: !rest.is_empty() },
            ("if", [condition, then, otherwise]) => Stmt::If {
                condition: self.expr(condition)?,
                then: self.block("then", then)?,
                otherwise: self.block("else", otherwise)?,
            },
            ("switch", [selector, cases @ ..]) => {
                let selector = self.expr(selector)?;
                Stmt::Switch {
                    cases: cases.iter().map(|case| self.case(&selector, case)).collect::<Parsed<_>>()?,
                    selector,
                }
            }
            ("loop", [body, continuing, rest @ ..]) => {
                let break_if = match rest {
                    [] => None,
                    [last] if let ("break-if", [condition]) = last.split() => Some(self.expr(condition)?),
                    [.., other] => return other.expected("one (break-if ...)"),
                };
                Stmt::Loop {
                    body: self.block("body", body)?,
                    continuing: self.block("continuing", continuing)?,
                    break_if,
                }
            }
            ("break", []) => Stmt::Break,
            ("continue", []) => Stmt::Continue,
            ("return", value @ ([] | [_])) => Stmt::Return(self.exprs(value)?.pop()),
            ("jump", [target]) => Stmt::goto(BlockId(target.id('b')?)),
            ("jump", [selector, cases @ .., default]) => {
                let selector = self.expr(selector)?;
                let case = |case: &Node| match &case.items[..] {
                    [bits, target] => Ok((label(&selector, bits)?, BlockId(target.id('b')?))),
                    _ => case.expected("a label and a block"),
                };
                Stmt::Jump {
                    cases: cases.iter().map(case).collect::<Parsed<_>>()?,
                    selector: Some(selector),
                    default: BlockId(default.id('b')?),
                }
            }
            ("unreachable", []) => Stmt::Unreachable,
            _ => return node.expected("a statement"),
        })
    }

    fn case(&self, selector: &Expr, node: &Node) -> Parsed<Case> {
        let ("case", [labels, body @ ..]) = node.split() else { return node.expected("(case (LABEL...) ...)") };
        let mut case = Case { body: self.stmts(body)?, ..Case::default() };
        for item in &labels.items {
            match item.word {
                "default" => case.is_default = true,
                "fall-through" => case.falls_through = true,
                _ => case.labels.push(label(selector, item)?),
            }
        }
        Ok(case)
    }

    fn exprs(&self, nodes: &[Node]) -> Parsed<Vec<Expr>> {
        nodes.iter().map(|node| self.expr(node)).collect()
    }

    fn name(&self, node: &Node) -> Option<Expr> {
        let Scope { program, function } = self;
        let below = |prefix, count: usize| node.numbered(prefix).filter(|&index| index < count);
        let local = below('v', function.locals.len()).map(|index| function.local(LocalId(index)));
        let global = below('g', program.globals.len()).map(|index| program.global(GlobalId(index)));
        let spec = below('s', program.specs.len())
            .map(|index| Expr::leaf(program.specs[index].scalar.into(), Kind::Spec(SpecId(index))));
        local.or(global).or(spec).or(Builtin::named(node.word).map(Expr::builtin))
    }

    fn expr(&self, node: &Node) -> Parsed<Expr> {
        let Some(head) = node.items.first() else {
            return self.name(node).map_or_else(|| node.expected("a declared name"), Ok);
        };
        let typed =
            |declared: &Node, kind: Kind, args: &[Node]| Ok(Expr { ty: ty(declared)?, kind, args: self.exprs(args)? });
        let (kind, args) = match node.split() {
            ("undefined", [declared]) => return typed(declared, Kind::Undefined, &[]),
            ("construct", [declared, args @ ..]) => return typed(declared, Kind::Construct, args),
            ("convert", [declared, args @ ..]) => return typed(declared, Kind::Op(Op::Convert), args),
            ("bitcast", [declared, args @ ..]) => return typed(declared, Kind::Op(Op::Bitcast), args),
            ("array-length", [global]) => (Kind::Length(GlobalId(global.id('g')?)), &[][..]),
            ("member", [member, args @ ..]) => (Kind::Member(member.number()?), args),
            ("index", args) => (Kind::Index, args),
            ("insert", [member, args @ ..]) => (Kind::Insert(member.number()?), args),
            ("swizzle", [picks, args @ ..]) => {
                (Kind::Swizzle(picks.items.iter().map(Node::number).collect::<Parsed<_>>()?), args)
            }
            ("subgroup", [op, args @ ..]) => (Kind::Subgroup(named(op, "a subgroup operation", subgroup)?), args),
            (word, args) if let Some(op) = Op::named(word) => (Kind::Op(op), args),
            _ => {
                let ty =
                    if head.items.is_empty() { named(head, "an operation or a type", numeric_type) } else { ty(head) }?;
                return leaves(&ty, node).map(|leaves| Expr::leaf(ty, Kind::Literal(leaves)));
            }
        };
        let args = self.exprs(args)?;
        let types: Vec<String> = args.iter().map(|arg| arg.ty.to_string()).collect();
        Expr::try_new(kind, args)
            .map_or_else(|| node.error(format!("`{}` does not take ({})", head.word, types.join(", "))), Ok)
    }
}

fn label(selector: &Expr, node: &Node) -> Parsed<u64> {
    value(selector.ty.scalar().unwrap_or(Scalar::U32), node)
}

fn subgroup(word: &str) -> Option<Subgroup> {
    match word {
        "first" => Some(Subgroup::First),
        "all-equal" => Some(Subgroup::AllEqual),
        "elect" => Some(Subgroup::Elect),
        _ => Op::named(word).map(Subgroup::Reduce),
    }
}

//! Taking one feature out of a program, and as little else as possible.

use super::{Judged, as_data, bypass, change, inline, repaired, replace, retype};
use diverge_array::{Construct, Feature, Features, Kind, Mode, Operand, Program, Stmt, Strategy, Var};
use diverge_kernel::Scalar::{F32, F64, I32, I64, U32, U64};

/// The program with a feature taken out as far as it can be. Where another spelling means the same, such as
/// evaluated for recorded or opaque for literal, it takes the feature's place.
pub fn without(judged: &Judged, feature: Feature) -> Option<Judged> {
    let mut program = judged.program.clone();
    let respelled = match feature {
        Feature::Construct(construct) => respell(&mut program, construct),
        Feature::Op(_) => false,
    };
    if respelled {
        return Judged::new(program);
    }
    // From the end, so that the places still to come stay where they are.
    for (place, _) in
        Features::of_statements(&program).into_iter().enumerate().rev().filter(|(_, used)| used.has(feature))
    {
        let stmt = program.statements()[place];
        let passes_through =
            |result: &Var| stmt.args.iter().any(|arg| arg.var().is_some_and(|var| var.scalar == result.scalar));
        let keeps_width = matches!(stmt.kind, Kind::Map(_) | Kind::Copy | Kind::Detach) || stmt.kind.is_control_flow();
        let data =
            as_data(stmt, &judged.expected).filter(|_| !(keeps_width && stmt.results.iter().all(passes_through)));
        match (feature, stmt.mask_position(), data) {
            (Feature::Construct(Construct::Freeze), ..) => inline(&mut program, place, 0),
            (Feature::Construct(Construct::Mask), Some(mask), _) => {
                change(&mut program, place, |stmt| stmt.args[mask] = Operand::UNMASKED);
            }
            (.., Some(data)) => replace(&mut program, place, |_| (data, Vec::new())),
            _ => bypass(&mut program, place),
        }
    }
    Some(repaired(program, Features::all().without([feature].into_iter().collect())))
}

/// Returns whether this construct has another spelling.
fn respell(program: &mut Program, construct: Construct) -> bool {
    let mut change_mode = |from, to| {
        program.walk_mut(|stmt| {
            stmt.kind = if stmt.kind.mode() == Some(from) { stmt.kind.with_mode(to) } else { stmt.kind }
        });
    };
    match construct {
        Construct::Recorded => change_mode(Mode::Recorded, Mode::Evaluated),
        Construct::Compressed => change_mode(Mode::Compressed, Mode::Evaluated),
        Construct::Evaluated => {
            change_mode(Mode::Evaluated, Mode::Recorded);
            change_mode(Mode::Compressed, Mode::Recorded);
        }
        Construct::Signed => [(I32, U32), (I64, U64)].into_iter().for_each(|(from, to)| retype(program, from, to)),
        Construct::Int64 => [(U64, U32), (I64, I32)].into_iter().for_each(|(from, to)| retype(program, from, to)),
        Construct::Float32 => retype(program, F32, F64),
        Construct::Float64 => retype(program, F64, F32),
        Construct::Literal => make_literals_opaque(program),
        Construct::ScatterStrategy => program.walk_mut(|stmt| {
            if let Kind::ScatterReduce(_, strategy) = &mut stmt.kind {
                *strategy = Strategy::Auto;
            }
        }),
        _ => return false,
    }
    true
}

/// Moves every literal into memory at the top of the program. A frozen function gets its own as arguments.
fn make_literals_opaque(program: &mut Program) {
    let (mut next_id, mut inputs) = (program.variable_count(), Vec::new());
    let mut fresh = |scalar| Var { id: (next_id, next_id += 1).0, scalar };
    for top in &mut program.body {
        let (is_frozen, mut is_top, mut passed) = (matches!(top.kind, Kind::Freeze(_)), true, Vec::new());
        top.walk_mut(&mut |stmt| {
            let outside = if std::mem::take(&mut is_top) { stmt.args.len() } else { 0 };
            let mut opaque = |constant: Operand, width: u32, is_inside: bool| {
                let input = fresh(constant.scalar());
                inputs.push(Stmt::new(Some(input), Kind::Data, vec![constant; width as usize]));
                let inner = if is_frozen && is_inside { fresh(input.scalar) } else { input };
                passed.extend((inner != input).then_some((input, inner)));
                Operand::Var(inner)
            };
            match stmt.kind {
                Kind::Data => {}
                Kind::Full(width) if !is_frozen => {
                    (stmt.kind, stmt.args) = (Kind::Data, vec![stmt.args[0]; width as usize])
                }
                Kind::Full(width) => (stmt.kind, stmt.args) = (Kind::Copy, vec![opaque(stmt.args[0], width, true)]),
                _ => {
                    let mask = stmt.mask_position();
                    for (position, operand) in stmt.operands_mut().enumerate() {
                        if operand.var().is_none() && !(Some(position) == mask && *operand == Operand::UNMASKED) {
                            *operand = opaque(*operand, 1, position >= outside);
                        }
                    }
                }
            }
        });
        if !passed.is_empty() {
            let extra: Vec<Operand> = passed.iter().map(|&(input, _)| input.into()).collect();
            top.args = top.args.chunks(top.params.len()).flat_map(|call| [call, &extra].concat()).collect();
            top.params.extend(passed.iter().map(|&(_, param)| param));
        }
    }
    program.body.splice(..0, inputs);
}

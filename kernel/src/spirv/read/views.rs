//! Buffers that are seen as words: texel buffers, and one binding that several variables give different types.

use super::function::Lifter;
use super::operations::checked;
use super::{Extent, Id, NO_MEMBER, Read, Reader, unsupported};
use crate::ir::{Class, Expr, GlobalId, Kind, Scalar, Space, Stmt, Type};
use crate::layout::BufferLayout;
use crate::limits;
use crate::ops::Op;
use crate::spirv::words::{self, Inst};
use rspirv::spirv::{Decoration, Dim, ImageFormat, Op as Spv};

/// Whether a module declares an image, which for a compute shader that the reader takes is a texel buffer.
pub fn has_texel_buffers(module: &[u8]) -> bool {
    let declares =
        |words: Vec<u32>| words::split(&words).is_ok_and(|all| all.iter().any(|inst| inst.op == Spv::TypeImage));
    words::to_words(module).is_ok_and(declares)
}

/// A scalar of a view, and the words that hold it.
type Leaf = (Scalar, Vec<Expr>);

fn bytes(scalar: Scalar) -> u32 {
    scalar.bits() / 8
}

fn packed_size(ty: &Type) -> u32 {
    match ty {
        Type::Array(element, length) => packed_size(element).saturating_mul(*length),
        _ => ty.leaves().into_iter().map(bytes).sum(),
    }
}

impl<'a> Reader<'a> {
    pub(super) fn image_type(&self, inst: Inst) -> Read<Id<'a>> {
        use ImageFormat::*;
        let has_one_word = matches!(ImageFormat::from_u32(inst.word(7)?), Some(Unknown | R32f | R32i | R32ui));
        match self.any_type(inst.word(1)?)? {
            &Type::Scalar(scalar) if scalar.bits() == 32 && has_one_word && inst.word(2)? == Dim::DimBuffer as u32 => {
                Ok(Id::ImageType(scalar))
            }
            _ => unsupported("images other than texel buffers of 32-bit scalars"),
        }
    }

    /// Declares a buffer that is an array of `word`.
    pub(super) fn words(
        &mut self,
        (set, binding): (u32, u32),
        space: Space,
        word: Scalar,
        size: Extent,
    ) -> Read<GlobalId> {
        let count = match size {
            Extent::Bytes(size) => size / bytes(word) as usize,
            Extent::Elements(count) => count as usize,
        };
        if count > limits::SHARED_LEAVES {
            return unsupported("buffers of more than 4 million scalars");
        }
        let leaves: Vec<_> = (0..count.max(1) as u32).map(|index| (index * bytes(word), word)).collect();
        let global = self.program.add_global(space, Type::array(word.into(), leaves.len() as u32), None);
        let (size, is_uniform) = (leaves.len() * bytes(word) as usize, space == Space::Uniform);
        self.buffers.push(BufferLayout { global, set, binding, is_uniform, size, leaves });
        Ok(global)
    }

    /// The types of the variables at a binding, if they are not all one.
    pub(super) fn views_of(&self, slot: (u32, u32)) -> Option<Vec<u32>> {
        let is_here = |id: u32| self.binding(id).is_ok_and(|other| other == slot);
        let pointee = |inst: &Inst| self.pointer_type(inst.word(0).ok()?).ok().map(|(_, pointee)| pointee);
        let here = self.variables.iter().filter(|inst| inst.word(1).is_ok_and(is_here));
        Some(here.filter_map(pointee).collect::<Vec<_>>()).filter(|types| types.iter().any(|&ty| ty != types[0]))
    }

    pub(super) fn binding(&self, id: u32) -> Read<(u32, u32)> {
        let [set, binding] =
            [Decoration::DescriptorSet, Decoration::Binding].map(|kind| self.decoration(id, NO_MEMBER, kind));
        set.zip(binding).map_or_else(|| super::invalid("a buffer has no descriptor set or no binding"), Ok)
    }

    /// The words behind one of several views, given that view's layout. They are as narrow as any view's scalars.
    pub(super) fn viewed(&mut self, views: &[u32], space: Space, layout: &BufferLayout) -> Read<GlobalId> {
        let is_packed = layout.leaves.iter().try_fold(0, |end, &(at, scalar)| (at == end).then(|| at + bytes(scalar)));
        let mut bits = 32;
        for &view in views {
            self.any_type(view)?.any(&mut |part| {
                bits = bits.min(part.scalar().map_or(32, Scalar::bits));
                false
            });
        }
        let word = Scalar::new(Class::Unsigned, bits).filter(|_| is_packed.is_some() && bits >= 16);
        let Some(word) = word else { return unsupported("views of one binding that have padding or bytes") };
        let slot = (layout.set, layout.binding);
        if let Some(known) = self.known_buffer(slot) {
            return Ok(known);
        }
        let size =
            if let Extent::Bytes(size) = (self.extent)(slot.0, slot.1) { size.max(layout.size) } else { layout.size };
        let global = self.words(slot, space, word, Extent::Bytes(size))?;
        self.viewed.push(global);
        Ok(global)
    }
}

impl Lifter<'_, '_> {
    /// The words that hold each leaf of a place, if it lies in a view.
    pub fn words_of(&mut self, place: &Expr) -> Read<Option<Vec<Leaf>>> {
        let Kind::Global(global) = place.root().kind else { return Ok(None) };
        if !self.reader.viewed.contains(&global) {
            return Ok(None);
        }
        self.reader.spend(&place.ty)?;
        let buffer = self.reader.program.global(global);
        let word = buffer.ty.member(0).map_or(4, |word| packed_size(&word));
        let (mut start, mut step) = (Expr::u32(0), place);
        while let Some(base) = step.args.first() {
            let term = match step.kind {
                Kind::Member(member) => {
                    Expr::u32(base.ty.members().take(member as usize).map(|ty| packed_size(&ty)).sum::<u32>() / word)
                }
                _ => Expr::op(
                    Op::Mul,
                    [step.args[1].clone().cast(Op::Convert, Type::U32), Expr::u32(packed_size(&step.ty) / word)],
                ),
            };
            (start, step) = (Expr::op(Op::Add, [start, term]), base);
        }
        let mut words = (0..).map(|next| buffer.clone().index(Expr::op(Op::Add, [start.clone(), Expr::u32(next)])));
        Ok(Some(
            place
                .ty
                .leaves()
                .into_iter()
                .map(|leaf| (leaf, words.by_ref().take((bytes(leaf) / word) as usize).collect()))
                .collect(),
        ))
    }

    pub fn load(&mut self, place: Expr) -> Read<Expr> {
        let Some(leaves) = self.words_of(&place)? else { return Ok(place) };
        let join = |(leaf, mut words): Leaf| {
            let word = words[0].ty.scalar().unwrap_or(Scalar::U32);
            let ty = Type::numeric(word, words.len() as u32);
            let whole =
                if words.len() == 1 { words.remove(0) } else { Expr { ty, kind: Kind::Construct, args: words } };
            whole.cast(Op::Bitcast, leaf.into())
        };
        Ok(Expr::from_leaves(&place.ty, &mut leaves.into_iter().map(join)))
    }

    pub fn push_store(&mut self, target: Expr, value: Expr) -> Read<()> {
        let Some(leaves) = self.words_of(&target)? else {
            self.stmts.push(Stmt::Store { target, value });
            return Ok(());
        };
        for ((_, words), leaf) in leaves.into_iter().zip(value.into_leaves()) {
            let word = words[0].ty.scalar().unwrap_or(Scalar::U32);
            let parts = leaf.cast(Op::Bitcast, Type::numeric(word, words.len() as u32)).into_leaves();
            self.stmts.extend(words.into_iter().zip(parts).map(|(target, value)| Stmt::Store { target, value }));
        }
        Ok(())
    }

    /// Reads an instruction on a texel buffer, which is held as a pointer to its array.
    pub fn image_instruction(&mut self, inst: Inst) -> Read<()> {
        let first = if inst.op == Spv::ImageWrite { 0 } else { 2 };
        let (buffer, space) = self.pointer(inst.word(first)?)?;
        if inst.op == Spv::ImageQuerySize {
            let size = Expr::u32(buffer.ty.member_count()).cast(Op::Bitcast, self.reader.value_type(inst.word(0)?)?);
            return self.define_value(inst, checked(inst, size)?);
        }
        let texel = Expr::try_new(Kind::Index, vec![buffer, self.value(inst.word(first + 1)?)?]);
        let texel = texel.ok_or_else(|| inst.invalid("has a coordinate of the wrong type"))?;
        match inst.op {
            Spv::ImageTexelPointer => self.define_pointer(inst, texel, space),
            Spv::ImageWrite => {
                let red = self.value(inst.word(2)?)?.into_leaves().into_iter().next();
                let value = red.ok_or_else(|| inst.invalid("has no texel"))?.cast(Op::Bitcast, texel.ty.clone());
                self.push_store(texel, checked(inst, value)?)
            }
            _ => {
                let ty = self.reader.value_type(inst.word(0)?)?;
                let (scalar, _) = ty.as_numeric().ok_or_else(|| inst.invalid("has the wrong result type"))?;
                let red = checked(inst, texel.cast(Op::Bitcast, scalar.into()))?;
                let others = [0.0, 0.0, 1.0].map(|number| Expr::number(&red.ty, number));
                self.define_value(inst, Expr::from_leaves(&ty, &mut [red].into_iter().chain(others)))
            }
        }
    }
}

//! The module's table of types.

use super::bitstream::Record;
use crate::types::Type;
use crate::{Result, invalid, unsupported};
use diverge_kernel::Scalar;
use diverge_kernel::limits::DEPTH;
use std::rc::Rc;

const COUNT: u64 = 1;
const VOID: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const INTEGER: u64 = 7;
const POINTER: u64 = 8;
const HALF: u64 = 10;
const ARRAY: u64 = 11;
const VECTOR: u64 = 12;
const LITERAL_STRUCT: u64 = 18;
const STRUCT_NAME: u64 = 19;
const NAMED_STRUCT: u64 = 20;
const FUNCTION: u64 = 21;

pub fn read<'a>(records: impl Iterator<Item = &'a Record>) -> Result<Vec<Type>> {
    let (mut types, mut name) = (Vec::<Type>::new(), String::new());
    for record in records.filter(|record| record.code != COUNT) {
        let earlier = |id: u64| types.get(id as usize).cloned().ok_or_else(|| invalid("a type is not defined"));
        let list = || record.rest(1).iter().map(|&id| earlier(id)).collect::<Result<Vec<_>>>();
        let number = || record.field(0).map(|number| u32::try_from(number).unwrap_or(u32::MAX));
        let ty = match record.code {
            STRUCT_NAME => {
                name = record.text(0);
                continue;
            }
            VOID => Type::Void,
            HALF => Type::Float(Scalar::F16),
            FLOAT => Type::Float(Scalar::F32),
            DOUBLE => Type::Float(Scalar::F64),
            INTEGER => Type::Int(number()?),
            // A pointer may name a struct that comes later.
            POINTER => earlier(record.field(0)?).unwrap_or(Type::Other).pointer(),
            ARRAY => Type::Array(Rc::new(earlier(record.field(1)?)?), number()?),
            VECTOR => Type::Vector(Rc::new(earlier(record.field(1)?)?), number()?),
            NAMED_STRUCT if std::mem::take(&mut name) == "dx.types.Handle" => Type::Handle,
            NAMED_STRUCT | LITERAL_STRUCT => Type::structure(list()?, record.field(0)? != 0),
            FUNCTION => Type::Function(list()?.into()),
            _ => Type::Other,
        };
        if ty.depth() > DEPTH {
            return Err(unsupported(format!("types nested more than {DEPTH} deep")));
        }
        types.push(ty);
    }
    Ok(types)
}

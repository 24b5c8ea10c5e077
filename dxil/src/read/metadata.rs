//! The metadata that names the entry point, its workgroup's size and its resources.

use super::bitstream::{Block, Record};
use super::{METADATA_BLOCK, Module};
use crate::shader::{Class, Register, Resource, Shape};
use crate::{Error, Result, invalid, unsupported};
use diverge_kernel::limits::WORKGROUP_SIZE;

const VALUE: u64 = 2;
const NODE: u64 = 3;
const NAME: u64 = 4;
const DISTINCT_NODE: u64 = 5;
const KIND: u64 = 6;
const NAMED_NODE: u64 = 10;

const THREAD_COUNT_TAG: u64 = 4;
const STRIDE_TAG: u64 = 1;

const TYPED_BUFFER: u64 = 10;
const RAW_BUFFER: u64 = 11;
const STRUCTURED_BUFFER: u64 = 12;

struct Metadata<'a> {
    /// An operand of a node is a position here counted from 1, or 0 for none.
    items: Vec<&'a Record>,
    module: &'a Module,
}

fn malformed() -> Error {
    invalid("the entry point's metadata is malformed")
}

/// Fills in the shader's size and resources, and gives its entry point.
pub fn read(root: &Block, module: &mut Module) -> Result<Register> {
    let (mut metadata, mut name, mut entry) = (Metadata { items: Vec::new(), module }, String::new(), None);
    for record in root.records_in(METADATA_BLOCK) {
        match record.code {
            NAME => name = record.text(0),
            NAMED_NODE if name == "dx.entryPoints" => entry = Some(record.field(0)?.wrapping_add(1)),
            NAMED_NODE | KIND => {}
            _ => metadata.items.push(record),
        }
    }
    let &[function, _, _, resources, properties] = metadata.node(entry.ok_or_else(malformed)?)? else {
        return Err(malformed());
    };
    let (function, resources) = (metadata.value(function)?, metadata.resources(resources)?);
    module.shader.group_size = metadata.group_size(properties)?;
    module.shader.resources = resources;
    Ok(function)
}

impl Metadata<'_> {
    fn item(&self, operand: u64, codes: &[u64]) -> Result<&Record> {
        let item = self.items.get((operand as usize).wrapping_sub(1)).copied();
        item.filter(|record| codes.contains(&record.code)).ok_or_else(malformed)
    }

    fn node(&self, operand: u64) -> Result<&[u64]> {
        if operand == 0 { Ok(&[]) } else { Ok(&self.item(operand, &[NODE, DISTINCT_NODE])?.fields) }
    }

    fn value(&self, operand: u64) -> Result<Register> {
        Ok(self.item(operand, &[VALUE])?.field(1)? as usize)
    }

    fn number(&self, operand: u64) -> Result<u64> {
        self.module.number(self.value(operand)?)
    }

    /// The operand that follows a tag in a list of tags and operands.
    fn tagged(&self, list: u64, tag: u64) -> Result<u64> {
        let mut pairs = self.node(list)?.as_chunks::<2>().0.iter();
        pairs.find(|pair| self.number(pair[0]) == Ok(tag)).map(|pair| pair[1]).ok_or_else(malformed)
    }

    fn group_size(&self, properties: u64) -> Result<[u32; 3]> {
        let &[x, y, z] = self.node(self.tagged(properties, THREAD_COUNT_TAG)?)? else { return Err(malformed()) };
        let size = [self.number(x)?, self.number(y)?, self.number(z)?];
        if !(1..=WORKGROUP_SIZE).contains(&size.into_iter().fold(1, u64::saturating_mul)) {
            return Err(invalid("a workgroup has no threads, or more than 1,024 (SM.MAXTHEADGROUP)"));
        }
        Ok(size.map(|count| count as u32))
    }

    fn resources(&self, lists: u64) -> Result<Vec<Resource>> {
        let mut resources = Vec::new();
        for (&list, class) in
            self.node(lists)?.iter().zip([Class::ShaderResource, Class::UnorderedAccess, Class::Constants])
        {
            for &resource in self.node(list)? {
                resources.push(self.resource(class, self.node(resource)?)?);
            }
        }
        Ok(resources)
    }

    fn resource(&self, class: Class, fields: &[u64]) -> Result<Resource> {
        let &[id, _, _, space, first, count, kind, .., tags] = fields else { return Err(malformed()) };
        let shape = match self.number(kind)? {
            // A constant buffer has its size in that field.
            _ if class == Class::Constants => Shape::Raw,
            TYPED_BUFFER => Shape::Typed,
            RAW_BUFFER => Shape::Raw,
            STRUCTURED_BUFFER => Shape::Structured { stride: self.number(self.tagged(tags, STRIDE_TAG)?)? as u32 },
            _ => return Err(unsupported("resources other than buffers")),
        };
        let word = |operand| self.number(operand).map(|number| number as u32);
        Ok(Resource {
            class,
            id: self.number(id)?,
            space: word(space)?,
            first: word(first)?,
            count: word(count)?,
            shape,
        })
    }
}

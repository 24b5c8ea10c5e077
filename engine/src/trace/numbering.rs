//! Value numbering.

use super::{Id, Kind, Node, Scope, Value};
use crate::width::Width;
use diverge_kernel::{Op, Scalar};
use rustc_hash::FxHashMap;
use std::rc::{Rc, Weak};

#[derive(PartialEq, Eq, Hash)]
enum Computation {
    Literal(u64),
    Lane,
    Op(Option<Op>),
    Broadcast,
    Gather(Id),
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    computation: Computation,
    scalar: Scalar,
    width: Width,
    scope: Scope,
    args: [Option<Id>; 3],
}

/// The live nodes by what they compute. It keeps none of them alive.
#[derive(Default)]
pub(super) struct Numbering {
    nodes: FxHashMap<Key, Weak<Node>>,
    purge_at: usize,
}

impl Numbering {
    pub fn share(&mut self, node: Node, ignores_operation: bool) -> Value {
        let Some(key) = key(&node, ignores_operation) else { return Rc::new(node) };
        if self.nodes.len() >= self.purge_at {
            self.nodes.retain(|_, node| node.strong_count() > 0);
            self.purge_at = (2 * self.nodes.len()).max(1024);
            self.nodes.shrink_to(self.purge_at);
        }
        let known = self.nodes.entry(key).or_default();
        known.upgrade().unwrap_or_else(|| {
            let node = Rc::new(node);
            *known = Rc::downgrade(&node);
            node
        })
    }
}

fn key(node: &Node, ignores_operation: bool) -> Option<Key> {
    let mut args = std::array::from_fn(|position| node.args().get(position).map(|arg| arg.id));
    let computation = match &*node.kind() {
        Kind::Literal(bits) => Computation::Literal(*bits),
        Kind::Lane => Computation::Lane,
        Kind::Broadcast => Computation::Broadcast,
        Kind::Gather(source) => Computation::Gather(source.id),
        Kind::Op(op) => {
            if matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ne) {
                args[..2].sort_unstable();
            }
            Computation::Op((!ignores_operation).then_some(*op))
        }
        _ => return None,
    };
    Some(Key { computation, scalar: node.scalar, width: node.width, scope: node.scope, args })
}

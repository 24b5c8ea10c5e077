//! Writes the text of one PTX kernel, whose parameters are a row of 64-bit words.

use diverge_cuda::PARAMETER_WORDS;
use diverge_kernel::{Class, Op, Scalar};
use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::fmt::{self, Display, Write};

pub(super) const ENTRY: &CStr = c"kernel_main";
/// From here on a warp's threads may part, and `shfl.sync` waits for them.
pub(super) const OLDEST_CAPABILITY: u32 = 70;
pub(super) const WARP: u32 = 32;

/// Registers have a size and no type. Bytes live in those of 32 bits.
const BANKS: [(&str, &str); 3] = [("pred", "%p"), ("b32", "%r"), ("b64", "%d")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register {
    bank: usize,
    number: u32,
}

impl Register {
    /// Its type in an instruction that only moves bits.
    pub fn bits(self) -> &'static str {
        BANKS[self.bank].0
    }

    pub fn is_wide(self) -> bool {
        self.bank == 2
    }
}

impl Display for Register {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", BANKS[self.bank].1, self.number)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Label(u32);

impl Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "L{}", self.0)
    }
}

/// A number's type in memory. A bool is a byte there.
pub(super) fn stored(scalar: Scalar) -> String {
    let letter = match scalar.class() {
        Class::Signed => 's',
        Class::Float => 'f',
        _ => 'u',
    };
    format!("{letter}{}", scalar.bits().max(8))
}

/// A number's type in a register.
pub(super) fn typed(scalar: Scalar) -> String {
    stored(if scalar == Scalar::U8 { Scalar::U32 } else { scalar })
}

/// Adds one instruction, given as for `format!`.
macro_rules! ptx {
    ($assembler:expr, $($text:tt)+) => { $assembler.instruction(format_args!($($text)+)) };
}
pub(super) use ptx;

pub(super) struct Assembler {
    words: usize,
    /// What the module declares before the kernel.
    pub declarations: RefCell<String>,
    body: RefCell<String>,
    registers: [Cell<u32>; BANKS.len()],
    labels: Cell<u32>,
}

impl Assembler {
    /// A kernel of this many words. If they are more than parameters can hold, it takes their address in memory.
    pub fn new(words: usize) -> Assembler {
        let (declarations, body, registers, labels) = Default::default();
        Assembler { words, declarations, body, registers, labels }
    }

    pub fn instruction(&self, text: fmt::Arguments) {
        _ = writeln!(self.body.borrow_mut(), "  {text};");
    }

    pub fn register(&self, scalar: Scalar) -> Register {
        let bank = usize::from(scalar != Scalar::Bool) + usize::from(scalar.bits() == 64);
        Register { bank, number: self.registers[bank].replace(self.registers[bank].get() + 1) }
    }

    /// An instruction with a result of type `scalar`.
    pub fn compute(&self, scalar: Scalar, opcode: impl Display, operands: &[&dyn Display]) -> Register {
        let result = self.register(scalar);
        let operands = fmt::from_fn(|f| operands.iter().try_for_each(|operand| write!(f, ", {operand}")));
        ptx!(self, "{opcode} {result}{operands}");
        result
    }

    pub fn constant(&self, scalar: Scalar, bits: u64) -> Register {
        let result = self.register(scalar);
        ptx!(self, "mov.{} {result}, {:#x}", result.bits(), bits & scalar.mask());
        result
    }

    pub fn assign(&self, to: Register, from: Register) {
        ptx!(self, "mov.{} {to}, {from}", to.bits());
    }

    pub fn word(&self, position: usize) -> Register {
        let offset = 8 * position;
        if self.words <= PARAMETER_WORDS {
            return self.compute(Scalar::U64, "ld.param.u64", &[&format_args!("[words+{offset}]")]);
        }
        let table = self.compute(Scalar::U64, "ld.param.u64", &[&"[words]"]);
        self.compute(Scalar::U64, "ld.global.u64", &[&format_args!("[{table}+{offset}]")])
    }

    pub fn short_word(&self, position: usize) -> Register {
        self.convert(self.word(position), Scalar::U64, Scalar::U32)
    }

    pub fn special(&self, name: &str) -> Register {
        self.compute(Scalar::U32, "mov.u32", &[&name])
    }

    /// The number of this thread in the grid.
    pub fn thread(&self) -> Register {
        let [block, size, thread] = ["%ctaid.x", "%ntid.x", "%tid.x"].map(|name| self.special(name));
        self.compute(Scalar::U32, "mad.lo.u32", &[&block, &size, &thread])
    }

    /// The address of an element, for an index that is a `u64`.
    pub fn element(&self, scalar: Scalar, start: Register, index: Register) -> Register {
        self.compute(Scalar::U64, "mad.lo.u64", &[&index, &crate::element::size(scalar), &start])
    }

    pub fn load(&self, scalar: Scalar, address: Register) -> Register {
        self.compute(scalar, format_args!("ld.global.{}", stored(scalar)), &[&format_args!("[{address}]")])
    }

    pub fn store(&self, scalar: Scalar, address: Register, value: Register) {
        ptx!(self, "st.global.{} [{address}], {value}", stored(scalar));
    }

    pub fn label(&self) -> Label {
        Label(self.labels.replace(self.labels.get() + 1))
    }

    pub fn place(&self, label: Label) {
        _ = writeln!(self.body.borrow_mut(), "{label}:");
    }

    /// Runs what `write` adds only where `condition` holds.
    pub fn when(&self, condition: Register, write: impl FnOnce()) {
        let after = self.label();
        ptx!(self, "@!{condition} bra {after}");
        write();
        self.place(after);
    }

    /// Another lane's value, by the mode `up` or `bfly`. Every thread of the warp must get here.
    pub fn shuffle(&self, mode: &str, value: Register, distance: u32) -> Register {
        // The clamp is the last lane that may be read, or for `up` the first.
        let clamp = if mode == "up" { 0 } else { WARP - 1 };
        let half = |half: Register| {
            self.compute(Scalar::U32, format_args!("shfl.sync.{mode}.b32"), &[&half, &distance, &clamp, &"0xffffffff"])
        };
        if !value.is_wide() {
            return half(value);
        }
        let [low, high] = [(); 2].map(|()| self.register(Scalar::U32));
        ptx!(self, "mov.b64 {{{low}, {high}}}, {value}");
        let (low, high) = (half(low), half(high));
        self.compute(Scalar::U64, "mov.b64", &[&format_args!("{{{low}, {high}}}")])
    }

    /// Compares a `u32` with a number.
    pub fn test(&self, value: Register, op: Op, number: u32) -> Register {
        self.compute(Scalar::Bool, format_args!("setp.{op}.u32"), &[&value, &number])
    }

    pub fn finish(self) -> String {
        let bytes = 8 * if self.words <= PARAMETER_WORDS { self.words } else { 1 };
        let mut text = format!(".version 6.0\n.target sm_{OLDEST_CAPABILITY}\n.address_size 64\n");
        text += &self.declarations.take();
        _ = writeln!(text, ".visible .entry {}(.param .align 8 .b8 words[{bytes}])\n{{", ENTRY.to_string_lossy());
        for ((ty, name), count) in BANKS.iter().zip(&self.registers) {
            _ = writeln!(text, "  .reg .{ty} {name}<{}>;", count.get().max(1));
        }
        text + &self.body.take() + "  ret;\n}\n"
    }
}

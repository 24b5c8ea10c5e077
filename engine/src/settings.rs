//! What an engine may do, and where its kernels run.

spelled! {
    /// Something that the engine does unless it is turned off.
    Switch:
    /// Computes operations on literals, and drops those that change nothing, while tracing.
    ConstantFolding "constant-folding",
    /// Traces the same operation on the same operands once.
    ValueNumbering "value-numbering",
    /// Skips operations, results of branches and scatters that nothing uses.
    DeadCodeRemoval "dead-code-removal",
    /// Takes unused and unchanging state out of recorded loops.
    LoopTrimming "loop-trimming",
    /// Runs many operations in one kernel. Without it, each runs as soon as it is traced.
    Fusion "fusion",
    KernelCache "kernel-cache",
    /// Takes `0 * x` to be 0 and `x + 0` to be `x`, and lets a multiplication and an addition round once.
    FastMath "fast-math",
    /// Records loops into the kernel. Without it, each iteration is evaluated in turn.
    RecordedLoops "recorded-loops",
    RecordedConditionals "recorded-conditionals",
    RecordedCalls "recorded-calls",
    /// Replays frozen functions. Without it, they are traced at every call.
    Freezing "freezing",
}

spelled! {
    /// How hard LLVM optimizes.
    Level: O0 "O0", O1 "O1", O2 "O2", O3 "O3",
}

/// Where kernels run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Backend {
    /// The interpreter, until a kernel has enough work to repay compiling it with LLVM, if that is built in.
    #[default]
    Auto,
    Interpreter,
    /// Needs the cargo feature `llvm`.
    Llvm(Level),
    /// The first GPU that CUDA lists. Needs the cargo feature `cuda`.
    Cuda,
    /// The interpreter, until a kernel has enough work to repay compiling it for the GPU, or its data is only there.
    AutoCuda,
}

impl Backend {
    /// Whether this build has it. A GPU is looked for only when a kernel needs one.
    pub fn is_available(self) -> bool {
        match self {
            Backend::Auto | Backend::Interpreter => true,
            Backend::Llvm(_) => cfg!(feature = "llvm"),
            Backend::Cuda | Backend::AutoCuda => cfg!(feature = "cuda"),
        }
    }

    pub fn uses_gpu(self) -> bool {
        matches!(self, Backend::Cuda | Backend::AutoCuda)
    }
}

/// The settings of an [`Engine`](crate::Engine). By default every [`Switch`] is on.
///
/// ```
/// use diverge_engine::{Backend, Settings, Switch};
///
/// let settings = Settings::on(Backend::Interpreter).with(Switch::Fusion, false);
/// assert!(settings.has(Switch::ConstantFolding) && !settings.has(Switch::Fusion));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    pub backend: Backend,
    /// The most threads that run one kernel. `None` is one for each core.
    pub threads: Option<std::num::NonZero<usize>>,
    /// Stops endless loops. It bounds the steps of one kernel on one thread, and an evaluated loop's iterations.
    pub fuel: Option<u64>,
    turned_off: u16,
}

impl Settings {
    pub fn on(backend: Backend) -> Settings {
        Settings { backend, ..Settings::default() }
    }

    #[must_use]
    pub fn with(mut self, switch: Switch, is_on: bool) -> Settings {
        self.turned_off = self.turned_off & !(1 << switch as u16) | u16::from(!is_on) << switch as u16;
        self
    }

    pub fn has(self, switch: Switch) -> bool {
        self.turned_off >> switch as u16 & 1 == 0
    }
}

//! NVIDIA's compiler from CUDA C++ to PTX. It is loaded by its path, where cudarc would search for one, so that the
//! library under test is the one that was named.

use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type Status = c_int;
type Texts = *const *const c_char;
/// The two functions that fetch a text: its size with the terminator, and then its bytes.
type Fetch = (unsafe extern "C" fn(Program, *mut usize) -> Status, unsafe extern "C" fn(Program, *mut u8) -> Status);

const SUCCESS: Status = 0;
const INVALID_OPTION: Status = 5;
const COMPILATION: Status = 6;
const INTERNAL_ERROR: Status = 11;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NvrtcError {
    /// It refuses the program, with this log.
    #[error("{0}")]
    Rejected(String),
    /// It reports a defect of its own.
    #[error("{0}")]
    Internal(String),
    /// It cannot be loaded, lacks its built-in library or does not know an option. The program is not to blame.
    #[error("{0}")]
    Unusable(String),
}

pub struct Nvrtc {
    /// Major and minor.
    pub version: (u32, u32),
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    ptx: Fetch,
    log: Fetch,
    _library: Library,
}

impl Nvrtc {
    /// Loads `libnvrtc.so`, whose built-in library must be beside it or on the search path.
    pub fn load(path: &Path) -> Result<Nvrtc, NvrtcError> {
        // SAFETY: the types are those of `nvrtc.h`, and the library lives as long as its functions.
        let load = || unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor) = (0, 0);
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status>(b"nvrtcVersion")?(
                &mut major, &mut minor,
            );
            Ok(Nvrtc {
                version: (major as u32, minor as u32),
                create: *library.get(b"nvrtcCreateProgram")?,
                compile: *library.get(b"nvrtcCompileProgram")?,
                destroy: *library.get(b"nvrtcDestroyProgram")?,
                ptx: (*library.get(b"nvrtcGetPTXSize")?, *library.get(b"nvrtcGetPTX")?),
                log: (*library.get(b"nvrtcGetProgramLogSize")?, *library.get(b"nvrtcGetProgramLog")?),
                _library: library,
            })
        };
        load().map_err(|error: libloading::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            NvrtcError::Unusable(format!("cannot load NVRTC: {cause}"))
        })
    }

    /// Compiles to PTX. Messages call the source `in.cu`.
    pub fn compile(&self, source: &[u8], options: &[String]) -> Result<String, NvrtcError> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(|_| NvrtcError::Unusable("a text holds a NUL".into()));
        let (source, options) =
            (text(source)?, options.iter().map(|option| text(option.as_bytes())).collect::<Result<Vec<_>, _>>()?);
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the texts outlive the calls, each text gets the room that NVRTC asks for, and the program is used
        // only between its creation and its destruction.
        let (status, text) = unsafe {
            let status = (self.create)(&mut program, source.as_ptr(), c"in.cu".as_ptr(), 0, null(), null());
            if status != SUCCESS {
                return Err(NvrtcError::Unusable(format!("nvrtcCreateProgram fails with code {status}")));
            }
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let ((measure, read), mut size) = (if status == SUCCESS { self.ptx } else { self.log }, 0);
            measure(program, &mut size);
            let mut bytes = vec![0; size.max(1)];
            read(program, bytes.as_mut_ptr());
            (self.destroy)(&mut program);
            (status, String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
        };
        match status {
            SUCCESS => Ok(text),
            COMPILATION => Err(NvrtcError::Rejected(text)),
            INTERNAL_ERROR => Err(NvrtcError::Internal(text)),
            INVALID_OPTION => Err(NvrtcError::Unusable(text)),
            _ => Err(NvrtcError::Unusable(format!("nvrtcCompileProgram fails with code {status}: {text}"))),
        }
    }
}

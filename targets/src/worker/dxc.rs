//! DXC through the COM interfaces of `libdxcompiler.so`.
#![allow(unsafe_code, reason = "a C++ library")]

use super::Loaded;
use crate::Outcome;
use std::ffi::c_void;
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
/// An `HRESULT`, which is negative for a failure.
type Status = i32;

#[repr(C)]
struct Guid(u32, u16, u16, [u8; 8]);

const COMPILER_CLASS: Guid = Guid(0x73e22d93, 0xe6ce, 0x47f3, 0xb5bf_f0664f39c1b0_u64.to_be_bytes());
const COMPILER_3: Guid = Guid(0x228b4687, 0x5a6a, 0x4730, 0x900c_9702b2203f54_u64.to_be_bytes());
const RESULT: Guid = Guid(0x58346cda, 0xdde7, 0x4497, 0x9461_6f87af5e0659_u64.to_be_bytes());
const VERSION_INFO: Guid = Guid(0xb04f5b50, 0x2059, 0x4f12, 0xa8ff_a1e0cde1cc7e_u64.to_be_bytes());

// Places in the method tables.
const RELEASE: usize = 2;
const GET_VERSION: usize = 3;
const COMPILE: usize = 3;
const GET_STATUS: usize = 3;
const GET_RESULT: usize = 4;
const GET_ERROR_BUFFER: usize = 5;
const GET_BUFFER_POINTER: usize = 3;
const GET_BUFFER_SIZE: usize = 4;

const UTF_8: u32 = 65001;

#[repr(C)]
struct Source {
    text: *const u8,
    size: usize,
    encoding: u32,
}

functions!(Functions {
    DxcCreateInstance: fn(*const Guid, *const Guid, *mut Handle) -> Status,
});

/// Calls the method at a place in an object's table.
macro_rules! call {
    ($object:ident[$place:expr]($($argument:expr => $type:ty),*) -> $result:ty) => {
        (*(*$object.cast::<*const unsafe extern "C" fn(Handle, $($type),*) -> $result>()).add($place))($object, $($argument),*)
    };
}

pub(super) struct Dxc {
    compiler: Handle,
    version: [u32; 2],
    _functions: Functions,
}

impl Dxc {
    pub fn start(library: &Path) -> Result<Self, String> {
        let functions = Functions::load(library)?;
        let create = |interface: &Guid| {
            let mut object = null_mut();
            // SAFETY: the pointers outlive the call.
            let status = unsafe { (functions.DxcCreateInstance)(&COMPILER_CLASS, interface, &mut object) };
            (status >= 0).then_some(object).ok_or_else(|| format!("DxcCreateInstance failed with {status:#x}"))
        };
        let (compiler, version_info) = (create(&COMPILER_3)?, create(&VERSION_INFO)?);
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the pointers outlive the call. Old releases have a destructor in this place, which ignores them, and
        // the object is not used again.
        unsafe { call!(version_info[GET_VERSION](&mut major => *mut u32, &mut minor => *mut u32) -> Status) };
        if major == 0 {
            return Err("this release of DXC has the method tables of 1.6 and before; use its program".into());
        }
        Ok(Self { compiler, version: [major, minor], _functions: functions })
    }
}

/// Copies the bytes of a blob, and releases it.
///
/// # Safety
///
/// `blob` is null, or an `IDxcBlob` of which the caller gives up one reference.
unsafe fn take(blob: Handle) -> Vec<u8> {
    if blob.is_null() {
        return Vec::new();
    }
    // SAFETY: the blob owns that many bytes until it is released.
    unsafe {
        let (start, size) = (call!(blob[GET_BUFFER_POINTER]() -> *const u8), call!(blob[GET_BUFFER_SIZE]() -> usize));
        let bytes = if size == 0 { Vec::new() } else { std::slice::from_raw_parts(start, size).to_vec() };
        call!(blob[RELEASE]() -> u32);
        bytes
    }
}

impl Loaded for Dxc {
    fn version(&self) -> String {
        format!("libdxcompiler {}.{}", self.version[0], self.version[1])
    }

    fn compile(&self, flags: &[String], input: &[u8]) -> Option<Outcome<Vec<u8>>> {
        let wide = |word: &str| word.chars().map(u32::from).chain([0]).collect::<Vec<_>>();
        let words: Vec<_> = flags.iter().map(String::as_str).chain(["in.hlsl"]).map(wide).collect();
        let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        let source = Source { text: input.as_ptr(), size: input.len(), encoding: UTF_8 };
        let compiler = self.compiler;
        let (mut result, mut output, mut errors) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the types are those of dxcapi.h, every pointer outlives its call, and each object that comes back
        // is released once.
        unsafe {
            let mut status = call!(compiler[COMPILE](
                &source => *const Source,
                arguments.as_ptr() => *const *const u32,
                arguments.len() as u32 => u32,
                null() => *const c_void,
                &RESULT => *const Guid,
                &mut result => *mut Handle
            ) -> Status);
            if status >= 0 {
                call!(result[GET_STATUS](&mut status => *mut Status) -> Status);
                call!(result[GET_RESULT](&mut output => *mut Handle) -> Status);
                call!(result[GET_ERROR_BUFFER](&mut errors => *mut Handle) -> Status);
                call!(result[RELEASE]() -> u32);
            }
            let (output, errors) = (take(output), take(errors));
            Some(match String::from_utf8_lossy(&errors).trim_end_matches('\0') {
                _ if status >= 0 => Outcome::Done(output),
                "" => Outcome::rejected(format!("error: the compiler failed with {status:#x}\n")),
                log => Outcome::rejected(log),
            })
        }
    }
}

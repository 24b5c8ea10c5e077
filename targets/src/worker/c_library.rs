//! Tables of the functions of a C library that is loaded at run time.

/// Declares such a table, with the signatures of the library's header.
macro_rules! functions {
    ($table:ident { $($name:ident: fn($($argument:ty),*) $(-> $result:ty)?,)* }) => {
        #[allow(non_snake_case, reason = "the library's own names")]
        pub(super) struct $table {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            #[allow(dead_code, reason = "it keeps the functions loaded")]
            library: libloading::Library,
        }

        impl $table {
            pub fn load(path: &std::path::Path) -> Result<Self, String> {
                // SAFETY: running this library's code is the worker's job, and each type is the header's.
                let load = || unsafe {
                    let library = libloading::Library::new(path)?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* library })
                };
                load().map_err(|error: libloading::Error| std::error::Error::source(&error).unwrap_or(&error).to_string())
            }
        }
    };
}

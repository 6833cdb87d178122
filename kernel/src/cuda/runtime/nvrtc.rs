//! One NVRTC library, which compiles CUDA source. It needs no GPU and no driver.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use libloading::Library;

use super::symbols::{SUCCESS, Status, function_table};
use super::versions::{Code, Version};

/// From this version on, NVRTC also keeps code in the driver's cache. That is turned off: it would duplicate `cache.rs`, and
/// code that comes from it has no log.
const CACHES_CODE: Version = Version::new(12, 9);

/// `nvrtcProgram`.
type Handle = *mut c_void;
type GetSize = unsafe extern "C" fn(Handle, *mut usize) -> Status;
type GetBytes = unsafe extern "C" fn(Handle, *mut c_char) -> Status;

function_table! {
    struct Functions {
        fn nvrtcVersion(major: *mut c_int, minor: *mut c_int);
        fn nvrtcGetNumSupportedArchs(count: *mut c_int);
        fn nvrtcGetSupportedArchs(capabilities: *mut c_int);
        fn nvrtcCreateProgram(
            program: *mut Handle,
            source: *const c_char,
            name: *const c_char,
            header_count: c_int,
            headers: *const *const c_char,
            header_names: *const *const c_char,
        );
        fn nvrtcDestroyProgram(program: *mut Handle);
        fn nvrtcCompileProgram(program: Handle, option_count: c_int, options: *const *const c_char);
        fn nvrtcGetProgramLogSize(program: Handle, size: *mut usize);
        fn nvrtcGetProgramLog(program: Handle, log: *mut c_char);
        fn nvrtcGetPTXSize(program: Handle, size: *mut usize);
        fn nvrtcGetPTX(program: Handle, ptx: *mut c_char);
        fn nvrtcGetCUBINSize(program: Handle, size: *mut usize);
        fn nvrtcGetCUBIN(program: Handle, cubin: *mut c_char);
    }
}

/// A loaded NVRTC library. It is never unloaded.
#[derive(Debug)]
pub struct Nvrtc {
    functions: Functions,
    pub(super) version: Version,
    /// The compute capabilities that it compiles for, times ten.
    pub capabilities: Vec<u32>,
}

/// The outputs of one compilation.
pub struct Compiled {
    /// What the driver loads: a CUBIN, or PTX that ends in a NUL.
    pub image: Vec<u8>,
    /// For a CUBIN, it has each function's registers and spills.
    pub log: String,
    pub(super) ptx: String,
}

/// Like every error in this file, the message is made to follow the library's name.
fn check(status: Status) -> Result<(), String> {
    if status == SUCCESS { Ok(()) } else { Err(format!("reported error {status}")) }
}

/// An output of NVRTC as text, without its final NUL and newlines.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n']).into()
}

impl Nvrtc {
    /// The library with this name, if the system's loader finds one.
    ///
    /// # Safety
    ///
    /// Any library of that name must be NVIDIA's NVRTC.
    pub unsafe fn open(file: &str) -> Result<Option<Self>, String> {
        // SAFETY: the caller's promise.
        let Ok(library) = (unsafe { Library::new(file) }) else { return Ok(None) };
        let library = ManuallyDrop::new(library);
        // SAFETY: any symbol is an address.
        let address = |symbol: &str| unsafe { library.get::<*mut c_void>(symbol) }.ok().map(|address| *address);
        // SAFETY: the declarations are those of `nvrtc.h`, and the library is never dropped.
        let functions = unsafe { Functions::find(address) }.map_err(|symbol| format!("has no function {symbol}"))?;

        let mut version = Version::new(0, 0);
        let mut count = 0;
        // SAFETY: each call only writes numbers, and the list has the length that NVRTC asks for.
        let capabilities = unsafe {
            check((functions.nvrtcVersion)(&mut version.major, &mut version.minor))?;
            check((functions.nvrtcGetNumSupportedArchs)(&mut count))?;
            let mut capabilities = vec![0_u32; count as usize];
            check((functions.nvrtcGetSupportedArchs)(capabilities.as_mut_ptr().cast()))?;
            capabilities
        };
        Ok(Some(Self { functions, version, capabilities }))
    }

    /// The compiler's command line.
    pub(super) fn options(&self, code: Code) -> Vec<String> {
        let architecture = format!("--gpu-architecture={code}");
        let uncached = (self.version >= CACHES_CODE).then_some("--no-cache");
        [&architecture, "--std=c++17", "--ptxas-options=-v"].into_iter().chain(uncached).map(String::from).collect()
    }

    /// Compiles a source that includes no header. If NVRTC refuses it, the error has the log.
    pub fn compile(&self, source: &str, code: Code) -> Result<Compiled, String> {
        let functions = &self.functions;
        let c_string = |text: &str| CString::new(text).expect("emitted source and options have no NUL");
        let source = c_string(source);
        let options: Vec<_> = self.options(code).iter().map(|option| c_string(option)).collect();
        let option_pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        let mut handle = ptr::null_mut();
        let name = c"layout_gemm.cu".as_ptr();
        // SAFETY: the strings outlive the program, and there are no headers.
        check(unsafe {
            (functions.nvrtcCreateProgram)(&mut handle, source.as_ptr(), name, 0, ptr::null(), ptr::null())
        })?;
        let program = Program { functions, handle };
        // SAFETY: the program and the options are alive.
        let status =
            unsafe { (functions.nvrtcCompileProgram)(handle, options.len() as c_int, option_pointers.as_ptr()) };
        let log = text(&program.output(functions.nvrtcGetProgramLogSize, functions.nvrtcGetProgramLog)?);
        check(status).map_err(|failure| format!("{failure} in compiling for {code}:\n{log}"))?;

        let ptx = program.output(functions.nvrtcGetPTXSize, functions.nvrtcGetPTX)?;
        let ptx_text = text(&ptx);
        let image = match code {
            Code::Cubin(_) => program.output(functions.nvrtcGetCUBINSize, functions.nvrtcGetCUBIN)?,
            Code::Ptx(_) => ptx,
        };
        Ok(Compiled { image, log, ptx: ptx_text })
    }
}

/// An `nvrtcProgram` that is destroyed when it is dropped.
struct Program<'a> {
    functions: &'a Functions,
    handle: Handle,
}

impl Program<'_> {
    /// Reads the log, the PTX or the CUBIN. Each has one function for its size and one for its bytes.
    fn output(&self, get_size: GetSize, get_bytes: GetBytes) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the program is alive, and the buffer has the size that NVRTC asks for.
        unsafe {
            check(get_size(self.handle, &mut size))?;
            let mut bytes = vec![0_u8; size];
            check(get_bytes(self.handle, bytes.as_mut_ptr().cast()))?;
            Ok(bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program was created, and this is its only owner.
        unsafe { (self.functions.nvrtcDestroyProgram)(&mut self.handle) };
    }
}

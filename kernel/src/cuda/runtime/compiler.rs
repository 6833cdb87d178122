//! Finding an NVRTC whose code this driver runs on this GPU.

use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, CudaModule, DriverError};
use cudarc::nvrtc::Ptx;

use super::driver::Driver;
use super::nvrtc::Nvrtc;
use super::versions::{Code, System, Version};
use crate::Error;

/// Compiling and loading this kernel finds the faults that version numbers do not show, such as a missing
/// `libnvrtc-builtins` or a driver without its PTX compiler.
const TRIAL_KERNEL: &str = r#"extern "C" __global__ void trial() {}"#;

/// The errors by which the driver refuses the code itself.
const UNLOADABLE: [CUresult; 6] = [
    CUresult::CUDA_ERROR_INVALID_IMAGE,
    CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
    CUresult::CUDA_ERROR_INVALID_PTX,
    CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED,
];

/// An NVRTC that has been seen to work with a driver and a GPU.
#[derive(Debug)]
pub(super) struct Compiler {
    nvrtc: Nvrtc,
    /// What it compiles to.
    pub(super) code: Code,
    /// The comment that opens its PTX. That has the patch version and the build, which `nvrtcVersion` leaves out.
    banner: String,
    driver_version: Version,
    /// Unloading a module can wait for the whole GPU, so the trial kernel stays loaded as long as the compiler lives.
    _trial: Arc<CudaModule>,
}

/// Why one of the files that may hold NVRTC is not used.
enum Rejection {
    /// The system's loader does not find the file.
    Absent,
    /// The reason follows the file's name in a message, as in "has no function nvrtcVersion".
    Unsuitable(String),
    /// The driver failed for a reason of its own, so trying another file would not help.
    Failed(DriverError),
}

impl From<String> for Rejection {
    fn from(reason: String) -> Self {
        Self::Unsuitable(reason)
    }
}

impl Compiler {
    /// The first NVRTC that works for a GPU of this capability, or what is wrong with each and what to install.
    pub(super) fn find(driver: &Driver, context: &Arc<CudaContext>, capability: u32) -> Result<Self, Error> {
        let files = System::HOST.nvrtc_files(driver.version);
        let mut faults = Vec::new();
        for file in &files {
            match Self::try_file(file, driver.version, context, capability) {
                Ok(compiler) => return Ok(compiler),
                Err(Rejection::Absent) => {}
                Err(Rejection::Unsuitable(reason)) => faults.push(format!("{file} {reason}")),
                Err(Rejection::Failed(error)) => return Err(error.into()),
            }
        }
        if faults.is_empty() {
            faults.push(format!("NVRTC ({}) was not found", files[0]));
        }
        Err(Error::Unavailable(format!("{}\n{}", faults.join("\n"), System::HOST.nvrtc_advice(driver.version))))
    }

    fn try_file(
        file: &str,
        driver_version: Version,
        context: &Arc<CudaContext>,
        capability: u32,
    ) -> Result<Self, Rejection> {
        #[expect(unsafe_code)]
        // SAFETY: these are the names of NVRTC's files.
        let nvrtc = unsafe { Nvrtc::open(file) }?.ok_or(Rejection::Absent)?;
        let code = Code::choose(driver_version, nvrtc.version, &nvrtc.capabilities, capability)?;
        let compiled = nvrtc.compile(TRIAL_KERNEL, code)?;
        let trial = context.load_module(Ptx::from_binary(compiled.image)).map_err(|error| match error {
            DriverError(status) if UNLOADABLE.contains(&status) => {
                format!("is NVRTC {}, whose code for {code} the driver refuses with {status:?}", nvrtc.version).into()
            }
            _ => Rejection::Failed(error),
        })?;
        let banner = compiled.ptx.lines().take_while(|line| line.starts_with("//")).collect();
        Ok(Self { nvrtc, code, banner, driver_version, _trial: trial })
    }

    /// Everything besides the source that decides what [`compile`](Self::compile) gives.
    pub(super) fn identity(&self) -> String {
        format!("{} {} {:?}", self.nvrtc.version, self.banner, self.nvrtc.options(self.code))
    }

    /// An image for the driver to load.
    pub(super) fn compile(&self, source: &str) -> Result<Vec<u8>, Error> {
        match self.nvrtc.compile(source, self.code) {
            Ok(compiled) => Ok(compiled.image),
            Err(failure) => Err(Error::Cuda(format!("NVRTC {} {failure}", self.nvrtc.version))),
        }
    }

    /// Checks that this NVRTC has `mma.sync` for FP8. Every other kernel compiles with [`Version::OLDEST`].
    pub(super) fn check_fp8_mma(&self) -> Result<(), Error> {
        if self.nvrtc.version >= Version::FP8_MMA {
            return Ok(());
        }
        Err(Error::Unavailable(format!(
            "FP8 through mma.sync needs NVRTC {} or later, and this is {}\n{}",
            Version::FP8_MMA,
            self.nvrtc.version,
            System::HOST.nvrtc_advice(self.driver_version)
        )))
    }
}

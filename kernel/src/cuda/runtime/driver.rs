//! The driver: checking that it has every function that is needed, and declaring those that some builds of cudarc lack.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::{Arc, OnceLock};

use cudarc::driver::sys::{CUevent, CUfunction, CUresult, CUstream};
use cudarc::driver::{CudaContext, CudaEvent, CudaFunction, DriverError};

use super::symbols::{SUCCESS, Status, function_table};
use super::versions::Version;
use crate::Error;

/// What cudarc calls on behalf of this crate. It would panic on one that is missing, so all are looked up first.
const CALLED_BY_CUDARC: [&str; 28] = [
    "cuInit",
    "cuDeviceGet",
    "cuDeviceGetAttribute",
    "cuDeviceGetName",
    "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease_v2",
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuModuleLoadData",
    "cuModuleGetFunction",
    "cuModuleUnload",
    "cuFuncSetAttribute",
    "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags",
    "cuMemAlloc_v2",
    "cuMemAllocAsync",
    "cuMemFree_v2",
    "cuMemFreeAsync",
    "cuMemsetD8Async",
    "cuMemcpyHtoDAsync_v2",
    "cuMemcpyDtoHAsync_v2",
    "cuStreamSynchronize",
    "cuStreamWaitEvent",
    "cuEventCreate",
    "cuEventRecord",
    "cuEventSynchronize",
    "cuEventDestroy_v2",
    // A product can be the last owner of the caller's stream or context.
    "cuStreamDestroy_v2",
    "cuCtxDestroy_v2",
];

/// The end of each message about a missing or old driver.
const INSTALL: &str = "install it, version 525 or later, from your distribution or from nvidia.com/drivers";

// This is looked up first, so that an old driver is refused for its version and not for a function that it lacks.
function_table! {
    struct VersionQuery {
        fn cuDriverGetVersion(version: *mut c_int);
    }
}

function_table! {
    pub(super) struct Functions {
        fn cuGetErrorName(status: Status, name: *mut *const c_char);
        fn cuGetErrorString(status: Status, explanation: *mut *const c_char);
        // Every driver has this form. `cuEventElapsedTime_v2`, which cudarc may call, came with CUDA 12.8.
        fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
        fn cuStreamIsCapturing(stream: CUstream, status: *mut c_uint);
        fn cuOccupancyMaxActiveClusters(clusters: *mut c_int, function: CUfunction, config: *const LaunchConfig);
        fn cuLaunchKernelEx(
            config: *const LaunchConfig,
            function: CUfunction,
            arguments: *mut *mut c_void,
            extra: *mut *mut c_void,
        );
        fn cuTensorMapEncodeTiled(
            map: *mut TensorMap,
            data_type: c_uint,
            rank: u32,
            address: *mut c_void,
            sizes: *const u64,
            pitches: *const u64,
            box_extents: *const u32,
            element_strides: *const u32,
            interleave: c_uint,
            swizzle: c_uint,
            l2_promotion: c_uint,
            out_of_bounds_fill: c_uint,
        );
    }
}

/// `CUtensorMap`, with the alignment of CUDA 13, which is the stricter.
#[derive(Clone, Copy, Default)]
#[repr(C, align(128))]
pub struct TensorMap([u64; 16]);

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub(super) grid: [c_uint; 3],
    pub(super) block: [c_uint; 3],
    pub(super) shared_bytes: c_uint,
    pub(super) stream: CUstream,
    pub(super) attributes: *const LaunchAttribute,
    pub(super) attribute_count: c_uint,
}

/// `CUlaunchAttribute`, for an attribute whose value is one `int`. The value is a union of 64 bytes.
#[repr(C, align(8))]
pub(super) struct LaunchAttribute {
    id: c_uint,
    padding: c_uint,
    value: c_int,
    rest_of_union: [u8; 60],
}

impl LaunchAttribute {
    /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`: the kernel may start while the one before it is ending.
    pub(super) const DEPENDENT_LAUNCH: Self = Self { id: 6, padding: 0, value: 1, rest_of_union: [0; _] };
}

/// Finds the copy of the driver's library that cudarc calls. Another copy would not know cudarc's contexts and streams.
///
/// cudarc has `is_culib_present` and `culib` only if it loads the driver itself, and no `cfg` tells another crate whether
/// it does. If cudarc has them, the glob import in `open` shadows the two functions of those names here.
#[allow(dead_code, unused_imports, reason = "cudarc's features decide which pair is used")]
mod library {
    use std::ffi::c_void;
    use std::sync::LazyLock;

    use libloading::Library;

    /// The driver that the program is linked to.
    static LINKED: LazyLock<Option<Library>> = LazyLock::new(|| {
        // SAFETY: the library is already loaded under this name, so none of its code runs.
        unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) }.ok()
    });

    unsafe fn is_culib_present() -> bool {
        LINKED.is_some()
    }

    unsafe fn culib() -> &'static Library {
        LINKED.as_ref().expect("the driver was found")
    }

    /// A function that finds the driver's symbols, if there is a driver.
    pub(super) fn open() -> Option<impl Fn(&str) -> Option<*mut c_void>> {
        use cudarc::driver::sys::*;
        // SAFETY: these only load NVIDIA's library.
        let library = unsafe { is_culib_present().then(|| culib()) }?;
        // SAFETY: any symbol is an address.
        Some(|symbol: &str| unsafe { library.get::<*mut c_void>(symbol.as_bytes()) }.ok().map(|address| *address))
    }
}

/// A driver that has every function that this crate calls.
#[derive(Debug)]
pub(super) struct Driver {
    pub(super) version: Version,
    pub(super) functions: Functions,
}

impl Driver {
    /// The driver, or what to install. No call into cudarc may come before this one.
    pub(super) fn get() -> Result<&'static Self, Error> {
        static DRIVER: OnceLock<Driver> = OnceLock::new();
        if let Some(driver) = DRIVER.get() {
            return Ok(driver);
        }
        let driver = Self::load().map_err(Error::Unavailable)?;
        Ok(DRIVER.get_or_init(|| driver))
    }

    fn load() -> Result<Self, String> {
        let address = library::open().ok_or_else(|| format!("the NVIDIA driver (libcuda) was not found: {INSTALL}"))?;
        let lacks = |symbol: &str| format!("the NVIDIA driver (libcuda) has no function {symbol}: {INSTALL}");

        // SAFETY: the declaration is that of `cuda.h`, and the library is kept in a static.
        let query = unsafe { VersionQuery::find(&address) }.map_err(lacks)?;
        let mut number = 0;
        // SAFETY: it only writes the number, and may be called before `cuInit`.
        let status = unsafe { (query.cuDriverGetVersion)(&mut number) };
        if status != SUCCESS {
            let unknown = || format!("the NVIDIA driver (libcuda) gives error {status} for its version: {INSTALL}");
            return Err(installation_fault(status).map_or_else(unknown, String::from));
        }
        // 12040 stands for 12.4.
        let version = Version::new(number / 1000, number % 1000 / 10);
        if version < Version::OLDEST {
            let oldest = Version::OLDEST;
            return Err(format!(
                "the NVIDIA driver supports CUDA {version}, but the kernels need one for {oldest}: {INSTALL}"
            ));
        }

        if let Some(missing) = CALLED_BY_CUDARC.into_iter().find(|symbol| address(symbol).is_none()) {
            return Err(lacks(missing));
        }
        // SAFETY: as for `query`.
        let functions = unsafe { Functions::find(&address) }.map_err(lacks)?;
        Ok(Self { version, functions })
    }

    /// The primary context of the GPU with this number.
    pub(super) fn context(&self, ordinal: usize) -> Result<Arc<CudaContext>, Error> {
        let no_gpu =
            || Error::Unavailable(format!("there is no GPU {ordinal}: check `nvidia-smi` and CUDA_VISIBLE_DEVICES"));
        // cudarc would keep only the low bits of the number.
        c_int::try_from(ordinal).map_err(|_| no_gpu())?;
        CudaContext::new(ordinal).map_err(|DriverError(code)| match (code, installation_fault(code as Status)) {
            (CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE, _) => no_gpu(),
            (_, Some(advice)) => Error::Unavailable(advice.into()),
            (_, None) => self.failure(code as Status),
        })
    }

    /// Turns the status that one of [`Self::functions`] returned into a result.
    pub(super) fn check(&self, status: Status) -> Result<(), Error> {
        if status == SUCCESS { Ok(()) } else { Err(self.failure(status)) }
    }

    /// The error for a status, in the driver's own words.
    fn failure(&self, status: Status) -> Error {
        let [name, explanation] = [self.functions.cuGetErrorName, self.functions.cuGetErrorString].map(|describe| {
            let mut text = ptr::null();
            // SAFETY: the driver points `text` at a static string, or for an unknown status sets it to null.
            unsafe {
                describe(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        });
        let name = name.unwrap_or_else(|| format!("error {status}").into());
        Error::Cuda(format!("the CUDA driver reported {name}: {}", explanation.unwrap_or_default()))
    }

    /// Waits for `end`, and gives the time since `start`, which is an earlier event of the same stream.
    pub(super) fn milliseconds_between(&self, start: &CudaEvent, end: &CudaEvent) -> Result<f32, Error> {
        end.synchronize()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are alive.
        self.check(unsafe {
            (self.functions.cuEventElapsedTime)(&mut milliseconds, start.cu_event(), end.cu_event())
        })?;
        Ok(milliseconds)
    }

    /// The number of a kernel's clusters that the GPU holds at once. The kernel's source must declare `cluster_size`.
    pub(super) fn resident_clusters(
        &self,
        function: &CudaFunction,
        cluster_size: u32,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32, Error> {
        let config = LaunchConfig {
            grid: [cluster_size, 1, 1],
            block: [threads, 1, 1],
            shared_bytes,
            stream: ptr::null_mut(),
            attributes: ptr::null(),
            attribute_count: 0,
        };
        let mut clusters = 0;
        // SAFETY: the function is alive, and the configuration points at nothing.
        self.check(unsafe {
            (self.functions.cuOccupancyMaxActiveClusters)(&mut clusters, function.cu_function(), &config)
        })?;
        Ok(clusters as u32)
    }
}

/// What is wrong and what to do, if the status comes from a faulty installation of the driver.
fn installation_fault(status: Status) -> Option<&'static str> {
    let faults = [
        (
            CUresult::CUDA_ERROR_STUB_LIBRARY,
            "the libcuda that was found is the CUDA toolkit's stub: take its folder `stubs` off LD_LIBRARY_PATH",
        ),
        (
            CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
            "libcuda and NVIDIA's kernel module have different versions: reboot if the driver was updated, and otherwise \
             take any other libcuda off LD_LIBRARY_PATH",
        ),
        (
            CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
            "the libcuda that was found is newer than NVIDIA's kernel module, which this GPU does not allow: reboot if the \
             driver was updated, and otherwise remove the package cuda-compat",
        ),
        (
            CUresult::CUDA_ERROR_SYSTEM_NOT_READY,
            "the NVIDIA driver is not ready: on a machine with NVSwitch, start the service nvidia-fabricmanager",
        ),
    ];
    faults.into_iter().find(|&(code, _)| code as Status == status).map(|(_, advice)| advice)
}

impl From<DriverError> for Error {
    fn from(DriverError(code): DriverError) -> Self {
        // Anyone can make a `DriverError`, so there may be no driver to explain it.
        match Driver::get() {
            Ok(driver) => driver.failure(code as Status),
            Err(_) => Self::Cuda(format!("the CUDA driver reported {code:?}")),
        }
    }
}

/// cudarc generates its types from `cuda.h`. It has these only from CUDA 12.0 on, which the feature ensures.
#[cfg(all(test, feature = "cuda-any-toolkit"))]
mod tests {
    use std::alloc::Layout;
    use std::mem::offset_of;

    use cudarc::driver::sys::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, CUtensorMap};

    use super::{LaunchAttribute, LaunchConfig, TensorMap};

    #[test]
    fn the_structs_are_those_of_the_header() {
        assert_eq!(Layout::new::<TensorMap>(), Layout::new::<CUtensorMap>());

        assert_eq!(Layout::new::<LaunchConfig>(), Layout::new::<CUlaunchConfig>());
        assert_eq!(offset_of!(LaunchConfig, grid), offset_of!(CUlaunchConfig, gridDimX));
        assert_eq!(offset_of!(LaunchConfig, block), offset_of!(CUlaunchConfig, blockDimX));
        assert_eq!(offset_of!(LaunchConfig, shared_bytes), offset_of!(CUlaunchConfig, sharedMemBytes));
        assert_eq!(offset_of!(LaunchConfig, stream), offset_of!(CUlaunchConfig, hStream));
        assert_eq!(offset_of!(LaunchConfig, attributes), offset_of!(CUlaunchConfig, attrs));
        assert_eq!(offset_of!(LaunchConfig, attribute_count), offset_of!(CUlaunchConfig, numAttrs));

        assert_eq!(Layout::new::<LaunchAttribute>(), Layout::new::<CUlaunchAttribute>());
        assert_eq!(offset_of!(LaunchAttribute, id), offset_of!(CUlaunchAttribute, id));
        assert_eq!(offset_of!(LaunchAttribute, value), offset_of!(CUlaunchAttribute, value));
        let id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        assert_eq!(LaunchAttribute::DEPENDENT_LAUNCH.id, id as u32);
    }
}

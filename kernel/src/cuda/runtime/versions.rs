//! Which versions of the driver and NVRTC work together, what NVRTC can make for a GPU, and what to install.
//!
//! The rules are those of NVIDIA's "CUDA Compatibility": a driver loads machine code from any NVRTC of its own major
//! version or an earlier one, but PTX only from one that is no later than itself.

use std::fmt;

/// A version of CUDA. A driver's is the latest that it supports, which `nvidia-smi` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub(super) major: i32,
    pub(super) minor: i32,
}

impl Version {
    /// The first with tensor maps and `wgmma`, and the oldest driver and NVRTC that are accepted.
    pub(super) const OLDEST: Self = Self::new(12, 0);
    /// The first NVRTC whose `mma.sync` takes FP8.
    pub(super) const FP8_MMA: Self = Self::new(12, 4);

    pub(super) const fn new(major: i32, minor: i32) -> Self {
        Self { major, minor }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// What NVRTC makes, and for which compute capability, times ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Machine code.
    Cubin(u32),
    /// PTX, which the driver compiles for any GPU of this capability or a later one.
    Ptx(u32),
}

impl Code {
    /// What to compile to for a GPU of the capability `gpu`, with an NVRTC that compiles for the capabilities `known`.
    ///
    /// The error says why that NVRTC will not do, and is made to follow the library's name.
    pub(super) fn choose(driver: Version, nvrtc: Version, known: &[u32], gpu: u32) -> Result<Self, String> {
        if nvrtc < Version::OLDEST {
            return Err(format!("is NVRTC {nvrtc}, but the kernels need {} or later", Version::OLDEST));
        }
        if nvrtc.major > driver.major {
            return Err(format!("is NVRTC {nvrtc}, whose code needs a driver for CUDA {}", nvrtc.major));
        }
        match known.iter().copied().filter(|&capability| capability <= gpu).max() {
            Some(nearest) if nearest == gpu => Ok(Self::Cubin(gpu)),
            Some(nearest) if nvrtc <= driver => Ok(Self::Ptx(nearest)),
            Some(_) => {
                Err(format!("is NVRTC {nvrtc}, which does not know sm_{gpu}, and whose PTX is too new for the driver"))
            }
            None => Err(format!("is NVRTC {nvrtc}, which no longer compiles for sm_{gpu}")),
        }
    }

    /// The compute capability, times ten.
    pub fn capability(self) -> u32 {
        let (Self::Cubin(capability) | Self::Ptx(capability)) = self;
        capability
    }
}

/// The name that NVRTC and nvcc take.
impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Plain `sm_90` has no `wgmma`.
            Self::Cubin(90) => write!(f, "sm_90a"),
            Self::Cubin(capability) => write!(f, "sm_{capability}"),
            Self::Ptx(capability) => write!(f, "compute_{capability}"),
        }
    }
}

/// The operating systems that have CUDA.
#[derive(Clone, Copy)]
pub(super) enum System {
    Linux,
    Windows,
}

impl System {
    pub(super) const HOST: Self = if cfg!(windows) { Self::Windows } else { Self::Linux };

    /// The names to look for NVRTC under, with those that suit this driver first.
    ///
    /// The last two are too new and too old. They are tried so that an error can say what is wrong with the one installed.
    pub(super) fn nvrtc_files(self, driver: Version) -> Vec<String> {
        let file = |major: i32| match self {
            Self::Linux => format!("libnvrtc.so.{major}"),
            Self::Windows => format!("nvrtc64_{major}0_0.dll"),
        };
        let (unversioned, of_cuda_11) = match self {
            Self::Linux => ("libnvrtc.so", "libnvrtc.so.11.2"),
            Self::Windows => ("nvrtc.dll", "nvrtc64_112_0.dll"),
        };
        let suitable = (Version::OLDEST.major..=driver.major).rev().map(file);
        suitable.chain([unversioned.into(), file(driver.major + 1), of_cuda_11.into()]).collect()
    }

    /// Commands that install the NVRTC of the driver's own version, which knows every GPU that the driver does.
    ///
    /// A driver older than [`Version::FP8_MMA`] gets that version instead, so that FP8 works too.
    pub(super) fn nvrtc_advice(self, driver: Version) -> String {
        // Some drivers have no toolkit of their own version, so the requirement is an upper limit.
        let next_minor = driver.max(Version::FP8_MMA).minor + 1;
        let (requirement, linux_folder, windows_folder) = match driver.major {
            12 => (format!("nvidia-cuda-nvrtc-cu12<12.{next_minor}"), "cuda_nvrtc/lib", r"cuda_nvrtc\bin"),
            13 => (format!("nvidia-cuda-nvrtc<13.{next_minor}"), "cu13/lib", r"cu13\bin\x86_64"),
            _ => ("nvidia-cuda-nvrtc<14".into(), "cu13/lib", r"cu13\bin\x86_64"),
        };
        let set_path = match self {
            Self::Linux => {
                format!(
                    r#"export LD_LIBRARY_PATH="$PWD/nvrtc/nvidia/{linux_folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}""#
                )
            }
            Self::Windows => format!(r#"$env:PATH = "$PWD\nvrtc\nvidia\{windows_folder};$env:PATH""#),
        };
        let install = format!(r#"pip install --upgrade --target nvrtc "{requirement}""#);
        format!("for this driver, which supports CUDA {driver}, run:\n  {install}\n  {set_path}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What NVRTC 12.0 to 12.6 report from Ampere on, and then what 13.0 does.
    const KNOWN_TO_12: [u32; 5] = [80, 86, 87, 89, 90];
    const KNOWN_TO_13: [u32; 11] = [80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121];

    fn choose(driver: [i32; 2], nvrtc: [i32; 2], known: &[u32], gpu: u32) -> String {
        let [driver, nvrtc] = [driver, nvrtc].map(|[major, minor]| Version::new(major, minor));
        Code::choose(driver, nvrtc, known, gpu).map_or_else(|refusal| refusal, |code| code.to_string())
    }

    #[test]
    fn machine_code_needs_only_the_major_version_of_the_driver() {
        assert_eq!(choose([12, 0], [12, 6], &KNOWN_TO_12, 90), "sm_90a");
        assert_eq!(choose([13, 0], [12, 0], &KNOWN_TO_12, 89), "sm_89");
        assert_eq!(choose([13, 0], [13, 5], &KNOWN_TO_13, 120), "sm_120");
        assert_eq!(choose([12, 9], [13, 0], &KNOWN_TO_13, 90), "is NVRTC 13.0, whose code needs a driver for CUDA 13");
        assert_eq!(choose([12, 9], [11, 8], &KNOWN_TO_12, 90), "is NVRTC 11.8, but the kernels need 12.0 or later");
    }

    #[test]
    fn an_unknown_gpu_gets_the_nearest_ptx_that_the_driver_reads() {
        assert_eq!(choose([12, 8], [12, 4], &KNOWN_TO_12, 120), "compute_90");
        assert_eq!(choose([13, 0], [12, 4], &KNOWN_TO_12, 88), "compute_87");
        assert_eq!(choose([13, 5], [13, 0], &KNOWN_TO_13, 107), "compute_103");
        assert!(choose([13, 0], [13, 1], &KNOWN_TO_13, 107).ends_with("whose PTX is too new for the driver"));
        assert!(choose([14, 0], [14, 0], &[90, 100], 80).ends_with("no longer compiles for sm_80"));
    }

    #[test]
    fn nvrtc_is_sought_under_the_names_of_every_major_version() {
        let files = |system: System, major| system.nvrtc_files(Version::new(major, 0)).join(" ");
        assert_eq!(files(System::Linux, 12), "libnvrtc.so.12 libnvrtc.so libnvrtc.so.13 libnvrtc.so.11.2");
        assert!(files(System::Linux, 14).starts_with("libnvrtc.so.14 libnvrtc.so.13 libnvrtc.so.12 "));
        assert!(files(System::Windows, 13).starts_with("nvrtc64_130_0.dll nvrtc64_120_0.dll "));
    }

    #[test]
    fn the_advice_names_the_package_and_the_folder_for_the_driver() {
        for (system, [major, minor], requirement, folder) in [
            (System::Linux, [12, 0], "\"nvidia-cuda-nvrtc-cu12<12.5\"", "/nvidia/cuda_nvrtc/lib$"),
            (System::Linux, [13, 0], "\"nvidia-cuda-nvrtc<13.1\"", "/nvidia/cu13/lib$"),
            (System::Linux, [14, 2], "\"nvidia-cuda-nvrtc<14\"", "/nvidia/cu13/lib$"),
            (System::Windows, [12, 9], "\"nvidia-cuda-nvrtc-cu12<12.10\"", r"\nvidia\cuda_nvrtc\bin;"),
            (System::Windows, [13, 5], "\"nvidia-cuda-nvrtc<13.6\"", r"\nvidia\cu13\bin\x86_64;"),
        ] {
            let advice = system.nvrtc_advice(Version::new(major, minor));
            assert!(advice.contains(requirement) && advice.contains(folder), "{advice}");
        }
    }
}

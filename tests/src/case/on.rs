//! The runtimes that a statement about a case holds on.

use hiptape_drift::Column;

/// A ROCm release as major and minor version. Runtimes do not report the third digit.
type Release = (u32, u32);

/// Some runtimes: [`ROCM`], [`CUDA`], or a range such as `since(6, 3).until(6, 4)`.
#[derive(Clone, Copy, Debug)]
pub struct On {
    rocm: Option<(Release, Release)>,
    cuda: bool,
    /// How the names of the architectures start, or nothing for all.
    gpus: &'static [&'static str],
}

/// Every ROCm release.
pub const ROCM: On = since(0, 0);

/// CUDA, through the bridge.
pub const CUDA: On = On { rocm: None, cuda: true, gpus: &[] };

/// This ROCm release and all later ones.
pub const fn since(major: u32, minor: u32) -> On {
    On { rocm: Some(((major, minor), (u32::MAX, u32::MAX))), cuda: false, gpus: &[] }
}

/// This ROCm release and all earlier ones.
pub const fn until(major: u32, minor: u32) -> On {
    ROCM.until(major, minor)
}

/// This ROCm release alone.
pub const fn only(major: u32, minor: u32) -> On {
    since(major, minor).until(major, minor)
}

impl On {
    /// Ends the range with this ROCm release.
    pub const fn until(mut self, major: u32, minor: u32) -> On {
        if let Some((_, last)) = &mut self.rocm {
            *last = (major, minor);
        }
        self
    }

    /// The same releases, and CUDA too.
    pub const fn and_cuda(self) -> On {
        On { cuda: true, ..self }
    }

    /// The same runtimes, on the GPUs whose architectures start with one of these, such as `gfx9`.
    pub const fn on_gpus(self, gpus: &'static [&'static str]) -> On {
        On { gpus, ..self }
    }

    pub(crate) fn includes_gpu(self, architecture: &str) -> bool {
        self.gpus.is_empty() || self.gpus.iter().any(|start| architecture.starts_with(start))
    }

    /// Whether a runtime is among these.
    pub fn contains(self, column: Column) -> bool {
        match column {
            Column::Rocm(major, minor, _) => {
                self.rocm.is_some_and(|(first, last)| (first..=last).contains(&(major, minor)))
            }
            Column::Cuda(..) => self.cuda,
        }
    }
}

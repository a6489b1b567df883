//! What a result belongs to: a runtime, and the GPU that it ran on.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::{Serialize, Serializer};

use crate::column::{Column, Key};

/// The architecture of the simulated GPU on which the base snapshots are taken.
const REFERENCE: &str = "gfx1030";
const SIMULATED: &str = "sim-";

/// Whether a name can stand in a file's name, a command and a page as it is.
fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// How far on its way to a release a build is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Stage {
    /// A nightly or a candidate, such as `a20260430` or `rc1`.
    Prerelease(String, u64),
    Released,
}

/// A runtime's full identity: a release (`7.2.4`, `cuda-13.0`), a nightly (`7.13.0a20260430`), or a
/// named build of either (`7.2.4-amd`).
///
/// Runtimes sort by age. A nightly comes before its release, and a named build just after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuntimeId {
    column: Column,
    stage: Stage,
    label: Option<String>,
}

impl RuntimeId {
    /// The identity of the runtime that the launcher knows by this name and version.
    ///
    /// A name that is an identity stands as it is. Another name from the catalogue makes a named
    /// build of the version. A folder or `system` is known by its version alone.
    pub fn identify(name: &str, version: Column) -> RuntimeId {
        name.parse().unwrap_or_else(|_| {
            let is_label = is_word(name) && !["system", "cuda"].contains(&name);
            RuntimeId { label: is_label.then(|| name.to_ascii_lowercase()), ..version.into() }
        })
    }

    /// Its platform and version numbers.
    pub fn column(&self) -> Column {
        self.column
    }

    /// Whether it is ROCm, and not CUDA.
    pub fn is_rocm(&self) -> bool {
        self.column.is_rocm()
    }

    /// Whether it is a release: neither a nightly nor a named build.
    pub fn is_release(&self) -> bool {
        self.stage == Stage::Released && self.label.is_none()
    }

    /// The name of a named build.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }
}

impl From<Column> for RuntimeId {
    fn from(column: Column) -> RuntimeId {
        RuntimeId { column, stage: Stage::Released, label: None }
    }
}

impl fmt::Display for RuntimeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.column)?;
        if let Stage::Prerelease(kind, number) = &self.stage {
            write!(f, "{kind}{number}")?;
        }
        self.label.iter().try_for_each(|label| write!(f, "-{label}"))
    }
}

impl FromStr for RuntimeId {
    type Err = Error;

    fn from_str(text: &str) -> Result<RuntimeId> {
        let lower = text.trim().to_ascii_lowercase();
        let parse = || {
            let (platform, rest) = match lower.split_once('-') {
                Some((platform @ ("rocm" | "cuda"), rest)) => (platform, rest),
                _ => ("rocm", &*lower),
            };
            let (version, label) = match rest.split_once('-') {
                Some((version, label)) => (version, Some(is_word(label).then_some(label)?)),
                None => (rest, None),
            };
            let letters = version.find(|c: char| c.is_ascii_lowercase());
            let (numbers, suffix) = version.split_at(letters.unwrap_or(version.len()));
            let stage = match suffix.trim_end_matches(|c: char| c.is_ascii_digit()) {
                "" => Stage::Released,
                kind @ ("a" | "b" | "rc") => {
                    Stage::Prerelease(kind.to_owned(), suffix[kind.len()..].parse().ok()?)
                }
                _ => return None,
            };
            let column = format!("{platform}-{numbers}").parse().ok()?;
            Some(RuntimeId { column, stage, label: label.map(str::to_owned) })
        };
        parse().ok_or_else(|| {
            anyhow!("{text:?} is not a version such as 7.2.4, 7.13.0a20260430 or cuda-13.0")
        })
    }
}

/// A kind of AMD GPU: a simulated one (`sim-gfx942`), or a real one (`gfx942`).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gpu {
    is_real: bool,
    architecture: String,
}

impl Gpu {
    /// The GPU of this architecture, such as `gfx942`.
    pub fn new(architecture: &str, is_simulated: bool) -> Result<Gpu> {
        let architecture = architecture.trim().to_ascii_lowercase();
        ensure!(
            is_word(&architecture) && !architecture.starts_with(SIMULATED),
            "{architecture:?} is not an architecture such as gfx942"
        );
        Ok(Gpu { is_real: !is_simulated, architecture })
    }

    /// Its architecture, such as `gfx942`.
    pub fn architecture(&self) -> &str {
        &self.architecture
    }

    /// Whether it is the simulator's.
    pub fn is_simulated(&self) -> bool {
        !self.is_real
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.is_real { "" } else { SIMULATED }, self.architecture)
    }
}

impl FromStr for Gpu {
    type Err = Error;

    fn from_str(text: &str) -> Result<Gpu> {
        let lower = text.trim().to_ascii_lowercase();
        match lower.strip_prefix(SIMULATED) {
            Some(architecture) => Gpu::new(architecture, true),
            None => Gpu::new(&lower, false),
        }
    }
}

/// A runtime on a GPU, written `7.2.4`, `7.2.4+sim-gfx942` or `7.2.4+gfx942`.
///
/// With no GPU it is on the *reference*: the simulated gfx1030 for ROCm, and an NVIDIA GPU for
/// CUDA. Setups sort by GPU (the reference, the simulated ones, the real ones), and then by age.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Setup {
    gpu: Option<Gpu>,
    runtime: RuntimeId,
}

impl Setup {
    /// A runtime on a GPU, or on the reference.
    pub fn new(runtime: RuntimeId, gpu: Option<Gpu>) -> Setup {
        let is_reference = |gpu: &Gpu| gpu.is_simulated() && gpu.architecture == REFERENCE;
        Setup { gpu: gpu.filter(|gpu| runtime.is_rocm() && !is_reference(gpu)), runtime }
    }

    /// Its runtime.
    pub fn runtime(&self) -> &RuntimeId {
        &self.runtime
    }

    /// Its GPU, unless that is the reference.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// Its runtime's platform and version numbers.
    pub fn column(&self) -> Column {
        self.runtime.column
    }

    /// Whether its runtime is ROCm, and not CUDA.
    pub fn is_rocm(&self) -> bool {
        self.runtime.is_rocm()
    }

    /// Whether its GPU is the simulator's.
    pub fn is_simulated(&self) -> bool {
        self.is_rocm() && self.gpu.as_ref().is_none_or(Gpu::is_simulated)
    }

    /// The same GPU under another runtime.
    pub fn with_runtime(&self, runtime: RuntimeId) -> Setup {
        Setup::new(runtime, self.gpu.clone())
    }

    /// The setup whose results this one's GPU is expected to give: for a real GPU the simulated one
    /// of its architecture, and for that the reference.
    pub(crate) fn model(&self) -> Option<Setup> {
        let gpu = self.gpu.as_ref()?;
        let simulated = gpu.is_real.then(|| Gpu { is_real: false, ..gpu.clone() });
        Some(Setup::new(self.runtime.clone(), simulated))
    }

    /// Whether a later setup carries this one's results forward. A named build is a side branch,
    /// which nothing follows.
    pub(crate) fn leads_to(&self, later: &Setup) -> bool {
        self < later
            && self.gpu == later.gpu
            && self.is_rocm() == later.is_rocm()
            && self.runtime.label.is_none()
    }

    /// What follows the `@` in the name of its snapshots, as in `rocm-7.2.4+gfx942`.
    pub fn file_key(&self) -> String {
        format!("{}{self}", if self.is_rocm() { "rocm-" } else { "" })
    }

    /// The same as a [`Key`], if one can say it: a release, on the reference or on a real GPU.
    pub(crate) fn key(&self) -> Option<Key> {
        let architecture = self.gpu.as_ref().map(|gpu| gpu.architecture.clone());
        (self.runtime.is_release() && self.gpu.as_ref().is_none_or(|gpu| gpu.is_real))
            .then(|| Key { column: self.column(), architecture })
    }
}

impl From<Column> for Setup {
    fn from(column: Column) -> Setup {
        Setup { gpu: None, runtime: column.into() }
    }
}

impl From<&Key> for Setup {
    fn from(key: &Key) -> Setup {
        let gpu = key.architecture.clone().map(|architecture| Gpu { is_real: true, architecture });
        Setup::new(key.column.into(), gpu)
    }
}

impl From<&Setup> for Setup {
    fn from(setup: &Setup) -> Setup {
        setup.clone()
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.runtime)?;
        self.gpu.iter().try_for_each(|gpu| write!(f, "+{gpu}"))
    }
}

impl FromStr for Setup {
    type Err = Error;

    fn from_str(text: &str) -> Result<Setup> {
        let Some((runtime, gpu)) = text.split_once('+') else {
            return Ok(Setup::new(text.parse()?, None));
        };
        let runtime: RuntimeId = runtime.parse()?;
        ensure!(runtime.is_rocm(), "{text:?} names a GPU, which only ROCm's results have");
        Ok(Setup::new(runtime, Some(gpu.parse().with_context(|| format!("in {text:?}"))?)))
    }
}

impl Serialize for Setup {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setups_read_as_they_are_written_and_sort_by_gpu_and_age() {
        let names = "6.4.1 6.4.3 6.4.3-amd 7.13.0a9 7.13.0a20260430 7.13.0rc1 7.13.0 10.0.0 \
                     cuda-13.0 6.4.3+sim-gfx942 7.2.4+sim-gfx942 6.4.3+gfx1030";
        let setups: Vec<Setup> = names.split(' ').map(|name| name.parse().unwrap()).collect();
        assert!(setups.is_sorted());
        assert_eq!(Vec::from_iter(setups.iter().map(Setup::to_string)).join(" "), names);
        assert_eq!(" ROCm-7.2.4+SIM-gfx1030".parse::<Setup>().unwrap().to_string(), "7.2.4");
        for text in ["", "7", "7.2.4x1", "7.2.4a", "7.2.4-", "7.2.4+", "7.2+../a", "cuda-13.0+a"] {
            assert!(text.parse::<Setup>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_runtime_is_known_by_its_name_in_the_catalogue_or_else_its_version() {
        let identify = |name| RuntimeId::identify(name, Column::Rocm(7, 13, 0)).to_string();
        assert_eq!(identify("7.13.0a20260430"), "7.13.0a20260430");
        assert_eq!(identify("MyBuild"), "7.13.0-mybuild");
        assert_eq!(["system", "/opt/rocm"].map(identify), ["7.13.0", "7.13.0"]);
    }
}

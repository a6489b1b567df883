//! Which GPUs' code a tape keeps.

use std::fmt;
use std::str::FromStr;

use crate::{Image, target, write_bundle};

/// The GPUs that hiptape simulates.
pub const SIMULATED: [&str; 6] = ["gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx942", "gfx90a"];

/// Whose code to keep, besides that of the GPU which ran it. It is spelled as its variants say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CodeFor {
    /// `recorded`: one simulated GPU's too, unless the recorded GPU is simulated itself.
    #[default]
    Recorded,
    /// `gfx942,gfx1100`: that, and these GPUs'.
    Also(Vec<String>),
    /// `all`: every GPU's.
    All,
    /// `none`: no code at all, for a tape that is only to be read.
    None,
}

impl CodeFor {
    /// The environment variable in which a launcher tells the recorder.
    pub const VARIABLE: &str = "HIPTAPE_CODE_FOR";
}

impl FromStr for CodeFor {
    type Err = String;

    fn from_str(text: &str) -> Result<CodeFor, String> {
        let gpu = |name: &str| match processor(name.trim()) {
            Some(gpu) if name.trim().starts_with(gpu) && target::machine(gpu).is_some() => {
                Ok(gpu.to_owned())
            }
            _ => Err(format!("{name:?} is not `recorded`, `all`, `none` or a GPU such as gfx942")),
        };
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "recorded" => CodeFor::Recorded,
            "all" => CodeFor::All,
            "none" => CodeFor::None,
            list => CodeFor::Also(list.split(',').map(gpu).collect::<Result<_, _>>()?),
        })
    }
}

impl fmt::Display for CodeFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            CodeFor::Recorded => f.write_str("recorded"),
            CodeFor::Also(gpus) => f.write_str(&gpus.join(",")),
            CodeFor::All => f.write_str("all"),
            CodeFor::None => f.write_str("none"),
        }
    }
}

/// The GPUs that a program ran on, and whose code is wanted.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    recorded: Vec<String>,
    wanted: CodeFor,
}

impl Selection {
    /// For a program that ran on these architectures.
    pub fn new(recorded: impl IntoIterator<Item = impl AsRef<str>>, wanted: CodeFor) -> Selection {
        let names = recorded.into_iter().filter_map(|it| Some(processor(it.as_ref())?.to_owned()));
        Selection { recorded: names.collect(), wanted }
    }

    /// Whether any code is kept.
    pub fn keeps_code(&self) -> bool {
        self.wanted != CodeFor::None
    }

    /// A bundle with only the entries to keep; `None` if that is all of them, or `image` is no bundle.
    pub fn trim(&self, image: &[u8]) -> Option<Vec<u8>> {
        let image = Image::parse(image).ok()?;
        let ids: Vec<_> = image.entries().map(|entry| entry.id).collect();
        let keeps = self.among(&ids);
        let kept: Vec<_> = image.entries().filter(|entry| keeps(entry.id)).collect();
        (kept.len() < ids.len()).then(|| write_bundle(&kept))
    }

    /// Whether an image whose entries have these ids surely has no code for the recorded GPU.
    pub fn lacks_code(&self, ids: &[impl AsRef<str>]) -> bool {
        // A distribution's runtime may run the code of a GPU's near relative.
        let is_near = |id: &str, gpu: &str| {
            runs_on(id, gpu) || processor(id).map(family) == Some(family(gpu)) && !is_gfx9(gpu)
        };
        let may_run =
            |id: &str| id.contains("spirv") || self.recorded.iter().any(|it| is_near(id, it));
        !self.recorded.is_empty() && !ids.iter().any(|id| may_run(id.as_ref()))
    }

    /// Says which of these entry ids or architectures to keep. If none is the recorded GPU's, there is
    /// no telling which one the runtime chose, so all are kept.
    pub(crate) fn among(&self, ids: &[&str]) -> impl Fn(&str) -> bool + use<> {
        let is_held = |gpu: &str| ids.iter().any(|id| runs_on(id, gpu));
        let mut gpus: Vec<&str> =
            self.recorded.iter().map(String::as_str).filter(|gpu| is_held(gpu)).collect();
        let keeps_all = gpus.is_empty() || self.wanted == CodeFor::All;
        if let [first, ..] = gpus[..]
            && !gpus.iter().any(|gpu| SIMULATED.contains(gpu))
        {
            let candidates = SIMULATED.into_iter().filter(|gpu| is_held(gpu));
            gpus.extend(candidates.min_by_key(|gpu| distance(first, gpu)));
        }
        if let CodeFor::Also(others) = &self.wanted {
            gpus.extend(others.iter().map(String::as_str));
        }
        let gpus: Vec<String> = gpus.into_iter().map(String::from).collect();
        move |id| keeps_all || processor(id).is_none() || gpus.iter().any(|gpu| runs_on(id, gpu))
    }
}

/// The processor in an entry's id or a target id: `gfx90a` in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn processor(id: &str) -> Option<&str> {
    id[id.find("gfx")?..].split([':', '+']).next().filter(|name| name.is_ascii())
}

fn runs_on(id: &str, gpu: &str) -> bool {
    processor(id).is_some_and(|own| own == gpu || Some(own) == target::generic_family(gpu))
}

/// A processor's name without its stepping.
fn family(gpu: &str) -> &str {
    &gpu[..gpu.len() - 1]
}

/// Whether it has 64-wide wavefronts only. The steppings of these differ in their instructions.
fn is_gfx9(gpu: &str) -> bool {
    gpu.starts_with("gfx9")
}

/// Less for a GPU whose kernels are more likely to have been launched alike.
fn distance(gpu: &str, other: &str) -> (bool, std::cmp::Reverse<usize>) {
    let shared = gpu.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    (is_gfx9(gpu) != is_gfx9(other), std::cmp::Reverse(shared))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELD: [&str; 8] = [
        "host-x86_64-unknown-linux--",
        "hipv4-amdgcn-amd-amdhsa--gfx1030",
        "hipv4-amdgcn-amd-amdhsa--gfx11-generic",
        "hipv4-amdgcn-amd-amdhsa--gfx1200",
        "hipv4-amdgcn-amd-amdhsa--gfx1201",
        "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+",
        "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-",
        "hipv4-amdgcn-amd-amdhsa--gfx950",
    ];

    fn kept(recorded: &str, wanted: &str) -> Vec<usize> {
        let keeps = Selection::new([recorded], wanted.parse().unwrap()).among(&HELD);
        (0..HELD.len()).filter(|&position| keeps(HELD[position])).collect()
    }

    #[test]
    fn the_recorded_gpu_is_kept_and_a_simulated_one_like_it() {
        assert_eq!(kept("gfx1030", "recorded"), [0, 1]);
        assert_eq!(kept("gfx90a:xnack-", "recorded"), [0, 5, 6]);
        assert_eq!(kept("gfx1102", "recorded"), [0, 2]);
        assert_eq!(kept("gfx1200", "recorded"), [0, 3, 4]);
        assert_eq!(kept("gfx950", "recorded"), [0, 5, 6, 7]);
        assert_eq!(kept("gfx1030", "GFX950, gfx1100"), [0, 1, 2, 7]);
    }

    #[test]
    fn all_is_kept_if_asked_or_if_the_runtimes_choice_is_unknown() {
        for (recorded, wanted) in
            [("gfx1030", "all"), ("gfx1031", "recorded"), ("nvptx", "recorded")]
        {
            assert_eq!(kept(recorded, wanted).len(), HELD.len(), "{recorded}");
        }
        assert!("gfx1".parse::<CodeFor>().is_err() && "".parse::<CodeFor>().is_err());
    }

    #[test]
    fn code_is_lacking_only_where_that_is_sure() {
        let lacks = |gpu| Selection::new([gpu], CodeFor::Recorded).lacks_code(&HELD);
        assert_eq!(
            ["gfx942", "gfx908", "gfx1031", "unknown"].map(lacks),
            [true, true, false, false]
        );
    }
}

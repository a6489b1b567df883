//! The GPU and the environment that a replay gets, and whether a runtime can replay there at all.

use std::env;

use anyhow::Result;
use hiptape_codeobj::Image;
use hiptape_protocol::switches;
use hiptape_runtimes::{Device, Gpu, Launch, SimArch, Version};
use hiptape_trace::Tape;

use super::{Replayer, Report, Target};
use crate::finding::Gap;
use crate::footprint::Probing;
use crate::recorded::Survey;
use crate::{Kernels, code};

/// Before it there is no virtual memory API, or one under which uploads do not arrive.
const FIRST_THAT_PLACES_MEMORY: Version = Version::new(6, 2, 0);
/// The most GPUs that the simulator has.
const MAX_GPUS: u32 = 16;
/// Streams beyond the fourth share queues, and releases differ in which do. With a queue for each,
/// a call waits only for the work that the runtime makes it wait for.
const QUEUE_FOR_EACH_STREAM: (&str, &str) = ("GPU_MAX_HW_QUEUES", "32");

/// The simulated GPU that suits a tape: the one that it was recorded on, or else one for its code.
pub(crate) fn sim_arch_for(tape: &Tape, survey: &Survey) -> SimArch {
    let for_code = || {
        let mut held =
            survey.images.iter().rev().filter_map(|it| code::bytes(tape, &it.payload).ok());
        held.find_map(|bytes| simulated_for(&bytes))
    };
    tape.architectures().find_map(SimArch::named).or_else(for_code).unwrap_or_default()
}

/// A simulated GPU that can run an image.
fn simulated_for(image: &[u8]) -> Option<SimArch> {
    let image = Image::parse(image).ok()?;
    SimArch::ALL.iter().copied().find(|it| image.code_object_for(it.name()).is_some())
}

impl Target {
    pub(super) fn can_place_memory(&self) -> bool {
        self.runtime.version().is_none_or(|version| version >= FIRST_THAT_PLACES_MEMORY)
    }
}

impl Replayer {
    pub(crate) fn gpu(&self, target: &Target) -> Gpu {
        Gpu::new(target.device.clone(), self.sim_arch)
    }

    /// A report with no findings yet, which holds a gap if the target cannot replay the tape.
    pub(super) fn blank_report(&self, target: &Target) -> Report {
        let mut report =
            Report::new(&target.runtime, self.gpu(target).to_string(), self.survey.calls);
        if self.options.kernels == Kernels::Stub {
            let stubs = "kernels were replaced by empty stubs: API results were compared, read-backs were not";
            report.notes.push(stubs.to_owned());
        }
        report.notes.extend(self.ignored_switches());
        report.unsupported.extend(self.unfit_code(target).or_else(|| self.unfit_runtime(target)));
        report
    }

    /// Why a runtime cannot replay the tape, if that is only for its age.
    pub(crate) fn too_old(&self, target: &Target) -> Option<String> {
        let gap = self.unfit_runtime(target).or_else(|| self.unfit_code(target))?;
        Some(format!("it{}", gap.reason.strip_prefix(&target.runtime.to_string())?))
    }

    /// The first image that the target cannot run.
    fn unfit_code(&self, target: &Target) -> Option<Gap> {
        let gpu = self.gpu(target);
        let mut images = self.survey.images.iter().filter(|it| self.options.reaches(it.call));
        images.find_map(|image| {
            let checked = code::bytes(&self.tape, &image.payload).and_then(|bytes| {
                if self.options.kernels == Kernels::Stub {
                    return Ok(());
                }
                code::check(&bytes, &target.runtime, gpu.architecture())
                    .map_err(|reason| reason + &way_on(&bytes, &gpu).unwrap_or_default())
            });
            Some(Gap::at(image.call, &image.function, checked.err()?))
        })
    }

    fn unfit_runtime(&self, target @ Target { runtime, .. }: &Target) -> Option<Gap> {
        let version = runtime.version()?;
        let reason = match self.gpu(target).sim_arch() {
            Some(gpu) if !gpu.is_known_to(version) => format!("{runtime} does not know a {gpu}"),
            _ if self.options.same_addresses && !target.can_place_memory() => {
                format!("{runtime} cannot place memory at given addresses; ROCm 6.2 and later can")
            }
            _ => return None,
        };
        Some(Gap::general(reason))
    }

    /// The launch of a player, with the recorded program's GPUs, switches and core limit.
    pub(super) fn launch(&self, target: &Target) -> Result<Launch> {
        let mut launch = Launch::on(&target.runtime, &self.gpu(target), env::current_exe()?);
        // The user's word comes first, and then the recorded program's.
        if !matches!(target.device, Device::Sim { gpus: Some(_) })
            && let Some(gpus) =
                self.tape.fact("gpus").and_then(|it| it.parse().ok()).or(self.survey.gpus())
        {
            launch = launch.gpus(MAX_GPUS.min(gpus));
        }
        // A tape with no switches is older than they are. It gets the user's, and no core file.
        let recorded = self.tape.switches();
        launch = launch.core_limit(recorded.as_ref().map_or(0, |it| it.core_limit.min(1)));
        let mut variables = recorded.map_or_else(switches::current, |it| it.variables);
        if matches!(self.probing, Probing::Hold(_)) {
            let (name, value) = QUEUE_FOR_EACH_STREAM;
            variables.insert(0, (name.to_owned(), value.to_owned()));
        }
        let asked = self.options.switches.iter();
        Ok(asked.fold(launch.switches(variables), |launch, (name, value)| launch.env(name, value)))
    }

    /// A note on the switches in the environment that the tape's take the place of.
    fn ignored_switches(&self) -> Option<String> {
        let recorded = self.tape.switches()?.variables;
        let is_ignored = |switch: &(String, String)| {
            !recorded.contains(switch) && self.options.switches.iter().all(|it| it.0 != switch.0)
        };
        let (name, value) = switches::current().into_iter().find(is_ignored)?;
        Some(format!(
            "the replay has the tape's switches, and not the environment's; `--switch {name}={value}` sets that one"
        ))
    }
}

/// What else to try where a GPU has no code in an image.
fn way_on(image: &[u8], gpu: &Gpu) -> Option<String> {
    let lacks_code = Image::parse(image).ok()?.code_object_for(gpu.architecture()).is_none();
    lacks_code.then(|| match simulated_for(image) {
        Some(other) => format!(", and `--sim-arch {other}` simulates a GPU that runs it"),
        None => format!("; the simulator has only {}", SimArch::names()),
    })
}

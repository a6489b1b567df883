//! How a scenario declares its cases: what each runs, what it needs, and what is known about it.

mod on;
mod second;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use on::{CUDA, On, ROCM, only, since, until};
pub use second::Pipe;

use crate::harness::Driver;

/// An area's name, and the function that declares its cases.
pub type Declaration = (&'static str, fn(&mut Area));

type Body = Box<dyn Fn(&str) + Send + Sync>;
type Script = Box<dyn Fn(&mut Driver) -> anyhow::Result<String> + Send + Sync>;

/// The cases of one area of the API. Their snapshots share a folder.
pub struct Area {
    name: &'static str,
    cases: Vec<Case>,
}

impl Area {
    /// The cases that a declaration adds.
    pub(crate) fn collect(&(name, declare): &Declaration) -> Vec<Case> {
        let mut area = Area { name, cases: Vec::new() };
        declare(&mut area);
        area.cases
    }

    /// Adds a case. `body` runs in a process of its own, under the recorder.
    pub fn case(&mut self, name: &str, body: impl Fn() + Send + Sync + 'static) -> Added<'_> {
        self.add(vec![(name.to_owned(), Box::new(move |_| body()))])
    }

    /// Adds a case named `{name}_{label}` for each labelled value.
    pub fn cases<T: Clone + Send + Sync + 'static>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, T)>,
        body: impl Fn(T) + Send + Sync + 'static,
    ) -> Added<'_> {
        let body = Arc::new(body);
        let bodies = values.into_iter().map(|(label, value)| {
            let body = Arc::clone(&body);
            (
                format!("{name}_{}", label.as_ref()),
                Box::new(move |_: &str| body(value.clone())) as _,
            )
        });
        self.add(bodies.collect())
    }

    /// Adds a case with two processes, which talk through a [`Pipe`]. `first` starts `second`, and
    /// the snapshot has the calls of both.
    pub fn two_processes(
        &mut self,
        name: &str,
        first: fn(&mut Pipe),
        second: fn(&mut Pipe),
    ) -> Added<'_> {
        self.add(vec![(name.to_owned(), Box::new(move |role| second::play(role, first, second)))])
    }

    /// Gives all the cases that `declare` adds, to say the same of each.
    pub fn group(&mut self, declare: impl FnOnce(&mut Area)) -> Added<'_> {
        let first = self.cases.len();
        declare(self);
        Added(&mut self.cases[first..])
    }

    /// Adds a case that takes any number of processes and writes its own snapshot.
    ///
    /// `script` runs in the harness, where there is no HIP, and returns the text. Each
    /// [`Driver::run`] starts a process that calls `body` with the script's argument.
    pub fn scripted(
        &mut self,
        name: &str,
        script: impl Fn(&mut Driver) -> anyhow::Result<String> + Send + Sync + 'static,
        body: impl Fn(&str) + Send + Sync + 'static,
    ) -> Added<'_> {
        let added = self.add(vec![(name.to_owned(), Box::new(body))]);
        added.0[0].script = Some(Box::new(script));
        added
    }

    fn add(&mut self, bodies: Vec<(String, Body)>) -> Added<'_> {
        let first = self.cases.len();
        self.cases.extend(bodies.into_iter().map(|(name, body)| Case {
            area: self.name,
            name,
            body,
            script: None,
            traits: Traits::default(),
        }));
        Added(&mut self.cases[first..])
    }
}

/// One section of a scenario, with its parameters.
pub(crate) struct Case {
    pub(crate) area: &'static str,
    pub(crate) name: String,
    pub(crate) body: Body,
    pub(crate) script: Option<Script>,
    pub(crate) traits: Traits,
}

impl Case {
    /// The name of the test, as in `event::record_null`.
    pub(crate) fn id(&self) -> String {
        format!("{}::{}", self.area, self.name)
    }
}

/// All that [`Added`] can say about a case.
#[derive(Default)]
pub(crate) struct Traits {
    pub(crate) about: Option<&'static str>,
    gpus: Option<u32>,
    pub(crate) functions: Vec<&'static str>,
    pub(crate) features: Vec<Feature>,
    pub(crate) environment: Vec<(&'static str, &'static str)>,
    pub(crate) skips: Vec<(On, &'static str)>,
    pub(crate) undefined: Vec<(On, &'static str)>,
    pub(crate) deviations: Vec<(On, &'static str)>,
    pub(crate) sleep: Duration,
    pub(crate) is_footprint: bool,
}

impl Traits {
    /// The number of GPUs that the case sees.
    pub(crate) fn gpus(&self) -> u32 {
        self.gpus.unwrap_or(1)
    }
}

/// The cases that were just added. Each method applies to all of them.
pub struct Added<'area>(&'area mut [Case]);

impl Added<'_> {
    fn each(self, change: impl Fn(&mut Traits)) -> Self {
        self.0.iter_mut().for_each(|case| change(&mut case.traits));
        self
    }

    /// Says more about the one case whose name ends in `_{label}`.
    pub fn with(self, label: &str, say: impl FnOnce(Added) -> Added) -> Self {
        let suffix = format!("_{label}");
        let mut matches = self.0.iter_mut().filter(|case| case.name.ends_with(&suffix));
        let (Some(case), None) = (matches.next(), matches.next()) else {
            panic!("exactly one case's name must end in {suffix}");
        };
        say(Added(std::slice::from_mut(case)));
        self
    }

    /// Files the case's drift under this function, and not under the first call that differs. For
    /// an effect that another call reveals, such as the nodes that a captured call leaves.
    pub fn about(self, function: &'static str) -> Self {
        self.each(|traits| traits.about = Some(function))
    }

    /// The case sees exactly this many GPUs (otherwise one), and is skipped where there are fewer.
    pub fn gpus(self, count: u32) -> Self {
        self.each(|traits| traits.gpus = Some(count))
    }

    /// Skips the case where the runtime lacks one of these functions. Calling an absent function
    /// skips it too, but only after a process was spent on it.
    pub fn needs(self, functions: &[&'static str]) -> Self {
        self.each(|traits| traits.functions.extend(functions))
    }

    /// Skips the case where the device lacks this feature.
    pub fn uses(self, feature: Feature) -> Self {
        self.each(|traits| traits.features.push(feature))
    }

    /// Sets an environment variable for the case.
    pub fn env(self, name: &'static str, value: &'static str) -> Self {
        self.each(|traits| traits.environment.push((name, value)))
    }

    /// Skips the case where it has no meaning.
    pub fn skip(self, on: On, reason: &'static str) -> Self {
        self.each(|traits| traits.skips.push((on, reason)))
    }

    /// The outcome varies from run to run here, so the case is neither run nor snapshotted.
    pub fn undefined(self, on: On, reason: &'static str) -> Self {
        self.each(|traits| traits.undefined.push((on, reason)))
    }

    /// Here the case is known to fail an assertion, crash or hang. Its snapshot must still match,
    /// and the run fails if it starts to pass.
    pub fn deviates(self, on: On, reason: &'static str) -> Self {
        self.each(|traits| traits.deviations.push((on, reason)))
    }

    /// The case measures the footprint, so it runs on the standard simulator only.
    pub(crate) fn footprint(self) -> Self {
        self.each(|traits| traits.is_footprint = true)
    }

    /// The case spends this long waiting, so it runs beside the others and gets that much more time.
    pub fn sleeps(self, seconds: u64) -> Self {
        self.each(|traits| traits.sleep = Duration::from_secs(seconds))
    }
}

/// Something that not every device can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Feature {
    /// Arrays, textures and surfaces.
    Images,
    /// `hipMallocManaged`.
    ManagedMemory,
    /// Stream-ordered allocation.
    MemoryPools,
    /// `hipMemCreate` and `hipMemMap`.
    VirtualMemory,
    /// Cooperative launches.
    CooperativeLaunch,
    /// `hipStreamWaitValue32` and its kin.
    StreamWaitValue,
    /// Device 0 can reach the memory of device 1.
    PeerAccess,
}

//! A replay, and the control replay that says whether its runtime is to blame.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail};
use hiptape_runtimes::{CATALOGUE, Error, Runtime, RuntimeSpec};

use crate::accept;
use crate::contrast::{self, Behaviour, Contrasts, Outcome};
use crate::finding::{Blame, Contrast, Finding, FindingKind, Unchecked};
use crate::recorded::is_crash;
use crate::replayer::{Progress, Replayer, Report, Target};

/// What a replay is compared with, besides the tape.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Control {
    /// A replay on the release that the tape is from, if that can be had.
    #[default]
    OwnRelease,
    /// A replay on this runtime.
    Runtime(Runtime),
    /// Nothing. The tape is replayed once.
    None,
}

impl Replayer {
    /// Replays the tape, and compares both with the tape and with a control replay on the same device.
    /// That shows leaks, waits and the device's answers, and whether the runtime is to blame for a
    /// finding. The replay's own tape goes to `output`, if any.
    pub fn check(
        &self,
        target: &Target,
        control: &Control,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let runtime = match control {
            Control::OwnRelease if self.is_from(&target.runtime) => Ok(target.runtime.clone()),
            _ if target.runtime.is_cuda() => Err("no ROCm runs on this GPU".to_owned()),
            Control::OwnRelease => match self.own_release() {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Interrupted(_))) => {
                    return Err(error);
                }
                found => found.map_err(|error| format!("{error:#}; `--control` names another")),
            },
            Control::Runtime(runtime) => Ok(runtime.clone()),
            Control::None => Err("none was asked for".to_owned()),
        };
        let mut replayer = self.clone();
        replayer.options.keep_going |= !self.options.accept.is_empty();
        let mut report = match runtime {
            Ok(runtime) if runtime != target.runtime => {
                let control = Target { runtime, device: target.device.clone() };
                replayer.check_against(target, &control, output, progress)?
            }
            _ if matches!(control, Control::None) => {
                let mut report = replayer.replay(target, output, progress)?;
                report.unchecked.extend(runtime.err().as_deref().map(without_control));
                report
            }
            own => replayer.check_alone(target, own.err(), output, progress)?,
        };
        report.accept(&self.options.accept);
        let is_used =
            |one: &accept::Acceptance| report.accepted.iter().any(|it| one.covers_finding(it));
        let unused = accept::unused(&self.options.accept, is_used);
        report.notes.extend(unused);
        if !self.options.keep_going {
            // Of the calls that leave the tape, the later ones may only follow from the first.
            let is_of_call = |it: &Finding| !it.kind.is_footprint() && it.kind != FindingKind::Exit;
            let first =
                report.findings.iter().find(|it| is_of_call(it) && it.certain).map(|it| it.call);
            report.findings.retain(|it| first.is_none_or(|first| it.call <= first));
        }
        Ok(report)
    }

    /// Whether the tape was recorded on this runtime.
    pub(crate) fn is_from(&self, runtime: &Runtime) -> bool {
        self.tape.fact("runtime") == Some(&runtime.to_string())
            || Path::new(&self.tape.header().library.path) == runtime.library()
    }

    /// The machine's ROCm if the tape is from it, or else the catalogue's build of the tape's release.
    /// No library is loaded from a path on the tape.
    pub(crate) fn own_release(&self) -> Result<Runtime> {
        if let Some(system) = Runtime::system().ok().filter(|it| self.is_from(it)) {
            return Ok(system);
        }
        let Some(title) = self.tape.fact("runtime") else {
            bail!("the tape does not name its release")
        };
        // Such as `ROCm 6.4.3`, `ROCm 6.4.3 in /opt/rocm` or `ROCm 7.2.4 (my-build)`.
        let name = title
            .strip_suffix(')')
            .and_then(|it| it.rsplit('(').next())
            .or(title.split(' ').nth(1));
        match name.filter(|name| !name.contains(['/', '='])).map(str::parse) {
            // AMD's own builds are too large to be fetched unasked.
            Some(Ok(RuntimeSpec::Release(it)))
                if it.fetched().is_some() || CATALOGUE.contains(it) =>
            {
                Ok(Runtime::fetch(it)?)
            }
            Some(Ok(RuntimeSpec::Release(it))) => {
                bail!("`hiptape runtime fetch {}` gets the tape's release", it.name())
            }
            _ => bail!("the tape is from {title}, which is not in the catalogue"),
        }
    }

    /// A replay on the tape's own release, or else with the reason why there is no control.
    fn check_alone(
        &self,
        target: &Target,
        no_control: Option<String>,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let mut report = self.replay(target, output, progress)?;
        if report.findings.iter().any(|it| it.kind == FindingKind::Value && it.certain) {
            let again = self.replay_briefly(target, None, progress)?;
            let unsteady: Vec<_> =
                contrast::call_disputes([&report, &again]).map(|it| it.call).collect();
            for finding in
                report.findings.iter_mut().filter(|it| unsteady.binary_search(&it.call).is_ok())
            {
                finding.blame = Some(Blame::Chance);
            }
        }
        match no_control {
            None => {
                excuse(&mut report, |it| it.destroyed.is_some() || it.kind == FindingKind::Exit)
            }
            Some(_) if report.horizon == 0 => {}
            Some(why) => {
                excuse(&mut report, |it| it.blame == Some(Blame::Chance));
                // Only the tape's own release could show whether the runtime crashed the program.
                let may_hide = self.tape.ending().is_some_and(is_crash) && report.exited_normally();
                report.unchecked.push(Unchecked { may_hide, ..without_control(&why) });
            }
        }
        Ok(report)
    }

    fn check_against(
        &self,
        target: &Target,
        control: &Target,
        output: Option<&Path>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Report> {
        let tested = Behaviour::of(self, target, output, progress)?;
        let mut report = Report::clone(&tested.report);
        if report.horizon == 0 {
            return Ok(report);
        }
        let mut as_far = self.clone();
        as_far.options.keep_going = true;
        if report.findings.first().is_some_and(|it| report.was_cut_short && !it.kind.is_fatal())
            && self.survey.threads.len() == 1
        {
            as_far.options.stop_at = Some(report.horizon - 1);
        }
        let control = Behaviour::of(&as_far, control, None, progress)?;
        if let Some(gap) =
            control.report.unsupported.first().filter(|_| control.report.horizon == 0)
        {
            report
                .unchecked
                .push(without_control(&format!("on {}: {}", control.report.runtime, gap.reason)));
            return Ok(report);
        }
        let found = contrast::between(self, [&control, &tested], &|_| true, progress)?;
        take_in(&mut report, &control.report, found);
        let is_excused = |it: &Finding| match it.blame {
            Some(Blame::Chance) => true,
            Some(Blame::Control) => {
                it.is_data() || it.destroyed.is_some() || it.kind == FindingKind::Exit
            }
            _ => false,
        };
        // Noise must not hide a change that comes after it.
        if !self.options.keep_going
            && report.was_cut_short
            && report.findings.iter().all(is_excused)
        {
            as_far.options.stop_at = self.options.stop_at;
            return as_far.check_against(target, &control.target, output, progress);
        }
        excuse(&mut report, is_excused);
        Ok(report)
    }
}

fn without_control(why: &str) -> Unchecked {
    Unchecked::new(format!(
        "leaks, waits and the device's answers, which take a control replay: {why}"
    ))
}

/// Adds to a report what the comparison with its control found.
fn take_in(report: &mut Report, control: &Report, found: Contrasts) {
    let Contrasts { differences, mut notices, unsteady, unchecked } = found;
    let is_of_call = |it: &&Contrast| !it.kind.is_footprint();
    let blamed: HashSet<_> = differences.iter().filter(is_of_call).map(|it| it.call).collect();
    let ends_alike = control.ending().is_some() && control.ending() == report.ending();
    for finding in &mut report.findings {
        finding.blame = match control.outcome(finding.call) {
            _ if blamed.contains(&finding.call) => Some(Blame::Release),
            _ if unsteady.contains(&finding.call) => Some(Blame::Chance),
            Some(Outcome::Differs { .. }) => Some(Blame::Control),
            _ => (finding.kind == FindingKind::Exit && ends_alike).then_some(Blame::Control),
        };
    }
    let is_tape_sound =
        report.findings.iter().all(|it| it.certain) && report.unsupported.is_empty();
    for contrast in differences {
        let Contrast { call, kind, ref function, ref field, ref before, ref after, .. } = contrast;
        // The control died at exit as the program did, and this runtime does not.
        let mends_exit = kind == FindingKind::Exit
            && report.exited_normally()
            && control.findings.iter().all(|it| it.call < call);
        if contrast.leak.as_ref().is_some_and(|leak| leak.side == 0) {
            notices.insert(0, Contrast { kind: FindingKind::Memory, ..contrast });
        } else if kind.is_footprint() || mends_exit {
            report.findings.push(Finding {
                certain: is_tape_sound || call < report.horizon,
                blame: Some(Blame::Release),
                leak: contrast.leak.clone(),
                context: contrast.line.iter().chain(&contrast.context).cloned().collect(),
                ..Finding::new(kind, call, function, field, [before.clone(), after.clone()])
            });
            report
                .unchecked
                .retain(|it| !(mends_exit && it.what.starts_with(Unchecked::CRASH_ON_TAPE)));
        }
    }
    report.findings.sort_by_key(|finding| finding.call);
    report.control = Some(control.runtime.clone());
    report.notices = notices;
    report.unchecked.extend(unchecked);
    let is_unreported =
        |call: &u64| report.findings.binary_search_by_key(call, |it| it.call).is_err();
    let varying: Vec<_> = unsteady.into_iter().filter(is_unreported).collect();
    report.unchecked.extend(varying.first().map(|&call| Unchecked {
        call: Some(call),
        times: Some(varying.len() as u64),
        ..Unchecked::new("calls whose waits or answers vary from run to run")
    }));
    if control.horizon < report.horizon {
        let what = format!(
            "leaks and waits from call {} on, where the control replay ended",
            control.horizon
        );
        report.unchecked.push(Unchecked::new(what));
    }
}

/// Makes the findings that a limit of hiptape's may explain uncertain, and names the limit.
fn excuse(report: &mut Report, is_excused: impl Fn(&Finding) -> bool) {
    let mut reasons = Vec::new();
    for finding in report.findings.iter_mut().filter(|it| it.certain && is_excused(it)) {
        finding.certain = false;
        reasons.push(limit_behind(finding));
    }
    reasons.sort_unstable();
    reasons.dedup();
    report.unchecked.extend(reasons.into_iter().map(Unchecked::new));
}

/// What a replay cannot check, if a finding shows on the tape's own release too, or varies.
pub(crate) fn limit_behind(finding: &Finding) -> &'static str {
    match finding.kind {
        _ if finding.destroyed.is_some() => {
            "calls on what was destroyed, where a runtime may read the program's heap, which is on no tape"
        }
        FindingKind::Exit => {
            "the end of the process: the program may have skipped the runtime's exit handlers"
        }
        _ if finding.is_data() => {
            "read-backs that no replay repeats; `--tolerance` allows for rounding"
        }
        _ => "results that vary from run to run",
    }
}

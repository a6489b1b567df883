//! Finds the versions at which a tape's behaviour changes.

mod layers;
mod result;
mod verdict;

use std::collections::BTreeMap;

use anyhow::Result;
use hiptape_runtimes::DeferredStop;

pub use self::result::{Bisection, Change, Layers, PassedOver};
use crate::contrast::{self, Behaviour, Contrasts};
use crate::finding::{Unchecked, count};
use crate::parallel;
use crate::replayer::{Progress, Replayer, Report, Target};

/// A longer list is searched by halving.
const MAX_IN_FULL: usize = 12;

/// A runtime that a bisection may replay on. It is fetched only if the search comes to it.
pub struct Candidate<'a> {
    name: String,
    fetch: Box<dyn Fn() -> Result<Option<Target>> + 'a>,
    is_optional: bool,
}

impl<'a> Candidate<'a> {
    /// A runtime that the user asked for. If it cannot replay the tape, the verdict says so.
    pub fn new(name: &str, fetch: impl Fn() -> Result<Target> + 'a) -> Candidate<'a> {
        Candidate {
            name: name.to_owned(),
            fetch: Box::new(move || fetch().map(Some)),
            is_optional: false,
        }
    }

    /// One that the search passes over if it predates the tape's code or GPU, or if `fetch` gives `None`.
    pub fn optional(name: &str, fetch: impl Fn() -> Result<Option<Target>> + 'a) -> Candidate<'a> {
        Candidate { name: name.to_owned(), fetch: Box::new(fetch), is_optional: true }
    }

    /// The runtime, as `--runtime` names it.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// How a bisection searches.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Search<'a> {
    /// Replays on every runtime, however many there are.
    pub is_exhaustive: bool,
    /// Mixes the libraries of the two runtimes of each change, to name the one that carries it.
    pub names_layers: bool,
    /// Is shown each runtime's replay as soon as that is done.
    pub on_replay: Option<&'a dyn Fn(&Report)>,
}

impl Replayer {
    /// Replays on every target, since a tape may meet several changes, and a change may be undone.
    pub fn bisect(&self, targets: &[Target], progress: &dyn Fn(Progress<'_>)) -> Result<Bisection> {
        let mut targets: Vec<_> = targets.iter().collect();
        targets.sort_by_key(|it| (it.runtime.place().is_none(), it.runtime.place()));
        let candidate = |it: &'_ Target| {
            let target = it.clone();
            Candidate::new(it.runtime.name(), move || Ok(target.clone()))
        };
        let candidates: Vec<_> = targets.into_iter().map(candidate).collect();
        self.search(&candidates, Search { is_exhaustive: true, ..Search::default() }, progress)
    }

    /// As [`bisect`](Self::bisect), among candidates that are in order, oldest first. Of a long list
    /// only those are replayed on that lie between two which differ.
    pub fn search(
        &self,
        candidates: &[Candidate<'_>],
        search: Search<'_>,
        progress: &dyn Fn(Progress<'_>),
    ) -> Result<Bisection> {
        let _tidy = DeferredStop::start();
        let mut replayer = self.clone();
        replayer.options.keep_going = true;
        let mut bisector = Bisector {
            replayer,
            candidates,
            search,
            progress,
            visited: BTreeMap::new(),
            passed_over: BTreeMap::new(),
        };
        if search.is_exhaustive || candidates.len() <= MAX_IN_FULL {
            bisector.visit(&Vec::from_iter(0..candidates.len()))?;
        } else {
            bisector.halve()?;
        }
        bisector.conclude()
    }
}

struct Bisector<'a> {
    replayer: Replayer,
    candidates: &'a [Candidate<'a>],
    search: Search<'a>,
    progress: &'a dyn Fn(Progress<'_>),
    /// By their position among the candidates.
    visited: BTreeMap<usize, Behaviour>,
    /// The reason for each.
    passed_over: BTreeMap<usize, String>,
}

impl Bisector<'_> {
    /// Replays on some candidates, side by side.
    fn visit(&mut self, positions: &[usize]) -> Result<()> {
        let mut targets = Vec::new();
        for &position in positions {
            match (self.candidates[position].fetch)()? {
                Some(target) => targets.push((position, target)),
                None => _ = self.passed_over.insert(position, "it could not be fetched".to_owned()),
            }
        }
        targets.retain(|(position, target)| {
            let reason =
                self.candidates[*position].is_optional.then(|| self.replayer.too_old(target));
            let Some(reason) = reason.flatten() else { return true };
            self.passed_over.insert(*position, reason);
            false
        });
        let (replayer, show) = (&self.replayer, self.search.on_replay);
        let jobs = targets.iter().map(|(_, target)| replayer.jobs(target)).min().unwrap_or(1);
        let replay = |number: usize, progress: &dyn Fn(Progress<'_>)| {
            Behaviour::of(replayer, &targets[number].1, None, progress)
        };
        let each = |it: &Behaviour| {
            show.into_iter().for_each(|show| show(&verdict::accepted(replayer, &it.report)))
        };
        let behaviours = parallel::run(targets.len(), jobs, &replay, self.progress, &each)?;
        if behaviours.len() > 1 {
            let prepare = |number: usize, progress: &dyn Fn(Progress<'_>)| {
                behaviours[number].prepare(progress)
            };
            parallel::run(behaviours.len(), jobs, &prepare, self.progress, &|()| {})?;
        }
        self.visited.extend(targets.iter().map(|(position, _)| *position).zip(behaviours));
        Ok(())
    }

    /// The first of these candidates that replays any of the tape.
    fn first_usable(
        &mut self,
        positions: impl IntoIterator<Item = usize>,
    ) -> Result<Option<usize>> {
        for position in positions {
            if !self.visited.contains_key(&position) && !self.passed_over.contains_key(&position) {
                self.visit(&[position])?;
            }
            if self.visited.get(&position).is_some_and(|it| it.report.horizon > 0) {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Splits each stretch whose ends differ, until the ends are neighbours.
    fn halve(&mut self) -> Result<()> {
        let all = 0..self.candidates.len();
        let ends = self.first_usable(all.clone())?.zip(self.first_usable(all.rev())?);
        let mut stretches = Vec::from_iter(ends);
        while let Some((first, last)) = stretches.pop() {
            if first + 1 >= last {
                continue;
            }
            let sides = [&self.visited[&first], &self.visited[&last]];
            let found = contrast::between(&self.replayer, sides, &|_| true, self.progress)?;
            let accepts =
                |it| self.replayer.options.accept.iter().any(|one| one.covers_contrast(it));
            if found.differences.iter().all(accepts) {
                continue;
            }
            let mut inner = Vec::from_iter(first + 1..last);
            inner.sort_by_key(|position| position.abs_diff(first.midpoint(last)));
            if let Some(middle) = self.first_usable(inner)? {
                stretches.extend([(middle, last), (first, middle)]);
            }
        }
        Ok(())
    }

    /// Compares each runtime with the one before it, and where that did not get as far, with those
    /// before that.
    fn contrasts(&self) -> Result<Vec<([&Behaviour; 2], Contrasts)>> {
        let behaviours: Vec<_> = self.visited.values().filter(|it| it.report.horizon > 0).collect();
        let mut all = Vec::new();
        for (index, later) in behaviours.iter().enumerate() {
            for (position, earlier) in behaviours[..index].iter().enumerate().rev() {
                let between = &behaviours[position + 1..index];
                let is_open = |call| between.iter().all(|other| !other.report.covers(call));
                let is_shared = |call| [earlier, later].iter().all(|it| it.report.covers(call));
                let is_needed = between.last().is_none_or(|nearest| {
                    let Report { horizon, calls, passed_over, .. } = &*nearest.report;
                    let mut uncovered = (*horizon..=*calls).chain(passed_over.iter().copied());
                    uncovered.any(|call| is_open(call) && is_shared(call))
                });
                if is_needed {
                    let sides = [*earlier, *later];
                    all.push((
                        sides,
                        contrast::between(&self.replayer, sides, &is_open, self.progress)?,
                    ));
                }
            }
        }
        Ok(all)
    }

    fn conclude(self) -> Result<Bisection> {
        let contrasts = self.contrasts()?;
        let mut bisection = verdict::of(&self.replayer, self.visited.values(), contrasts);
        for change in bisection.changes.iter_mut().filter(|_| self.search.names_layers) {
            let named = |name: &String| self.visited.values().find(|it| it.report.runtime == *name);
            if let Some(sides) = named(&change.from).zip(named(&change.to)) {
                let first = &change.differences[0];
                change.layers =
                    Some(layers::of(&self.replayer, sides.into(), first, self.progress)?);
            }
        }
        let unvisited = self.candidates.len() - self.visited.len() - self.passed_over.len();
        if unvisited > 0 {
            bisection.unchecked.push(Unchecked::new(format!(
                "{} between others that agree, which may hold a change that was undone; `--exhaustive` replays on all",
                count(unvisited as u64, "runtime")
            )));
        }
        for (position, reason) in self.passed_over {
            bisection
                .passed_over
                .push(PassedOver { runtime: self.candidates[position].name.clone(), reason });
        }
        Ok(bisection)
    }
}

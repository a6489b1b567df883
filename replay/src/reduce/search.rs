//! The search for the fewest calls that pass a test.

use anyhow::Result;

use super::dependencies::{Calls, Dependencies};

/// Says whether a set of calls shows the difference. `None` once time is up.
pub(super) type Test<'a> = dyn FnMut(&Calls) -> Result<Option<bool>> + 'a;

/// Holds the smallest set that is known to pass, which is always closed.
pub(super) struct Search<'a> {
    dependencies: &'a Dependencies,
    test: &'a mut Test<'a>,
    best: Calls,
    is_out_of_time: bool,
}

impl<'a> Search<'a> {
    /// The fewest calls, and whether none of them can go. All calls up to `last` are known to pass.
    pub(super) fn run(
        dependencies: &'a Dependencies,
        last: u64,
        test: &'a mut Test<'a>,
    ) -> Result<(Calls, bool)> {
        let best = (0..=last).collect();
        let mut search = Search { dependencies, test, best, is_out_of_time: false };
        for slice in dependencies.slices() {
            if search.passes(slice)? {
                break;
            }
        }
        search.find_causes(last)?;
        search.drop_single_calls(last)?;
        Ok((search.best, !search.is_out_of_time))
    }

    fn passes(&mut self, calls: Calls) -> Result<bool> {
        if calls == self.best {
            return Ok(true);
        }
        let answer = if self.is_out_of_time { None } else { (self.test)(&calls)? };
        self.is_out_of_time = answer.is_none();
        if answer == Some(true) {
            self.best = calls;
        }
        Ok(answer == Some(true))
    }

    /// Finds the calls that matter, earliest first. The shortest tail of the other calls that passes
    /// starts with one, and takes a number of tests that grows with the logarithm of its length.
    fn find_causes(&mut self, last: u64) -> Result<()> {
        let mut causes = self.dependencies.closure([last]);
        while !self.is_out_of_time {
            let others: Vec<u64> = self.best.difference(&causes).copied().collect();
            let with_tail = |length: usize| {
                let tail = &others[others.len() - length..];
                self.dependencies.closure(causes.iter().chain(tail).copied())
            };
            // Tails shorter than `too_short` fail, and one of `enough` calls passes.
            let (mut too_short, mut enough) = (0, others.len());
            while too_short < enough {
                let length = (too_short * 4).min(too_short.midpoint(enough));
                if self.passes(with_tail(length))? {
                    enough = length;
                } else {
                    too_short = length + 1;
                }
            }
            if enough == 0 {
                break;
            }
            let cause = others[others.len() - enough];
            causes = self.dependencies.closure(causes.into_iter().chain([cause]));
        }
        Ok(())
    }

    /// A call may have mattered only for the sake of one that has gone since.
    fn drop_single_calls(&mut self, last: u64) -> Result<()> {
        loop {
            let before = self.best.clone();
            for &call in before.iter().rev() {
                if self.is_out_of_time {
                    return Ok(());
                }
                let fewer = self.dependencies.without(&self.best, call);
                if fewer.contains(&last) {
                    self.passes(fewer)?;
                }
            }
            if self.best == before {
                return Ok(());
            }
        }
    }
}

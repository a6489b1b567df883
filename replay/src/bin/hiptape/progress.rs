//! A progress bar on stderr, for work that takes a while.

use std::time::{Duration, Instant};

use hiptape::Progress;
use indicatif::{ProgressBar, ProgressStyle};

/// Quicker work shows no progress.
const DELAY: Duration = Duration::from_millis(300);
/// Where stderr is no terminal, a line is written this often.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Runs `work`, and shows the progress that it reports.
pub(crate) fn shown<T>(work: impl FnOnce(&dyn Fn(Progress<'_>)) -> T) -> T {
    shown_with_output(|progress, _| work(progress))
}

/// As [`shown`]. What `work` prints meanwhile goes through its second argument, which lifts the bar.
pub(crate) fn shown_with_output<T>(
    work: impl FnOnce(&dyn Fn(Progress<'_>), &dyn Fn(&dyn Fn())) -> T,
) -> T {
    let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {wide_msg}");
    let bar = ProgressBar::no_length()
        .with_style(style.expect("the template is valid").progress_chars("=> "));
    let start = Instant::now();
    let logged = std::cell::Cell::new(start);
    let show = |Progress { stage, done, total, .. }: Progress<'_>| {
        if bar.is_hidden() && logged.get().elapsed() >= LOG_INTERVAL {
            logged.set(Instant::now());
            eprintln!("hiptape: {stage} ({}%)", done * 100 / total.max(1));
        } else if start.elapsed() >= DELAY {
            bar.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
            bar.set_message(stage.to_owned());
        }
    };
    let result = work(&show, &|print| bar.suspend(print));
    bar.finish_and_clear();
    result
}

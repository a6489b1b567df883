//! `hiptape show`

use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use hiptape_trace::normal::{self, NormalCall};
use hiptape_trace::{Call, Tape, printable, write_json_line};

use crate::Exit;

const EXAMPLES: &str = "\
Examples:
  hiptape show app.tape
  hiptape show app.tape --fold                     A long program, with its loops folded
  hiptape show app.tape --failed -n                Calls that failed, with their indices
  hiptape show app.tape --function 'hipGraph*'
  hiptape show app.tape --range 100..120 --raw     Real addresses, device facts and times
  hiptape show app.tape --json | jq .function

Exits with 2 if the tape is damaged, after printing what is left of it.";

/// Print a tape's calls, one a line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The tape
    tape: PathBuf,
    /// Print every call as recorded, with its index, thread and times in seconds
    #[arg(long)]
    raw: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
    /// Start each line with the call's index
    #[arg(short = 'n', long)]
    indices: bool,
    /// Print thread by thread, with one line for a run of registrations and one round of each loop
    #[arg(long, conflicts_with_all = ["raw", "json", "indices"])]
    fold: bool,
    #[command(flatten)]
    filter: Filter,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filter {
    /// Only these indices, from 0: N, A..B (without B), A-B (with B), A.. or ..B
    #[arg(long, value_parser = parse_range)]
    range: Option<RangeInclusive<u64>>,
    /// Only these functions; a `*` at the end matches any rest
    #[arg(long = "function", value_name = "NAME", value_delimiter = ',')]
    functions: Vec<String>,
    /// Only these threads, numbered from 0 by their first call
    #[arg(long = "thread", value_name = "N", value_delimiter = ',')]
    threads: Vec<u32>,
    /// Only calls that returned an error, or never returned
    #[arg(long, alias = "failures")]
    failed: bool,
}

#[derive(serde::Serialize)]
struct TimedCall<'a> {
    #[serde(flatten)]
    call: &'a NormalCall,
    entered_ns: u64,
    returned_ns: Option<u64>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Exit> {
    let tape = Tape::open(&args.tape)?;
    let (first, last) = args.filter.range.clone().map_or((0, u64::MAX), |it| it.into_inner());
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    if args.raw {
        for call in tape.scan().starting_at(first).calls().take_while(|call| call.index <= last) {
            let raw = normal::raw(&call);
            if args.filter.accepts(&raw) {
                args.print_raw(&mut out, &call, &raw)?;
            }
        }
    } else {
        let mut calls = normal::calls(&tape)
            .starting_at(first)
            .up_to(last)
            .filter(|call| args.filter.accepts(call));
        match args.fold {
            true => normal::write_folded(&tape, calls, &mut out)?,
            false => calls.try_for_each(|call| args.print(&mut out, &call))?,
        }
    }
    out.flush()?;
    tape.gaps().for_each(|gap| eprintln!("hiptape: unsupported: {}", printable(gap)));
    for failure in tape.recorder_failures() {
        eprintln!("hiptape: the recorder failed: {}", printable(failure));
    }
    tape.check_damage()?;
    Ok(Exit::Success)
}

impl Args {
    fn print(&self, out: &mut impl Write, call: &NormalCall) -> io::Result<()> {
        if self.json {
            return write_json_line(out, call);
        }
        if self.indices {
            write!(out, "{:>6} ", call.index)?;
        }
        if call.thread != 0 {
            write!(out, "[thread {}] ", call.thread)?;
        }
        writeln!(out, "{call}")
    }

    fn print_raw(&self, out: &mut impl Write, call: &Call, raw: &NormalCall) -> io::Result<()> {
        if self.json {
            let timed =
                TimedCall { call: raw, entered_ns: call.entered, returned_ns: call.returned };
            return write_json_line(out, &timed);
        }
        let seconds = |time: u64| {
            let (whole, part) = (time / 1_000_000_000, time % 1_000_000_000);
            std::fmt::from_fn(move |f| write!(f, "{whole}.{part:09}"))
        };
        write!(out, "{:>6} [thread {}] {} ", call.index, raw.thread, seconds(call.entered))?;
        if let Some(returned) = call.returned {
            write!(out, "+{} ", seconds(returned.saturating_sub(call.entered)))?;
        }
        writeln!(out, "{raw}")
    }
}

impl Filter {
    fn accepts(&self, call: &NormalCall) -> bool {
        let is_named =
            |pattern: &String| matches(pattern, &call.function) || matches(pattern, call.name());
        self.range.as_ref().is_none_or(|range| range.contains(&call.index))
            && (self.functions.is_empty() || self.functions.iter().any(is_named))
            && (self.threads.is_empty() || self.threads.contains(&call.thread))
            && (!self.failed || call.failed || call.result.is_none())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|name| name.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}

fn parse_range(text: &str) -> Result<RangeInclusive<u64>, String> {
    let index = |text: &str, default: u64| match text.trim() {
        "" => Ok(default),
        text => text.parse().map_err(|_| format!("`{text}` is not the index of a call")),
    };
    let (first, last) = if let Some((first, last)) = text.split_once("..=").or(text.split_once('-'))
    {
        (index(first, 0)?, Some(index(last, u64::MAX)?))
    } else if let Some((first, end)) = text.split_once("..") {
        (index(first, 0)?, index(end, u64::MAX)?.checked_sub(1))
    } else {
        (index(text, 1)?, Some(index(text, 0)?))
    };
    last.filter(|&last| first <= last).map(|last| first..=last).ok_or("the range is empty".into())
}

//! A bisection written up for a bug report, as Markdown or as a page.

mod document;

use std::path::{Path, PathBuf};

use anyhow::Result;
use hiptape::{Bisection, Change, Contrast, Verdict};
use hiptape_trace::Tape;

use self::document::Block;
use crate::output::check_output;

/// The most differences or notices that are written for one pair of runtimes.
const MAX_SHOWN: usize = 10;

/// `-o FILE`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct WriteUp {
    /// Also write the result up for a bug report: as a page if FILE ends in .html, else as Markdown
    #[arg(short, long, value_name = "FILE", conflicts_with = "all")]
    output: Option<PathBuf>,
}

impl WriteUp {
    /// Refuses, before any long work, a file that cannot be written.
    pub(crate) fn check(&self, tape: &Tape) -> Result<()> {
        self.output.iter().try_for_each(|path| check_output(tape.path(), path))
    }

    /// Writes the file, if one is asked for.
    pub(crate) fn write(&self, bisection: &Bisection, tape: &Tape) -> Result<()> {
        let Some(path) = &self.output else { return Ok(()) };
        let (title, blocks) = (title(bisection), blocks(bisection, tape));
        let extension = path.extension().unwrap_or_default();
        let text = match ["html", "htm"].iter().any(|it| extension.eq_ignore_ascii_case(it)) {
            true => document::html(&title, &blocks),
            false => document::markdown(&blocks),
        };
        hiptape_drift::cli::write(path, &text)
    }
}

/// What a bisection found, for a reader who has neither the tape nor hiptape. Of the recorded command
/// it names only the program, whose arguments may be private.
fn blocks(bisection: &Bisection, tape: &Tape) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(1, title(bisection))];
    blocks.push(Block::Paragraph(
        "The HIP calls of one run of a program were recorded, and then made again on each runtime \
         below.",
    ));
    blocks.push(recording(bisection, tape));
    let replays = (bisection.replays.iter())
        .map(|it| vec![it.runtime.clone(), it.device.clone(), it.summary()]);
    blocks.push(table(&["Runtime", "GPU", "Result"], replays));

    for change in &bisection.changes {
        add_change(&mut blocks, change, bisection);
    }
    for Change { from, to, differences, .. } in &bisection.notices {
        blocks.push(Block::Heading(2, format!("Notices in {to}, against {from}")));
        let row = |it: &Contrast| {
            vec![it.function.clone(), it.label(), it.before.clone(), it.after.clone()]
        };
        blocks.push(table(
            &["Function", "What", from, to],
            differences.iter().take(MAX_SHOWN).map(row),
        ));
        blocks.extend(more(differences));
    }
    let limits = limits(bisection);
    if !limits.is_empty() {
        blocks.extend([
            Block::Heading(2, "What this does not cover".to_owned()),
            Block::Code(limits),
        ]);
    }
    if let Some(Change { from, to, .. }) = bisection.changes.first() {
        let runtimes = format!("--runtime {} --runtime {}", quoted(from), quoted(to));
        blocks.push(Block::Heading(2, "To reproduce it".to_owned()));
        blocks.push(Block::Paragraph(
            "With the recording as app.tape, and any further options that the bisection had, \
             these commands show the first change and write a C++ program with only the calls \
             that it takes.",
        ));
        blocks.push(Block::Code(vec![
            format!("hiptape bisect app.tape {runtimes}"),
            format!("hiptape reduce app.tape {runtimes} -o small.tape"),
            "hiptape export small.tape --format cpp -o repro.cpp".to_owned(),
        ]));
    }
    blocks
}

/// A runtime's name as one word of a shell.
fn quoted(name: &str) -> String {
    match name.chars().all(|c| c.is_ascii_alphanumeric() || "./-_+=".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', "'\\''")),
    }
}

fn title(bisection: &Bisection) -> String {
    let first =
        bisection.changes.first().and_then(|change| Some((change, change.differences.first()?)));
    match (first, bisection.verdict) {
        (Some((Change { from, to, .. }, first)), _) => {
            format!("{} changes from {from} to {to}", first.function)
        }
        (None, Verdict::Same) => "No runtime changes the program's behaviour".to_owned(),
        (None, Verdict::Different) => {
            "The replays differ from the recording, but not steadily from each other".to_owned()
        }
        (None, Verdict::CouldNotTell) => {
            "No change was found, but not all could be checked".to_owned()
        }
    }
}

fn table(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Block {
    Block::Table(heads.iter().map(|&head| head.to_owned()).collect(), rows.into_iter().collect())
}

fn recording(bisection: &Bisection, tape: &Tape) -> Block {
    let header = tape.header();
    let program = header.command.first().and_then(|it| Path::new(it).file_name()?.to_str());
    let cells =
        [program, tape.fact("runtime").or(Some(&header.library.version)), tape.fact("device")];
    let cells = cells.map(|cell| cell.filter(|it| !it.is_empty()).unwrap_or("unknown").to_owned());
    let calls = bisection.replays.first().map_or(0, |replay| replay.calls).to_string();
    let row = cells.into_iter().chain([calls, env!("CARGO_PKG_VERSION").to_owned()]);
    table(&["Program", "Recorded on", "GPU", "Calls", "hiptape"], [row.collect()])
}

fn add_change(blocks: &mut Vec<Block>, change: &Change, bisection: &Bisection) {
    let Change { from, to, differences, layers, .. } = change;
    blocks.push(Block::Heading(2, format!("From {from} to {to}")));
    for it in differences.iter().take(MAX_SHOWN) {
        blocks.push(Block::Heading(3, format!("Call {}, {}", it.call, it.function)));
        let lines = Vec::from_iter(it.line.iter().chain(&it.context).cloned());
        blocks.extend((!lines.is_empty()).then_some(Block::Code(lines)));
        blocks.push(table(
            &["What", from, to],
            [vec![it.label(), it.before.clone(), it.after.clone()]],
        ));
    }
    blocks.extend(more(differences));
    if let Some(layers) = layers {
        let title = layers.carrier.as_ref().map(|carrier| format!("The change is in {carrier}"));
        let title =
            title.unwrap_or_else(|| "No one library could be shown to carry the change".to_owned());
        blocks.extend([Block::Heading(3, title), Block::Code(layers.evidence.clone())]);
    }
    let replay = bisection.replays.iter().find(|replay| replay.runtime == *to);
    if let Some(output) = replay.map(|it| &it.runtime_output).filter(|it| !it.is_empty()) {
        blocks
            .extend([Block::Heading(3, format!("What {to} printed")), Block::Code(output.clone())]);
    }
}

fn more(differences: &[Contrast]) -> Option<Block> {
    let left = differences.len().checked_sub(MAX_SHOWN).filter(|&left| left > 0)?;
    Some(Block::Code(vec![format!("and {left} more")]))
}

fn limits(bisection: &Bisection) -> Vec<String> {
    let gaps = (bisection.replays.iter()).filter_map(|replay| {
        Some(format!("on {}, {}", replay.runtime, replay.unsupported.first()?))
    });
    let passed_over =
        bisection.passed_over.iter().map(|it| format!("passed over {}: {}", it.runtime, it.reason));
    let accepted = bisection.accepted.iter().map(|it| {
        format!("accepted differences from {} to {}: {}", it.from, it.to, it.differences.len())
    });
    let unchecked = bisection.unchecked.iter().map(ToString::to_string);
    gaps.chain(passed_over)
        .chain(accepted)
        .chain(unchecked)
        .chain(bisection.notes.iter().cloned())
        .collect()
}

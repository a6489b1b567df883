//! Follows docs/tutorial.md, and holds each command to the output that the page shows.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::Run;

const PAGE: &str = include_str!("../../../docs/tutorial.md");
/// What the script prints after each command.
const MARK: &str = "\n-- end of a command --\n";

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    PAGE.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |it| it.strip_prefix(language)?.strip_prefix('\n'))
}

/// Whether a line is one that the page shows, in which `...` may stand for its start or its end.
fn fits(line: &str, shown: &str) -> bool {
    match (shown.strip_prefix("..."), shown.strip_suffix("...")) {
        (Some(end), _) => line.ends_with(end),
        (_, Some(start)) => line.starts_with(start),
        _ => line == shown,
    }
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let mut steps: Vec<(String, Vec<&str>)> = Vec::new();
    for line in blocks("console").flat_map(str::lines) {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(command), _) => steps.push((command.to_owned(), Vec::new())),
            (None, Some((command, _))) if command.ends_with('\\') => {
                *command += &format!("\n{line}")
            }
            (None, Some((_, shown))) => shown.extend((line != "...").then_some(line)),
            (None, None) => panic!("{line:?} follows no command"),
        }
    }
    // The mark keeps the exit status for an `echo $?` that follows.
    let step = |(command, _): &(String, _)| {
        format!("{command}\nstatus=$?; printf '{MARK}%s\\n' $status; (exit $status)\n")
    };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("app.cpp"), blocks("cpp").next().unwrap()).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_hiptape")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell.arg("-c").arg(format!("exec 2>&1\n{}", String::from_iter(steps.iter().map(step))));
    shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
    let printed = shell.current_dir(&folder).ran().stdout;

    let parts: Vec<_> = printed.split(MARK).collect();
    assert_eq!(parts.len(), steps.len() + 1, "{printed}");
    for ((command, shown), parts) in steps.iter().zip(parts.windows(2)) {
        let (output, status) = (parts[0], parts[1].lines().next().unwrap());
        assert!(
            status == "0" || status == "1" && !shown.is_empty(),
            "{command} gave {status}:\n{output}"
        );
        let mut lines = output.lines().skip(usize::from(*command != steps[0].0));
        for shown in shown {
            assert!(
                lines.any(|line| fits(line, shown)),
                "{command} did not print {shown:?}:\n{output}"
            );
        }
    }
}

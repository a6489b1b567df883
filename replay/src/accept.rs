//! Differences that a user has reviewed, and that no longer fail a run.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use hiptape_trace::{printable, without_revision};

use crate::finding::{Contrast, EXIT, Finding, FindingKind};

/// The largest file of acceptances.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A kind of difference, written `FUNCTION`, `FUNCTION:FIELD` or `FUNCTION:FIELD=VALUE`.
///
/// It names no call and no release, so it holds for a new recording of the program too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acceptance {
    function: String,
    field: Option<String>,
    value: Option<String>,
}

impl Acceptance {
    /// Reads a file with one acceptance on a line. `#` starts a comment.
    pub fn read_file(path: &Path) -> Result<Vec<Acceptance>> {
        let read = || {
            ensure!(fs::metadata(path)?.len() <= MAX_FILE_BYTES, "it is larger than 1 MiB");
            Ok(fs::read_to_string(path)?)
        };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        // One such line end after a comment would hide all the lines after it.
        ensure!(
            !text.lines().any(|line| line.contains('\r')),
            "{}: a line ends in a carriage return alone",
            path.display()
        );
        let lines = text.trim_start_matches('\u{feff}').lines().map(without_comment).zip(1..);
        let parse = |(line, number): (&str, u32)| {
            let parsed = line.parse().map_err(anyhow::Error::msg);
            parsed.with_context(|| format!("{}, line {number}", path.display()))
        };
        lines.filter(|(line, _)| !line.is_empty()).map(parse).collect()
    }

    /// The narrowest acceptance of a difference that holds from run to run.
    pub(crate) fn of(kind: FindingKind, function: &str, field: &str, value: &str) -> Acceptance {
        let is_word =
            value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let is_steady = kind != FindingKind::Leak && field != crate::finding::READ_BACK;
        Acceptance {
            function: without_revision(function).to_owned(),
            field: Some(field.to_owned()),
            value: (is_word && is_steady && !value.is_empty()).then(|| value.to_owned()),
        }
    }

    fn covers(&self, function: &str, field: &str, values: [&str; 2]) -> bool {
        without_revision(function).eq_ignore_ascii_case(without_revision(&self.function))
            && self.field.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(field))
            && (self.value.as_ref())
                .is_none_or(|it| values.iter().any(|value| it.eq_ignore_ascii_case(value)))
    }

    pub(crate) fn covers_finding(&self, it: &Finding) -> bool {
        self.covers(&it.function, &it.field, [&it.replayed; 2])
    }

    /// The value may be either runtime's, since a later release may undo a change.
    pub(crate) fn covers_contrast(&self, it: &Contrast) -> bool {
        self.covers(&it.function, &it.field, [&it.before, &it.after])
    }
}

/// A line up to a `#` that starts it or follows a space, and without the space round it.
fn without_comment(line: &str) -> &str {
    let mut marks = line.match_indices('#').map(|(at, _)| &line[..at]);
    marks.find(|head| head.is_empty() || head.ends_with(char::is_whitespace)).unwrap_or(line).trim()
}

impl FromStr for Acceptance {
    type Err = String;

    fn from_str(text: &str) -> Result<Acceptance, String> {
        let split = |text: &str, mark| match text.split_once(mark) {
            Some((head, tail)) => (head.trim().to_owned(), Some(tail.trim().to_owned())),
            None => (text.trim().to_owned(), None),
        };
        let (head, value) = split(text, '=');
        let (function, field) = split(&head, ':');
        let name = function.to_ascii_lowercase();
        let is_function = (name == EXIT || name.trim_start_matches('_').starts_with("hip"))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_whole = (field.is_some() || value.is_none())
            && field.iter().chain(&value).all(|part| !part.is_empty());
        if !(is_function && is_whole) {
            return Err(format!(
                "expected FUNCTION[:FIELD[=VALUE]], such as hipEventDestroy:waits=yes, and found {text:?}"
            ));
        }
        Ok(Acceptance { function, field, value })
    }
}

impl fmt::Display for Acceptance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.function).fmt(f)?;
        self.field.iter().try_for_each(|field| write!(f, ":{}", printable(field)))?;
        self.value.iter().try_for_each(|value| write!(f, "={}", printable(value)))
    }
}

/// Writes how to accept the first few kinds of difference. Names from a tape are offered only if a
/// shell takes them as they are.
pub(crate) fn write_hint(
    f: &mut fmt::Formatter<'_>,
    all: impl Iterator<Item = Acceptance>,
) -> fmt::Result {
    const MAX_SHOWN: usize = 3;
    let is_plain = |it: &String| {
        it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-:=.".contains(&byte))
    };
    let mut flags = Vec::new();
    for text in all.map(|it| it.to_string()).filter(is_plain) {
        let flag = format!("--accept {text}");
        if flags.len() < MAX_SHOWN && !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    if flags.is_empty() { Ok(()) } else { writeln!(f, "once reviewed: {}", flags.join(" ")) }
}

/// A note on the acceptances that nothing needed, if there are any.
pub(crate) fn unused(all: &[Acceptance], is_used: impl Fn(&Acceptance) -> bool) -> Option<String> {
    let unused: Vec<_> = all.iter().filter(|it| !is_used(it)).collect();
    let others = (unused.len() > 1).then(|| format!(" and {} more", unused.len() - 1));
    let first = unused.first()?;
    Some(format!("accepted, but not seen: {first}{}", others.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_come_from_any_editor() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}# reviewed\r\n\r\n HIPFREE : Device_Memory  # a cache\r\nhipMalloc:ptr=device#2\r\n";
        fs::write(&file, text).unwrap();
        let [free, malloc] = &Acceptance::read_file(file.path()).unwrap()[..] else { panic!() };
        assert!(free.covers("hipFree", "device_memory", ["none", "4 MiB"]));
        assert!(!free.covers("hipFree", "result", ["hipSuccess"; 2]));
        assert!(malloc.covers("hipMalloc", "ptr", ["null", "device#2"]));
        assert!(!malloc.covers("hipMalloc", "ptr", ["null", "device#3"]));
        fs::write(&file, "# reviewed\rhipFree").unwrap();
        assert!(Acceptance::read_file(file.path()).is_err());
    }

    #[test]
    fn a_bad_line_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for bad in ["hipFree=1", "hipFree:", "waits", "hipFree waits"] {
            fs::write(&file, format!("hipFree\n\n{bad}\n")).unwrap();
            let error = format!("{:#}", Acceptance::read_file(file.path()).unwrap_err());
            assert!(error.contains("line 3") && error.contains(bad), "{error}");
        }
    }
}

//! A catalogue as a TOML file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::source::{Source, is_http};
use crate::host::folder_of;
use crate::version::{Place, Version};

/// The largest file that is read. It has room for some ten thousand entries.
const MAX_BYTES: u64 = 4 << 20;

/// What `--runtime` takes besides names.
const KEYWORDS: [&str; 3] = ["all", "cuda", "system"];

/// A catalogue file that cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|it| format!(", line {it}")).unwrap_or_default())]
pub struct CatalogueError {
    pub(crate) path: PathBuf,
    pub(crate) line: Option<usize>,
    pub(crate) cause: String,
}

/// When a release is used without being named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Take {
    #[default]
    Always,
    /// `all` fetches it. A default takes it once it has been fetched.
    OnRequest,
    OnceFetched,
    ByName,
}

/// One runtime of a catalogue.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) hip: Option<Version>,
    pub(crate) take: Take,
    pub(crate) source: Source,
    /// The line of its name.
    pub(crate) line: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    runtime: Vec<Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    name: Spanned<String>,
    version: Option<Spanned<String>>,
    hip: Option<Spanned<String>>,
    #[serde(default)]
    take: Take,
    source: Source,
}

/// The text of a file, which is empty if there is no file.
pub(crate) fn read(path: &Path) -> Result<String, CatalogueError> {
    let failed = |cause| CatalogueError { path: path.to_owned(), line: None, cause };
    let mut text = String::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text)) {
        Ok(size) if size as u64 > MAX_BYTES => Err(failed("it is larger than 4 MiB".to_owned())),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error.to_string())),
        _ => Ok(text),
    }
}

/// The entries in the text of the file at `path`, from whose folder relative paths start.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Vec<Entry>, CatalogueError> {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_at = |offset| line_ends.partition_point(|&end| end < offset) + 1;
    let failed = |offset: Option<usize>, cause| CatalogueError {
        path: path.to_owned(),
        line: offset.map(line_at),
        cause,
    };
    let document: Document = toml::from_str(text)
        .map_err(|error| failed(error.span().map(|it| it.start), error.message().to_owned()))?;

    let mut names = HashSet::new();
    let entry = |Table { name, version, hip, take, mut source }| {
        let at = |value: &Spanned<String>| {
            let offset = value.span().start;
            move |cause| failed(Some(offset), cause)
        };
        let (wrong, line) = (at(&name), line_at(name.span().start));
        let name = checked_name(name.get_ref()).map_err(wrong)?;
        if !names.insert(name.clone()) {
            return Err(wrong(format!("{name} is listed twice")));
        }
        let place = match version {
            Some(version) => version.get_ref().parse().map_err(at(&version))?,
            None => Place::at_start_of(&name).ok_or_else(|| {
                wrong(format!("{name} needs a `version`, since its name does not start with one"))
            })?,
        };
        let hip = hip.map(|hip| hip.get_ref().parse().map_err(at(&hip))).transpose()?;
        source.check().map_err(|cause| wrong(format!("the source of {name}: {cause}")))?;
        match &mut source {
            Source::Folder(folder) => *folder = folder_of(path).join(&*folder),
            Source::Archive { url, .. } if !is_http(url) => {
                *url = folder_of(path).join(&*url).display().to_string();
            }
            _ => {}
        }
        Ok(Entry { name, place, hip, take, source, line })
    };
    document.runtime.into_iter().map(entry).collect()
}

/// A name in lower case, or why a runtime cannot have it. It is also the name of files.
pub(crate) fn checked_name(name: &str) -> Result<String, String> {
    let lower = name.trim().to_ascii_lowercase();
    let is_plain = lower.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    if !is_plain || !lower.starts_with(char::is_alphanumeric) || lower.len() > 64 {
        return Err(format!(
            "{name:?} cannot be a name: it takes up to 64 letters, digits, dots, hyphens and \
             underscores, and starts with a letter or a digit"
        ));
    }
    if KEYWORDS.contains(&&*lower) {
        return Err(format!("{name:?} cannot be a name: --runtime gives it another meaning"));
    }
    Ok(lower)
}

impl Entry {
    /// The entry as it is written in a file.
    pub(crate) fn to_toml(&self) -> Result<String, toml::ser::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            name: &'a str,
            version: String,
            hip: Option<String>,
            source: &'a Source,
        }
        #[derive(Serialize)]
        struct Document<'a> {
            runtime: [Written<'a>; 1],
        }
        let (version, hip) = (self.place.to_string(), self.hip.map(|hip| hip.to_string()));
        let written = Written { name: &self.name, version, hip, source: &self.source };
        toml::to_string(&Document { runtime: [written] })
    }

    /// `text`, in which this entry was found, without it. Other lines stay as they are.
    pub(crate) fn cut_from(&self, text: &str) -> Option<String> {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let is_header = |line: &&str| line.trim_start_matches(['\u{feff}', ' ']).starts_with("[[");
        let start = lines.get(..self.line)?.iter().rposition(is_header)?;
        let rest = &lines[self.line..];
        let own = &rest[..rest.iter().position(is_header).unwrap_or(rest.len())];
        // A comment above the next entry is that entry's.
        let comments = own.iter().rev().take_while(|line| line.starts_with('#')).count();
        Some([&lines[..start], &rest[own.len() - comments..]].concat().concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str =
        "[[runtime]]\nname = \"Mine\"\nversion = \"7.1\"\nsource.folder = \"rocm\"\n";

    fn parsed(text: &str) -> Result<Vec<Entry>, String> {
        parse(text, "/home/catalogue.toml".as_ref()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_and_crlf_change_nothing() {
        for text in [GOOD.to_owned(), format!("\u{feff}\n{GOOD}").replace('\n', "\r\n")] {
            let [entry] = &parsed(&text).unwrap()[..] else { panic!("not one entry") };
            assert_eq!((&*entry.name, entry.place.to_string()), ("mine", "7.1.0".to_owned()));
            assert_eq!(entry.source, Source::Folder("/home/rocm".into()));
        }
    }

    #[test]
    fn a_mistake_gets_its_line_and_cause() {
        for (good, bad, line, cause) in [
            ("\"7.1\"", "\"seven\"", 3, "not a version"),
            ("\"7.1\"", "\"7.1", 3, "string"),
            ("version =", "verson =", 3, "unknown field `verson`"),
            ("version = \"7.1\"", "", 2, "needs a `version`"),
            ("Mine", "../up", 2, "cannot be a name"),
            ("Mine", "ALL", 2, "another meaning"),
            ("source.folder", "source.ftp", 4, "unknown variant `ftp`"),
            ("source.folder = \"rocm\"", "", 1, "missing field `source`"),
            ("folder = \"rocm\"", "archive = { url = 'a', sha256 = 'f' }", 2, "64 hexadecimal"),
            ("folder = \"rocm\"", "pip.requirement = '--help'", 2, "cannot be one of"),
            ("\"rocm\"\n", &format!("\"rocm\"\n{GOOD}"), 6, "listed twice"),
        ] {
            let message = parsed(&GOOD.replace(good, bad)).unwrap_err();
            let start = format!("/home/catalogue.toml, line {line}: ");
            assert!(message.starts_with(&start) && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn an_entry_is_cut_out_and_the_rest_is_kept() {
        let other = format!("# The other.\n{}", GOOD.replace("Mine", "other"));
        let text = format!("# Ours.\n\n{GOOD}\n{other}");
        assert_eq!(
            parsed(&text).unwrap()[0].cut_from(&text).unwrap(),
            format!("# Ours.\n\n{other}")
        );
    }
}

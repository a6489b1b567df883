//! How a change that waits for review reads.

use std::fmt::Write;

use crate::{Entry, text};

impl Entry {
    /// What accepting would change, version by version. A snapshot is shown against the one that it
    /// replaces or, for a version that had none, against the version before.
    pub fn describe(&self) -> String {
        let Entry { accepted, proposed } = self;
        let mut steps: Vec<(Vec<String>, String)> = Vec::new();
        let mut previous = None;
        for column in proposed.columns() {
            let (old, new) = (accepted.result(column), proposed.result(column));
            let news = match new {
                Some(Ok(new))
                    if old.and_then(Result::ok).map(|old| &old.text) != Some(&new.text) =>
                {
                    let base = old.and_then(Result::ok).or(previous);
                    Some(text::diff(base.map_or("", |base| &base.text), &new.text))
                }
                Some(Err(absence)) if old != new => Some(format!("{absence}\n")),
                _ => None,
            };
            previous = new.and_then(Result::ok).or(previous);
            match (news, steps.last_mut()) {
                (None, _) => {}
                (Some(news), Some((versions, last))) if news == *last => {
                    versions.push(column.to_string())
                }
                (Some(news), _) => steps.push((vec![column.to_string()], news)),
            }
        }
        for (key, new) in accepted.pending(proposed) {
            if key.architecture.is_some() {
                let old = accepted.held(&key).map_or("", |(_, old)| &old.text);
                steps.push((vec![key.to_string()], text::diff(old, &new.text)));
            }
        }
        steps.iter().fold(String::new(), |mut out, (versions, news)| {
            let news = if news.is_empty() { "as on the version before\n" } else { news };
            let _ = write!(out, "--- on {}\n{news}", versions.join(", "));
            out
        })
    }
}

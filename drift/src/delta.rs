//! Texts that differ in some of their sections: stores only those, and carries them forward.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

/// The first line of a file that holds only some sections.
const PARTIAL: &str = "(only the sections that differ)";

/// A text cut before each line `## label`. The pieces are kept by their first lines; what comes
/// before the first section has an empty one.
fn pieces(text: &str) -> Vec<(&str, &str)> {
    let ends = text.match_indices("\n## ").map(|(at, _)| at).chain([text.len()]);
    let mut start = 0;
    let cut = |end: usize| {
        let piece = &text[start..end];
        start = end + 1;
        (piece.lines().next().filter(|line| line.starts_with("## ")).unwrap_or_default(), piece)
    };
    ends.map(cut).collect()
}

/// Whether two texts have the same sections in the same order, each once.
fn line_up(left: &[(&str, &str)], right: &[(&str, &str)]) -> bool {
    left.len() == right.len()
        && left.iter().zip(right).all(|(left, right)| left.0 == right.0)
        && left.iter().map(|(label, _)| label).collect::<BTreeSet<_>>().len() == left.len()
}

/// Whether a file holds only some sections.
pub(crate) fn is_partial(stored: &str) -> bool {
    stored.lines().next() == Some(PARTIAL)
}

/// What to store for `text`, given the text that would hold otherwise.
pub(crate) fn encode(text: &str, inherited: &str) -> String {
    let (new, old) = (pieces(text), pieces(inherited));
    let changed: Vec<_> = new.iter().zip(&old).filter(|(new, old)| new != old).collect();
    let sections = new.iter().filter(|(label, _)| !label.is_empty()).count();
    let pays = changed.len() < sections && changed.iter().all(|((label, _), _)| !label.is_empty());
    // A file loses the white space at its end, which a section in the middle of a text may have.
    let keeps = changed.last().is_some_and(|((_, piece), _)| piece.trim_end() == *piece);
    if !(line_up(&new, &old) && pays && keeps) {
        return text.to_owned();
    }
    let changed = changed.into_iter().map(|((_, piece), _)| *piece);
    Vec::from_iter([PARTIAL].into_iter().chain(changed)).join("\n")
}

/// The whole text of a partial file.
pub(crate) fn decode(stored: &str, inherited: &str) -> Result<String> {
    let mut changed: BTreeMap<_, _> = pieces(stored).into_iter().skip(1).collect();
    let whole =
        pieces(inherited).into_iter().map(|(label, old)| changed.remove(label).unwrap_or(old));
    let whole = Vec::from_iter(whole).join("\n");
    ensure!(
        changed.is_empty(),
        "it holds only the sections that differ, and the snapshot before it lacks `{}`",
        Vec::from_iter(changed.into_keys()).join("`, `")
    );
    Ok(whole)
}

/// Carries a GPU's own behaviour to a later release. `own` is what the GPU did where its model did
/// `before`. What differed stays; the rest follows the model to `after`.
pub(crate) fn carry(own: &str, before: &str, after: &str) -> String {
    let (mine, old, new) = (pieces(own), pieces(before), pieces(after));
    if !(line_up(&mine, &old) && line_up(&old, &new)) {
        return own.to_owned();
    }
    let merged = mine.iter().zip(old).zip(new).map(|((mine, old), new)| match *mine == old {
        true => new.1,
        false => mine.1,
    });
    Vec::from_iter(merged).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "# about: hipFree\n## a\n1\n## b\n2\n## c\n3";

    #[test]
    fn only_the_sections_that_differ_are_stored() {
        let new = OLD.replace('2', "two\nlines");
        let stored = encode(&new, OLD);
        assert_eq!(stored, format!("{PARTIAL}\n## b\ntwo\nlines"));
        assert_eq!(decode(&stored, OLD).unwrap(), new);
        assert!(decode(&stored, "## a\n1").unwrap_err().to_string().contains("`## b`"));
    }

    #[test]
    fn a_text_that_does_not_line_up_is_stored_whole() {
        for new in [OLD.replace("## b", "## d"), OLD.replace("Free", "Init"), OLD.replace('2', "")]
        {
            assert_eq!(encode(&new, OLD), new);
        }
        assert_eq!(encode("## a\n1\n## a\n3", "## a\n1\n## a\n2"), "## a\n1\n## a\n3");
    }

    #[test]
    fn a_gpus_own_sections_stay_and_the_others_follow_the_model() {
        let (own, after) = (OLD.replace('1', "own"), OLD.replace('3', "later"));
        assert_eq!(carry(&own, OLD, &after), own.replace('3', "later"));
    }
}

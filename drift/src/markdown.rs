//! Text inside Markdown, where it must stay text.

use hiptape_trace::printable;

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Text as a code span, in which Markdown interprets nothing.
pub fn code(text: &str) -> String {
    let text = printable(text).to_string();
    match longest_backticks(&text) {
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

/// Lines as a fenced block. Its fence is longer than any in them, so that none can close it.
pub fn block(language: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let line = |line: &str| format!("{}\n", printable(line));
    let text: String = lines.into_iter().map(|it| line(it.as_ref())).collect();
    let fence = "`".repeat(3.max(longest_backticks(&text) + 1));
    format!("{fence}{language}\n{text}{fence}")
}

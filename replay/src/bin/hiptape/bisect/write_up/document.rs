//! A short document that can be written as Markdown or as a page. All text in it stays text.

use std::fmt::Write;

use hiptape_drift::markdown;
use hiptape_trace::printable;

const STYLE: &str = "\
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem; font: 15px/1.5 system-ui, sans-serif; }
code, pre { font: 13px/1.5 ui-monospace, monospace; overflow-wrap: anywhere; white-space: pre-wrap; }
pre { padding: 0.6rem; border-radius: 6px; background: #8882; }
table { border-collapse: collapse; }
th, td { padding: 0.3rem 0.7rem; border: 1px solid #8886; text-align: left; vertical-align: top; }";

/// A part of a document. A `&'static str` is our own prose, and a `String` may come from a tape.
pub(super) enum Block {
    /// A level from 1, and a title of words and version numbers.
    Heading(usize, String),
    Paragraph(&'static str),
    /// Lines that are shown as they are.
    Code(Vec<String>),
    /// The names of the columns, and the rows.
    Table(Vec<String>, Vec<Vec<String>>),
}

pub(super) fn markdown(blocks: &[Block]) -> String {
    // A bar ends a cell even inside a code span.
    let cell = |text: &String| markdown::code(text).replace('|', "\\|");
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let block = |block: &Block| match block {
        Block::Heading(level, title) => format!("{} {}", "#".repeat(*level), words(title)),
        Block::Paragraph(text) => (*text).to_owned(),
        Block::Code(lines) => markdown::block("text", lines),
        Block::Table(heads, rows) => {
            let top = [
                row(heads.iter().map(|it| words(it)).collect()),
                row(vec!["---".to_owned(); heads.len()]),
            ];
            let rows = rows.iter().map(|cells| row(cells.iter().map(cell).collect()));
            Vec::from_iter(top.into_iter().chain(rows)).join("\n")
        }
    };
    Vec::from_iter(blocks.iter().map(block)).join("\n\n") + "\n"
}

/// Text with a backslash before each mark that Markdown could interpret within a line.
fn words(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>&|~#@!:".contains(c).then_some('\\').into_iter().chain([c]);
    printable(text).to_string().chars().flat_map(escape).collect()
}

pub(super) fn html(title: &str, blocks: &[Block]) -> String {
    let escape =
        |text: &str| printable(text).to_string().replace('&', "&amp;").replace('<', "&lt;");
    let row = |[open, close]: [&str; 2], cells: &[String]| {
        let cells = cells.iter().map(|cell| format!("{open}{}{close}", escape(cell)));
        format!("<tr>{}</tr>\n", String::from_iter(cells))
    };
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"color-scheme\" content=\"light dark\">\n\
         <title>{}</title>\n<style>\n{STYLE}\n</style>\n",
        escape(title)
    );
    for block in blocks {
        let written = match block {
            Block::Heading(level, title) => {
                writeln!(page, "<h{level}>{}</h{level}>", escape(title))
            }
            Block::Paragraph(text) => writeln!(page, "<p>{}</p>", escape(text)),
            Block::Code(lines) => {
                writeln!(
                    page,
                    "<pre>{}</pre>",
                    Vec::from_iter(lines.iter().map(|it| escape(it))).join("\n")
                )
            }
            Block::Table(heads, rows) => {
                let rows = rows.iter().map(|cells| row(["<td><code>", "</code></td>"], cells));
                let heads = row(["<th>", "</th>"], heads);
                writeln!(page, "<table>\n{heads}{}</table>", String::from_iter(rows))
            }
        };
        written.expect("a string has room");
    }
    page + "</html>\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_both_forms() {
        let text = || "a|`b`\n<img src=x> ``` &amp;".to_owned();
        let blocks = [
            Block::Heading(2, text()),
            Block::Code(vec![text()]),
            Block::Table(vec![text()], vec![vec![text()]]),
        ];
        let page = html(&text(), &blocks);
        assert_eq!(page.matches("a|`b`\\n&lt;img src=x> ``` &amp;amp;").count(), 5, "{page}");
        let expected = "\
## a\\|\\`b\\`\\\\n\\<img src=x\\> \\`\\`\\` \\&amp;

````text
a|`b`\\n<img src=x> ``` &amp;
````

| a\\|\\`b\\`\\\\n\\<img src=x\\> \\`\\`\\` \\&amp; |
| --- |
| ```` a\\|`b`\\n<img src=x> ``` &amp; ```` |
";
        assert_eq!(markdown(&blocks), expected);
    }
}

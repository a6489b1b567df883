//! The report, in headless Chromium. `CHROMIUM` may name the browser.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::folder::*;

const MARKUP: &str = "</script><img src=x onerror=document.body.remove()>";

fn page() -> String {
    let folder = Folder::new();
    let exports = "# hipFreeAsync\n# hipInit\n# hipStreamDestroy\n";
    folder.change("runtime::exports", &format!("{exports}# hipOld"), &format!("{exports}# hipNew"));
    folder.change("memory::free", FREE_FAILS, &format!("{FREE_WORKS}\n# {MARKUP}"));
    folder.set_on_gpu("memory::free", "an H100", FREE_WORKS);
    folder.set_on_gpu("memory::free_again", "an H200", FREE_WORKS);
    let crash = "hipStreamDestroy(stream: null) -> never returned\n! crashed with SIGSEGV in hipStreamDestroy";
    folder.set("stream::destroy", &[OLD], Ok(crash));
    folder.set(
        "stream::destroy",
        &[MID, NEW],
        Ok("hipStreamDestroy(stream: null) -> hipErrorInvalidHandle"),
    );
    hiptape_drift::report(&folder.history(), &folder.coverage("[unreached]\nhipInit = 'a reason'"))
        .unwrap()
}

/// Opens the page at an address, runs `drive.js` in it, and gives what that saw.
fn browse(fragment: &str) -> Value {
    let scratch = tempfile::TempDir::new().unwrap();
    let file = scratch.path().join("report.html");
    let driver = format!("<script type=\"module\">{}</script></body>", include_str!("drive.js"));
    fs::write(&file, page().replace("</body>", &driver)).unwrap();
    let is_root = file.metadata().unwrap().uid() == 0;
    let output = Command::new(env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", scratch.path().join("profile").display()))
        .arg(format!("file://{}#{fragment}", file.display()))
        .output()
        .expect("this test needs Chromium");
    let dom = String::from_utf8(output.stdout).unwrap();
    let seen = dom.split_once("<script id=\"seen\" type=\"application/json\">");
    let (_, seen) = seen.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(seen.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn a_reader_can_pick_search_and_read_changes() {
    let seen = browse("");
    assert_eq!(seen["heads"], json!(["3 functions", "6.3.3", "6.4.3", "7.2.4", "CUDA 13.0"]));
    assert_eq!(
        seen["opened"]["rows"],
        json!(["hipFreeAsync · · 1 1", "hipNew + ?", "hipOld ? ? − ?"])
    );
    assert_eq!(seen["opened"]["badges"], json!(["result", "toward CUDA"]));
    let cells = json!([FREE_FAILS, FREE_WORKS, "", format!("# {MARKUP}")]);
    assert_eq!(seen["opened"]["cells"], cells, "text stays text");
    assert_eq!(seen["opened"]["marked"][0], "hipErrorInvalidValue");

    assert_eq!(seen["searched"]["rows"], json!(["hipFreeAsync · · 1 1"]));
    assert_eq!(seen["unmatched"]["rows"], json!([]));
    assert_eq!(seen["older"]["rows"], json!(["hipStreamDestroy · 1 · ?"]));
    assert_eq!(seen["older"]["badges"], json!(["fixed"]));
    assert_eq!(
        seen["older"]["fatal"],
        json!(["6.3.3: no change found; a case crashes, hangs or faults"])
    );
    assert!(seen["stepped"]["detail"].as_str().unwrap().contains("1 change from 6.3.3 to 6.4.3"));
    assert!(seen["clicked"]["detail"].as_str().unwrap().contains("In no snapshot: a reason."));
    assert!(seen["clicked"]["totals"].as_str().unwrap().contains("50.0%"));
    let provenance = seen["provenance"].as_str().unwrap();
    assert!(provenance.ends_with("1 case on an H100. cuda-13.0 ran 1 case on an H200."));
    assert_eq!(seen["requests"], 0, "the page needs no other file");
}

#[test]
fn a_view_can_be_linked_to() {
    let seen = browse("from=7.2.4&to=6.3.3&show=nonsense&function=hipStreamDestroy");
    let detail = seen["opened"]["detail"].as_str().unwrap();
    assert!(detail.starts_with("hipStreamDestroy1 change from 6.3.3 to 7.2.4"), "{detail}");
}

//! The HTML page, in a real browser.

use crate::samples::{crash, hostile, new_store, wrong_result};
use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// Uses the page as a person would, and leaves what it saw in the document.
const VISIT: &str = r##"<script>
const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
const texts = (selector) => all(selector).map((element) => element.textContent);
const hits = () => texts("#buckets td:nth-child(4)").join(" ");
const click = (name) => (all("th button").find((button) => button.textContent === name).click(), hits());
const type = (id, value) => {
  document.getElementById(id).value = value;
  document.getElementById(id).dispatchEvent(new Event("input", { bubbles: true }));
  return [hits(), all("article").length];
};
const seen = {
  title: document.title,
  injected: document.querySelectorAll("img, b, [onerror], [src], link, a:not([href^='#'], [href^='findings/'])").length,
  hostile: texts("article:last-of-type .source")[0].slice(0, 33),
  overflows: document.documentElement.scrollWidth > innerWidth,
  keywords: texts("article:first-of-type .keyword").slice(0, 3),
  differing: texts("article:first-of-type .differs .numeric"),
  cures: all(".conditions .fixed").map((cell) => cell.parentElement.cells[0].textContent),
  graph: [texts(".graph .block").slice(0, 4), all(".graph .backward").length],
  points: all("#plot circle").length,
  sorted: [hits(), click("Hits"), click("Hits"), click("First seen")],
  filtered: [type("search", "regions::CLOSE"), type("search", ""), type("kind", "wrong-result"), type("stage", "flowc")],
};
document.body.textContent = "SEEN" + encodeURIComponent(JSON.stringify(seen)) + "SEEN";
</script>"##;

/// The document after its scripts ran, or `None` with no browser.
fn open_in_chromium(page: &Path) -> Option<String> {
    let profile = tempfile::tempdir().unwrap();
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --window-size=1280,900 --dump-dom";
    let mut chromium = Command::new("chromium");
    chromium.args(flags.split(' ')).arg(format!("--user-data-dir={}", profile.path().display()));
    // Chromium refuses to start its sandbox as root.
    if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
        chromium.arg("--no-sandbox");
    }
    match chromium.arg(page).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            assert!(env::var_os("DIVERGE_REQUIRE_TOOLS").is_none(), "chromium is not on PATH");
            eprintln!("skipped: chromium is not on PATH");
            None
        }
        output => Some(String::from_utf8(output.unwrap().stdout).unwrap()),
    }
}

#[test]
fn the_page_sorts_filters_and_shows_outside_text_as_text() {
    let (out, store) = new_store();
    for (finding, contents) in [crash(), wrong_result(), hostile()] {
        store.save(&finding, &contents).unwrap();
    }
    store.publish().unwrap();
    let page = out.path().join("index.html");
    let html = fs::read_to_string(&page).unwrap();
    assert!(!html.contains(['\u{1b}', '\u{202e}']) && !html.contains("<img"));
    fs::write(&page, html.replace("</body>", &format!("{VISIT}</body>"))).unwrap();

    let Some(document) = open_in_chromium(&page) else { return };
    let seen = percent_encoding::percent_decode_str(document.split("SEEN").nth(1).expect("the page loads"));
    let seen: Value = serde_json::from_str(&seen.decode_utf8_lossy()).expect("the visit runs to its end");
    let expected = json!({
        "title": "diverge findings",
        "injected": 0,
        "hostile": "</script></title><img src=x onerr",
        "overflows": false,
        "keywords": ["fn", "var", "for"],
        "differing": ["1", "4"],
        "cures": ["level O0"],
        "graph": [["entry", "then", "merge", "spin"], 3],
        "points": 3,
        "sorted": ["9 412 30", "412 30 9", "9 30 412", "30 9 412"],
        "filtered": [["412", 1], ["30 9 412", 3], ["9", 1], ["", 0]],
    });
    assert_eq!(seen, expected);
}

#[test]
fn a_run_with_no_findings_has_a_page_that_says_so() {
    let (out, store) = new_store();
    store.publish().unwrap();
    assert!(fs::read_to_string(out.path().join("index.html")).unwrap().contains("No findings."));
}

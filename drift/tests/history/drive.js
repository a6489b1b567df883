// Uses the report as a reader would, and leaves what it saw in the page for page.rs.

const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const rowText = (row) =>
  [...row.cells]
    .map((cell) => cell.textContent)
    .filter(Boolean)
    .join(" ");

function look() {
  return {
    rows: all("#grid tbody tr").map(rowText),
    fatal: all("#grid .fatal").map((cell) => cell.parentElement.title),
    badges: texts(".badge"),
    cells: texts(".change td"),
    marked: texts("del"),
    detail: texts("#detail")[0],
    totals: texts("#totals")[0],
  };
}

function enter(values) {
  for (const [id, value] of Object.entries(values)) {
    const control = document.getElementById(id);
    control.value = value;
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return look();
}

const seen = { heads: texts("#grid thead th"), opened: look() };
seen.provenance = texts("#provenance")[0];
seen.searched = enter({ search: "MEMORY invalidvalue" });
seen.unmatched = enter({ search: "no such thing" });
seen.older = enter({ search: "", from: "6.3.3", to: "6.4.3" });
enter({ show: "all", to: "7.2.4" });
all("#grid td:nth-child(3) .changed")[0].click();
seen.stepped = look();
enter({ show: "uncovered" });
all("#grid button")
  .find((button) => button.textContent === "hipInit")
  .click();
seen.clicked = look();
seen.requests = performance.getEntriesByType("resource").length;

const result = Object.assign(document.createElement("script"), {
  id: "seen",
  type: "application/json",
});
result.text = JSON.stringify(seen).replaceAll("<", "\\u003c");
document.body.append(result);

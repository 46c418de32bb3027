// Copy buttons, and arrow keys in grids. Each grid is one tab stop, however many cells it has.
"use strict";

for (const box of document.querySelectorAll(".command")) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.addEventListener("click", async () => {
    const code = box.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
    }
  });
  box.append(button);
}

function makeOneTabStop(table) {
  table.querySelectorAll("a").forEach((link) => (link.tabIndex = -1));
  const first = table.querySelector("td a");
  if (first) first.tabIndex = 0;
}
document.querySelectorAll("table.grid").forEach(makeOneTabStop);

const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

document.addEventListener("keydown", (event) => {
  const table = event.target.closest("table.grid");
  const cell = event.target.closest("td, th");
  if (!table || !cell || !(event.key in ARROWS) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, right] = ARROWS[event.key];
  let [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
  let next;
  do next = table.rows[(row += down)]?.cells[(column += right)];
  while (next && !next.querySelector("a"));
  if (next) {
    event.target.tabIndex = -1;
    Object.assign(next.querySelector("a"), { tabIndex: 0 }).focus();
  }
});

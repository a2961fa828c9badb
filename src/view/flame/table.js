// Draws the table of functions. Names reach the document only as text, never as markup.

import { choice, hottestLine, search, sums } from "./model.js";
import { element } from "./paint.js";
import { NONE, functions } from "./profile.js";
import { MEANINGS, counted, fitted, share } from "./words.js";

const TABLE_ROWS = 100;
/** Of the table's font. */
const CHARACTER_WIDTH = 7.3;

/** That of the row in which an element lies. @param {EventTarget | null} target */
export const functionAt = (target) => Number(/** @type {Element} */ (target).closest("tr")?.dataset.function ?? NONE);

export function drawTable() {
  const weights = choice.sort === "total" ? sums.functionTotal : sums.functionOwn;
  const listed = [...functions.keys()].filter((id) => sums.functionTotal[id] > 0 && (!choice.search || search.matches[id]));
  listed.sort((a, b) => weights[b] - weights[a] || sums.functionTotal[b] - sums.functionTotal[a]);
  const room = Math.max(12, Math.floor(element("by-name").clientWidth / CHARACTER_WIDTH) - 2);
  const [shown, hadKeys] = [listed.slice(0, TABLE_ROWS), functionAt(document.activeElement)];
  const tableRows = shown.map((id) => tableRow(id, room));
  element("functions").replaceChildren(...tableRows);
  // The table is one stop for Tab, and the arrows move within it.
  const stop = tableRows[shown.indexOf(hadKeys)] ?? tableRows[0];
  if (stop) stop.tabIndex = 0;
  if (hadKeys !== NONE) stop?.focus();
  const more = listed.length - shown.length;
  element("more").textContent = more > 0 ? `${counted(more, "more function")}; search to find them` : listed.length ? "" : "No functions";
  for (const sort of ["self", "total"]) element(`by-${sort}`).ariaPressed = String(choice.sort === sort);
}

/** @param {number} id @param {number} room */
function tableRow(id, room) {
  const [row, place] = [document.createElement("tr"), document.createElement("span")];
  const [{ name, binary, kind }, source] = [functions[id], hottestLine(id)];
  place.textContent = MEANINGS[kind] ?? (source || binary);
  row.insertCell().textContent = sums.functionOwn[id] > 0 ? share(sums.functionOwn[id]) : "-";
  row.insertCell().textContent = share(sums.functionTotal[id]);
  row.insertCell().append(fitted(id, room), " ", place);
  row.title = [name, source, binary].filter(Boolean).join("\n");
  row.tabIndex = -1;
  row.dataset.function = String(id);
  row.classList.toggle("focused", id === choice.focus);
  row.style.setProperty("--kind", `var(--${kind})`);
  return row;
}

/** @param {Element | null} row */
export function focusRow(row) {
  if (!(row instanceof HTMLTableRowElement)) return;
  for (const other of element("functions").querySelectorAll("tr")) other.tabIndex = other === row ? 0 : -1;
  row.focus();
}

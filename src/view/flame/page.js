// Turns clicks, drags and keys into choices, and draws the page after each.

import { recalled, remember } from "./address.js";
import { hotBox, lineage, rootBox, zoomedBox } from "./boxes.js";
import { boxAt, cursor, followScroll, hideTooltip, layOut, moveCursor, openAt, pointAt, scrollToBox, showCursor, showTooltip } from "./graph.js";
import { drawStatus, drawTimeline } from "./header.js";
import { EVERYTHING, choice, update } from "./model.js";
import { applyTheme, element, isDark, prefersDark } from "./paint.js";
import { NONE, data, functions, sliceCount } from "./profile.js";
import { drawTable, focusRow, functionAt } from "./table.js";

/** A press that moves by fewer pixels is a click. */
const LEAST_DRAG = 4;
const SHOWN_NOTES = 3;
const SLICE_SECONDS = data.sliceNanoseconds / 1e9;

/** @type {import("./boxes.js").Box | undefined} */
let root;
/** The keys of one search are one step for Back. */
let isTyping = false;

/** Returns the box that fills the width. */
function draw() {
  const zoomed = root && zoomedBox(root);
  applyTheme();
  drawStatus(zoomed);
  drawTimeline();
  drawTable();
  layOut(zoomed);
  return zoomed;
}

/** @param {Partial<typeof choice>} changes */
function choose(changes) {
  const names = /** @type {(keyof typeof choice)[]} */ (Object.keys(changes));
  const changed = names.filter((name) => !root || String(changes[name]) !== String(choice[name]));
  Object.assign(choice, changes);
  update(changed);
  // These leave the boxes that have been worked out as they are.
  const isNewGraph = changed.some((name) => !["search", "zoom", "sort", "theme"].includes(name));
  if (isNewGraph) root = rootBox();
  for (const id of /** @type {const} */ (["event", "thread", "direction", "search"])) element(id).value = String(choice[id]);
  ["from", "to"].forEach((id, end) => (element(id).value = String(Number((choice.range[end] * SLICE_SECONDS).toFixed(3)))));
  const zoomed = draw();
  if (zoomed && (isNewGraph || changed.includes("zoom"))) {
    scrollToBox(zoomed, 0.1);
    if (isNewGraph || !zoomed.parent) openAt(hotBox(zoomed));
  }
}

/** @param {Partial<typeof choice>} changes */
function go(changes) {
  choose(changes);
  remember(isTyping && "search" in changes ? "replaceState" : "pushState");
  isTyping = false;
}

function reset() {
  isTyping = false;
  go(EVERYTHING);
}

/** Picks a function, or lets go of the one that is picked. @param {number} id */
const pick = (id) => go({ focus: id === choice.focus ? NONE : id, zoom: [] });

// The controls

element("event").onchange = () => go({ event: Number(element("event").value) });
element("thread").onchange = () => go({ thread: Number(element("thread").value) });
element("direction").onchange = () => go({ direction: element("direction").value, zoom: [] });
element("search").oninput = () => {
  go({ search: element("search").value });
  isTyping = true;
};
element("search").onblur = () => (isTyping = false);
element("focus").onclick = () => pick(NONE);
element("reset").onclick = reset;
element("theme").onclick = () => go({ theme: isDark() ? "light" : "dark" });
prefersDark.onchange = draw;
// The header can grow by a line, so it is not only the window that resizes the graph.
new ResizeObserver(draw).observe(element("viewport"));
addEventListener("popstate", () => {
  isTyping = false;
  choose(recalled());
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    if (event.target === element("search")) element("search").blur();
    reset();
  } else if (event.key === "/" && event.target !== element("search")) {
    event.preventDefault();
    element("search").focus();
    element("search").select();
  }
});

// The graph

/** @param {import("./boxes.js").Box | undefined} box */
const zoomTo = (box) => box && go({ zoom: lineage(box).slice(1).map(({ key }) => key) });

element("flame").onclick = (event) => zoomTo(boxAt(event));
element("flame").onmousemove = (event) => {
  const box = boxAt(event);
  element("flame").style.cursor = box ? "pointer" : "";
  pointAt(box?.function ?? NONE);
  if (box) showTooltip(box, event.clientX, event.clientY);
  else hideTooltip();
};
element("flame").onmouseleave = () => {
  pointAt(NONE);
  hideTooltip();
};
element("flame").onfocus = element("flame").onblur = showCursor;
element("flame").onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter") zoomTo(cursor);
  else if (event.key === "p") pick(cursor?.function ?? NONE);
  else if (!moveCursor(event.key)) return;
  event.preventDefault();
  showCursor();
};
element("viewport").onscroll = followScroll;

// The table

element("functions").onclick = ({ target }) => pick(functionAt(target));
element("functions").onkeydown = (event) => {
  const row = /** @type {Element} */ (event.target);
  if (event.key === "Enter" || event.key === " ") pick(functionAt(row));
  else if (event.key === "ArrowUp") focusRow(row.previousElementSibling);
  else if (event.key === "ArrowDown") focusRow(row.nextElementSibling);
  else return;
  event.preventDefault();
};
element("functions").onmouseover = ({ target }) => pointAt(functionAt(target));
element("functions").onmouseleave = () => pointAt(NONE);
for (const sort of ["self", "total"]) element(`by-${sort}`).onclick = () => go({ sort });

// The time range

/** At least one slice, and none outside the run. @param {number} from @param {number} to */
function within(from, to) {
  const first = Math.max(Math.min(from, sliceCount - 1), 0);
  return [first, Math.min(Math.max(to, first + 1), sliceCount)];
}

for (const id of ["from", "to"]) {
  Object.assign(element(id), { min: 0, step: SLICE_SECONDS });
  element(id).onchange = () => {
    const [from, to] = ["from", "to"].map((id) => Math.round(element(id).valueAsNumber / SLICE_SECONDS));
    go({ range: within(from || 0, Number.isNaN(to) ? sliceCount : to) });
  };
}

element("timeline").onpointerdown = (down) => {
  if (down.button !== 0) return;
  const timeline = element("timeline");
  /** @param {PointerEvent} event A click chooses the whole run again. */
  const rangeTo = (event) => {
    if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG) return EVERYTHING.range;
    const { left, width } = timeline.getBoundingClientRect();
    const ends = [down, event].map(({ clientX }) => Math.floor(((clientX - left) / width) * sliceCount));
    return within(Math.min(...ends), Math.max(...ends) + 1);
  };
  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = (move) => choose({ range: rangeTo(move) });
  timeline.onpointerup = (up) => go({ range: rangeTo(up) });
  timeline.onlostpointercapture = () => (timeline.onpointermove = timeline.onpointerup = null);
};

// Start

for (const field of /** @type {const} */ (["event", "thread"])) {
  const sampled = [...new Set(data.batches.map((batch) => batch[field]))].sort((a, b) => a - b);
  for (const id of sampled) element(field).append(new Option(data[`${field}s`][id].name, String(id)));
}
data.notes.forEach((note, index) => {
  element(index < SHOWN_NOTES ? "main-notes" : "other-notes").append(Object.assign(document.createElement("li"), { textContent: note }));
});
for (const kind of ["script", "wait", "unsampled"]) element(`legend-${kind}`).hidden = !functions.some((info) => info.kind === kind);
choose(recalled());

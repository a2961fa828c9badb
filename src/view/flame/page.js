// Turns clicks, drags and keys into choices, and keeps those in the page's address.

import { boxAt, drawFlame, drawStatus, drawTable, drawTimeline, drawTooltip, element, followScroll, layOut, look, scrollToBox } from "./draw.js";
import { NONE, choice, data, functions, keyOf, lineage, rootBox, sliceCount, update, zoomedBox } from "./model.js";

/** A press that moves by fewer pixels is a click. */
const LEAST_DRAG = 4;

const sampledEvents = [...new Set(data.batches.map(({ event }) => event))];
const sampledThreads = [...new Set(data.batches.map(({ thread }) => thread))].sort((a, b) => a - b);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let root = rootBox();

function draw() {
  drawStatus();
  drawTimeline();
  drawTable();
  layOut(zoomedBox(root));
}

/** @param {Partial<typeof choice>} changes */
function choose(changes) {
  Object.assign(choice, changes);
  const changed = Object.keys(changes);
  update(changed);
  // A search only changes colours, so the boxes that have been worked out stay good.
  if (changed.some((name) => name !== "search")) root = rootBox();
  for (const id of /** @type {const} */ (["event", "thread", "direction", "search"])) element(id).value = String(choice[id]);
  draw();
  if ("zoom" in changes) scrollToBox(zoomedBox(root));
}

// The address

/** @param {"pushState" | "replaceState"} how With the first, Back undoes the change. */
function remember(how) {
  const fields = Object.entries(choice).map(([name, value]) => [name, Array.isArray(value) ? value.join("-") : String(value)]);
  const address = `#${new URLSearchParams(fields)}`;
  if (address !== location.hash) history[how](null, "", address);
}

/** Whatever does not fit this profile is left at its default. */
function recall() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const numbers = (name) => (fields.get(name)?.match(/^\d+(-\d+)*$/)?.[0].split("-") ?? []).map(Number);
  const [[event], [thread], [focus], [from, to]] = ["event", "thread", "focus", "range"].map(numbers);
  choose({
    event: sampledEvents.includes(event) ? event : data.mainEvent,
    thread: sampledThreads.includes(thread) ? thread : NONE,
    range: from < Math.min(to, sliceCount) ? [from, Math.min(to, sliceCount)] : [0, sliceCount],
    direction: fields.get("direction") === "callers" ? "callers" : "callees",
    search: fields.get("search") ?? "",
    focus: focus < functions.length ? focus : NONE,
    zoom: numbers("zoom"),
  });
}

/** @param {Partial<typeof choice>} changes */
function go(changes) {
  choose(changes);
  remember("pushState");
}

// The controls

const reset = () => go({ range: [0, sliceCount], search: "", focus: NONE, zoom: [] });

/** @param {boolean} isDark */
function setTheme(isDark) {
  look.isDark = isDark;
  document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  element("theme").textContent = isDark ? "Light" : "Dark";
  draw();
}

element("event").onchange = () => go({ event: Number(element("event").value) });
element("thread").onchange = () => go({ thread: Number(element("thread").value) });
element("direction").onchange = () => go({ direction: element("direction").value, zoom: [] });
element("search").oninput = () => choose({ search: element("search").value });
element("search").onchange = () => remember("replaceState");
element("focus").onclick = () => go({ focus: NONE, zoom: [] });
element("reset").onclick = reset;
element("theme").onclick = () => setTheme(!look.isDark);
prefersDark.onchange = () => setTheme(prefersDark.matches);
addEventListener("popstate", recall);
addEventListener("resize", draw);
addEventListener("keydown", (event) => {
  const isTyping = event.target === element("search");
  if (event.key === "Escape" && isTyping) {
    element("search").blur();
    go({ search: "" });
  } else if (event.key === "Escape") {
    reset();
  } else if (event.key === "/" && !isTyping) {
    event.preventDefault();
    element("search").focus();
    element("search").select();
  }
});

// The graph

/** @param {number} id */
function pointAt(id) {
  if (id === look.pointed) return;
  look.pointed = id;
  drawFlame();
}

element("flame").onclick = (event) => {
  const box = boxAt(event);
  if (!box) return;
  choice.zoom = lineage(box).slice(1).map(keyOf);
  layOut(box);
  scrollToBox(box);
  remember("pushState");
};
element("flame").onmousemove = (event) => {
  const box = boxAt(event);
  element("flame").style.cursor = box ? "pointer" : "";
  pointAt(box?.function ?? NONE);
  drawTooltip(box, event);
};
element("flame").onmouseleave = (event) => {
  pointAt(NONE);
  drawTooltip(undefined, event);
};
element("viewport").onscroll = followScroll;

// The table

/** @param {Event} event */
const functionAt = ({ target }) => Number(/** @type {Element} */ (target).closest("tr")?.dataset.function ?? NONE);

/** @param {Event} event */
const toggleFocus = (event) => go({ focus: functionAt(event) === choice.focus ? NONE : functionAt(event), zoom: [] });

element("functions").onclick = toggleFocus;
element("functions").onkeydown = (event) => event.key !== "Enter" || toggleFocus(event);
element("functions").onmouseover = (event) => pointAt(functionAt(event));
element("functions").onmouseleave = () => pointAt(NONE);
for (const id of ["by-own", "by-total"]) {
  element(id).onclick = () => {
    look.rankByTotal = id === "by-total";
    drawTable();
  };
}

// The timeline

element("timeline").onpointerdown = (down) => {
  if (down.button !== 0) return;
  const timeline = element("timeline");
  /** @param {PointerEvent} event A click chooses the whole run again. */
  const rangeTo = (event) => {
    if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG) return [0, sliceCount];
    const { left, width } = timeline.getBoundingClientRect();
    const ends = [down, event].map(({ clientX }) => Math.floor(((clientX - left) / width) * sliceCount));
    return [Math.max(Math.min(...ends, sliceCount - 1), 0), Math.min(Math.max(...ends, 0) + 1, sliceCount)];
  };
  timeline.setPointerCapture(down.pointerId);
  timeline.onpointermove = (move) => {
    const range = rangeTo(move);
    if (String(range) !== String(choice.range)) choose({ range });
  };
  timeline.onpointerup = (up) => go({ range: rangeTo(up) });
  timeline.onlostpointercapture = () => (timeline.onpointermove = timeline.onpointerup = null);
};

// Start

for (const id of sampledEvents) element("event").append(new Option(data.events[id].name, String(id)));
for (const id of sampledThreads) element("thread").append(new Option(data.threads[id], String(id)));
for (const note of data.notes) element("notes").append(Object.assign(document.createElement("li"), { textContent: note }));
element("legend-wait").hidden = !functions.some(({ kind }) => kind === "wait");
setTheme(prefersDark.matches);
recall();

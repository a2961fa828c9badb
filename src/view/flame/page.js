// The flame graph page. Names reach the document only as text, never as markup.

/**
 * @typedef {{name: string, binary: string, source: string, kernel: boolean}} FunctionInfo
 *
 * @typedef {object} Data
 * @property {{name: string, isClock: boolean}[]} events
 * @property {string[]} threads
 * @property {FunctionInfo[]} functions
 * @property {{parent: number[], function: number[], inlined: number[]}} nodes
 *   The call tree, a column for each field. Parents come first, and a root's is -1.
 * @property {Record<"node" | "event" | "thread" | "slice" | "count" | "period", number[]>} samples
 * @property {number} sliceNanoseconds
 * @property {string[]} notes
 *
 * @typedef {object} Box A frame of the graph. Its children are worked out when first drawn.
 * @property {number} function -1 for the box that stands for everything.
 * @property {boolean} inlined
 * @property {number} weight
 * @property {Box | null} parent
 * @property {() => Box[]} expand
 * @property {Box[]} [children]
 */

const ROW_HEIGHT = 18;
const CHARACTER_WIDTH = 7.25;
const LEAST_WIDTH = 0.6;
const TABLE_ROWS = 200;

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement & HTMLCanvasElement} */ (document.getElementById(id));

/** @type {Data} */
const data = JSON.parse(element("data").textContent ?? "");
const { nodes, samples, functions } = data;
const nodeCount = nodes.parent.length;
const sliceCount = samples.slice.reduce((most, slice) => Math.max(most, slice + 1), 1);

// The children of node n are firstChild[n], then nextSibling of that, and so on. The roots are last.
const firstChild = new Int32Array(nodeCount + 1).fill(-1);
const nextSibling = new Int32Array(nodeCount);
for (let node = 0; node < nodeCount; node++) {
  const slot = nodes.parent[node] < 0 ? nodeCount : nodes.parent[node];
  nextSibling[node] = firstChild[slot];
  firstChild[slot] = node;
}

const view = {
  /** The slices chosen on the timeline, from the first to past the last. */
  range: [0, sliceCount],
  own: new Float64Array(nodeCount),
  total: new Float64Array(nodeCount + 1),
  bySlice: new Float64Array(sliceCount),
  functionOwn: new Float64Array(functions.length),
  functionTotal: new Float64Array(functions.length),
  matches: new Uint8Array(functions.length),
  rankByTotal: false,
  /** @type {Box} */
  zoom: { function: -1, inlined: false, weight: 0, parent: null, expand: () => [] },
  /** @type {{box: Box, x: number, width: number, depth: number}[]} */
  placed: [],
};

// Weighing

function weigh() {
  const [event, thread] = [Number(element("event").value), Number(element("thread").value)];
  const { own, total, bySlice, range } = view;
  let count = 0;
  own.fill(0);
  bySlice.fill(0);
  for (let i = 0; i < samples.node.length; i++) {
    if (samples.event[i] !== event || (thread >= 0 && samples.thread[i] !== thread)) continue;
    bySlice[samples.slice[i]] += samples.period[i];
    if (samples.slice[i] < range[0] || samples.slice[i] >= range[1]) continue;
    own[samples.node[i]] += samples.period[i];
    count += samples.count[i];
  }
  total.fill(0).set(own);
  for (let node = nodeCount - 1; node >= 0; node--) {
    total[nodes.parent[node] < 0 ? nodeCount : nodes.parent[node]] += total[node];
  }
  weighFunctions();

  const [from, to] = range.map((slice) => duration(slice * data.sliceNanoseconds));
  element("summary").textContent = `${count.toLocaleString("en")} samples, ${amount(whole())}, from ${from} to ${to}`;
  const expand = element("direction").value === "callers" ? () => callersOf(leaves()) : () => calleesOf(nodeCount);
  view.zoom = { function: -1, inlined: false, weight: whole(), parent: null, expand };
  drawTimeline();
  search();
}

const whole = () => view.total[nodeCount];

/** A recursive function has each sample in its total once. */
function weighFunctions() {
  const open = new Int32Array(functions.length);
  view.functionOwn.fill(0);
  view.functionTotal.fill(0);
  for (let node = firstChild[nodeCount]; node >= 0; ) {
    const id = nodes.function[node];
    view.functionOwn[id] += view.own[node];
    if (open[id]++ === 0) view.functionTotal[id] += view.total[node];
    let next = view.total[node] > 0 ? firstChild[node] : -1;
    for (; next < 0 && node >= 0; node = nodes.parent[node]) {
      open[nodes.function[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
}

/** @param {number} parent @returns {Box[]} */
function calleesOf(parent) {
  const boxes = [];
  for (let next = firstChild[parent]; next >= 0; next = nextSibling[next]) {
    const node = next;
    const [weight, inlined] = [view.total[node], nodes.inlined[node] > 0];
    if (weight > 0) boxes.push({ function: nodes.function[node], inlined, weight, parent: null, expand: () => calleesOf(node) });
  }
  return boxes;
}

/** @returns {[number, number][]} Each node that has a cost of its own, with that cost. */
function leaves() {
  /** @type {[number, number][]} */
  const found = [];
  view.own.forEach((weight, node) => weight > 0 && found.push([node, weight]));
  return found;
}

/** @param {[number, number][]} weighted @returns {Box[]} A box for each function among the nodes. */
function callersOf(weighted) {
  /** @type {Map<number, Box & {callers: [number, number][]}>} */
  const boxes = new Map();
  for (const [node, weight] of weighted) {
    const id = nodes.function[node];
    let box = boxes.get(id);
    if (!box) {
      /** @type {[number, number][]} */
      const callers = [];
      box = { function: id, inlined: true, weight: 0, parent: null, callers, expand: () => callersOf(callers) };
      boxes.set(id, box);
    }
    box.weight += weight;
    box.inlined &&= nodes.inlined[node] > 0;
    if (nodes.parent[node] >= 0) box.callers.push([nodes.parent[node], weight]);
  }
  return [...boxes.values()];
}

/** @param {Box} parent */
function childrenOf(parent) {
  parent.children ??= parent.expand().map((box) => ({ ...box, parent })).sort((a, b) => b.weight - a.weight);
  return parent.children;
}

// Searching

function search() {
  const text = element("search").value;
  let pattern;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    pattern = new RegExp(literal(text), "i");
  }
  for (const [id, { name }] of functions.entries()) {
    view.matches[id] = Number(text !== "" && (name === text || pattern.test(name)));
  }
  const within = new Uint8Array(nodeCount);
  let matched = 0;
  for (let node = 0; node < nodeCount; node++) {
    within[node] = view.matches[nodes.function[node]] || (nodes.parent[node] >= 0 ? within[nodes.parent[node]] : 0);
    if (within[node]) matched += view.own[node];
  }
  element("matched").textContent = text && `${share(matched)} matched`;
  fillTable();
  layOut();
  const chosen = ["event", "thread", "direction", "search"].map((id) => [id, element(id).value]);
  history.replaceState(null, "", `#${new URLSearchParams([...chosen, ["range", view.range.join("-")]])}`);
}

/** @param {string} text */
const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

// Drawing

/** @param {number} weight */
const share = (weight) => `${((100 * weight) / (whole() || 1)).toFixed(1)}%`;

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  return nanoseconds >= 1e9 ? `${(nanoseconds / 1e9).toFixed(2)} s` : `${Number((nanoseconds / 1e6).toPrecision(3))} ms`;
}

/** @param {number} weight */
function amount(weight) {
  return data.events[Number(element("event").value)]?.isClock ? duration(weight) : `${weight.toLocaleString("en")} events`;
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
function blank(canvas, width, height) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function drawTimeline() {
  const { clientWidth: width, clientHeight: height } = element("timeline");
  const [context, highest, step] = [blank(element("timeline"), width, height), Math.max(...view.bySlice, 1), width / sliceCount];
  view.bySlice.forEach((weight, slice) => {
    context.fillStyle = slice >= view.range[0] && slice < view.range[1] ? "hsl(28 90% 62%)" : "hsl(28 5% 60% / 50%)";
    context.fillRect(slice * step, height, Math.max(step - 1, 1), (-height * weight) / highest);
  });
}

/** Places the zoomed box's ancestors at full width, then whatever beneath it is wide enough to see. */
function layOut() {
  const width = element("viewport").clientWidth;
  const ancestors = [];
  for (let box = view.zoom.parent; box; box = box.parent) ancestors.unshift(box);
  view.placed = ancestors.map((box, depth) => ({ box, x: 0, width, depth }));
  const pending = [{ box: view.zoom, x: 0, width, depth: ancestors.length }];
  let deepest = 0;
  for (let item = pending.pop(); item; item = pending.pop()) {
    view.placed.push(item);
    deepest = Math.max(deepest, item.depth);
    let x = item.x;
    for (const box of childrenOf(item.box)) {
      const childWidth = (width * box.weight) / view.zoom.weight;
      if (childWidth < LEAST_WIDTH) break;
      pending.push({ box, x, width: childWidth, depth: item.depth + 1 });
      x += childWidth;
    }
  }
  element("extent").style.height = `${(deepest + 2) * ROW_HEIGHT}px`;
  drawFlame();
}

/** @param {Box} box */
function colour(box) {
  const info = functions[box.function];
  if (view.matches[box.function]) return "hsl(290 80% 80%)";
  if (!info?.binary) return "hsl(24 6% 83%)";
  // A function has one shade wherever it appears.
  const shade = (box.function * 7) % 5;
  if (info.kernel) return `hsl(${206 + 3 * shade} 72% 79%)`;
  return box.inlined ? `hsl(${30 + 3 * shade} 90% 89%)` : `hsl(${23 + 4 * shade} 96% 74%)`;
}

/** @param {string} name @param {number} room */
function fitted(name, room) {
  let short = name;
  // Parameters and template arguments go first, then the outer scopes.
  for (const part of [/(?<=[\w>])\([^()]*\)/g, /(?<=[\w:])<[^<>]*>/g, /^[^:]*:{2,}/]) {
    for (let longer = ""; short.length > room && short !== longer; short = short.replace(part, "")) longer = short;
  }
  return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}

/** The canvas is only as tall as the viewport, since stacks can be thousands of frames deep. */
function drawFlame() {
  const { clientWidth, clientHeight, scrollTop } = element("viewport");
  Object.assign(element("flame").style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
  const context = blank(element("flame"), clientWidth, clientHeight);
  context.font = `12px ${getComputedStyle(element("functions")).fontFamily}`;
  for (const { box, x, width, depth } of view.placed) {
    const y = depth * ROW_HEIGHT - scrollTop + 2;
    if (y < -ROW_HEIGHT || y > clientHeight) continue;
    context.fillStyle = colour(box);
    context.fillRect(x, y, Math.max(width - 0.7, LEAST_WIDTH), ROW_HEIGHT - 1);
    const room = Math.floor((width - 6) / CHARACTER_WIDTH);
    context.fillStyle = "#1c1917";
    if (room >= 3) context.fillText(fitted(functions[box.function]?.name ?? "all", room), x + 3, y + 13);
  }
}

function fillTable() {
  const [weights, isSearching] = [view.rankByTotal ? view.functionTotal : view.functionOwn, element("search").value !== ""];
  const shown = [...functions.keys()].filter((id) => view.functionTotal[id] > 0 && (!isSearching || view.matches[id]));
  shown.sort((a, b) => weights[b] - weights[a] || view.functionTotal[b] - view.functionTotal[a]);
  const rows = shown.slice(0, TABLE_ROWS).map((id) => {
    const [row, source, { name, binary }] = [document.createElement("tr"), document.createElement("span"), functions[id]];
    source.textContent = functions[id].source || binary;
    row.insertCell().textContent = share(view.functionOwn[id]);
    row.insertCell().textContent = share(view.functionTotal[id]);
    row.insertCell().append(fitted(name, 36), source);
    row.title = `${name}\n${binary}`;
    row.onclick = () => {
      element("search").value = `^${literal(name)}$`;
      search();
    };
    return row;
  });
  element("functions").replaceChildren(...rows);
  element("by-own").ariaPressed = String(!view.rankByTotal);
  element("by-total").ariaPressed = String(view.rankByTotal);
}

// Input

/** @param {MouseEvent} event */
function boxAt({ offsetX, offsetY }) {
  const row = Math.floor((offsetY + element("viewport").scrollTop - 2) / ROW_HEIGHT);
  return view.placed.find(({ x, width, depth }) => depth === row && x <= offsetX && offsetX < x + width)?.box;
}

element("flame").onclick = (event) => {
  view.zoom = boxAt(event) ?? view.zoom;
  layOut();
};
element("flame").onmousemove = (event) => {
  const [box, tooltip] = [boxAt(event), element("tooltip")];
  tooltip.hidden = !box;
  if (!box) return;
  const { name, source, binary } = functions[box.function] ?? { name: "all" };
  const where = [source, binary, box.inlined && "inlined"].filter(Boolean).join(", ");
  tooltip.textContent = `${name}\n${share(box.weight)}, ${amount(box.weight)}\n${where}`.trim();
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight)}px`;
};
element("flame").onmouseleave = () => (element("tooltip").hidden = true);

element("timeline").onpointerdown = (down) => {
  const timeline = element("timeline");
  /** @param {MouseEvent} event */
  const sliceAt = (event) => {
    const { left, width } = timeline.getBoundingClientRect();
    return Math.max(0, Math.min(sliceCount - 1, Math.floor(((event.clientX - left) / width) * sliceCount)));
  };
  const drag = new AbortController();
  // A click without a drag chooses the whole run again.
  view.range = [0, sliceCount];
  addEventListener("pointermove", (move) => {
    const ends = [sliceAt(down), sliceAt(move)];
    view.range = [Math.min(...ends), Math.max(...ends) + 1];
    drawTimeline();
  }, { signal: drag.signal });
  addEventListener("pointerup", () => {
    drag.abort();
    weigh();
  }, { signal: drag.signal });
};

function reset() {
  view.range = [0, sliceCount];
  weigh();
}

for (const id of ["event", "thread", "direction"]) element(id).onchange = weigh;
for (const id of ["by-own", "by-total"]) {
  element(id).onclick = () => {
    view.rankByTotal = id === "by-total";
    fillTable();
  };
}
element("search").oninput = search;
element("reset").onclick = reset;
element("viewport").onscroll = drawFlame;
element("theme").onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
addEventListener("keydown", (event) => event.key === "Escape" && reset());
addEventListener("resize", () => {
  drawTimeline();
  layOut();
});

// Start, with the choices that the address holds.

const sampledEvents = new Set(samples.event);
const sampledThreads = [...new Set(samples.thread)].sort((a, b) => a - b);
element("event").append(...data.events.flatMap(({ name }, id) => (sampledEvents.has(id) ? [new Option(name, `${id}`)] : [])));
element("thread").append(new Option("All threads", "-1"), ...sampledThreads.map((id) => new Option(data.threads[id], `${id}`)));
element("notes").append(...data.notes.map((note) => Object.assign(document.createElement("li"), { textContent: note })));
for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  if (["event", "thread", "direction", "search"].includes(name)) element(name).value = value;
  if (name === "range" && /^\d+-\d+$/.test(value)) view.range = value.split("-").map(Number);
}
weigh();

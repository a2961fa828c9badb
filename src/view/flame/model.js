// The profile, and its weights under the reader's choices. Nothing here draws.

/**
 * @typedef {object} FunctionInfo
 * @property {string} name
 * @property {string} [bare] The name without its parameters, template arguments and trait, if it has any.
 * @property {string} binary
 * @property {string} source Its hottest line.
 * @property {"user" | "kernel" | "wait" | "neutral"} kind
 *
 * @typedef {object} Batch The samples of one event and thread in one slice of time.
 * @property {number} event
 * @property {number} thread
 * @property {number} slice
 * @property {number[]} steps Its nodes, each as the distance from the one before.
 * @property {number[]} counts Samples, by node.
 * @property {number | number[]} periods That of every sample, or else their sums by node.
 *
 * @typedef {object} Data
 * @property {{name: string, isClock: boolean}[]} events
 * @property {number} mainEvent The one to show first.
 * @property {string[]} threads
 * @property {boolean} isLatency Whether the periods have been divided by the parallelism.
 * @property {FunctionInfo[]} functions
 * @property {{up: number[], function: number[], inlined: number[]}} nodes
 *   The call tree, a column for each field. A node's parent is `up` places before it; a root has 0.
 * @property {Batch[]} batches
 * @property {number} sliceNanoseconds
 * @property {string[]} notes
 *
 * @typedef {object} Box A frame of the graph. Its children are worked out when first drawn.
 * @property {number} function NONE for the box that stands for everything.
 * @property {boolean} inlined
 * @property {number} weight
 * @property {Box | null} parent
 * @property {number[]} nodes Those of the call tree that it merges.
 * @property {number[]} weights What each of them gives to it.
 * @property {Box[]} [children]
 */

export const NONE = -1;

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { functions } = data;
export const sliceCount = data.batches.reduce((most, { slice }) => Math.max(most, slice + 1), 1);

const functionOf = new Int32Array(data.nodes.function);
/** One more node, above the roots. */
const TOP = functionOf.length;
const parentOf = new Int32Array(data.nodes.up).map((up, node) => (up === 0 ? TOP : node - up));
const isWait = functionOf.map((id) => Number(functions[id].kind === "wait"));
const firstChild = new Int32Array(TOP + 1).fill(NONE);
const nextSibling = new Int32Array(TOP);
for (let node = 0; node < TOP; node++) {
  nextSibling[node] = firstChild[parentOf[node]];
  firstChild[parentOf[node]] = node;
}

/** Everything that the reader can choose. */
export const choice = {
  event: 0,
  thread: NONE,
  /** Slices, from the first to past the last. */
  range: [0, sliceCount],
  direction: "callees",
  search: "",
  /** A function whose calls are all merged into the root of the graph. */
  focus: NONE,
  /** @type {number[]} The keys of the boxes from beneath the root to the one that fills the width. */
  zoom: [],
};

/** The slices cover the whole run, and the rest the chosen range. */
export const sums = {
  samples: 0,
  bySlice: new Float64Array(sliceCount),
  offCpuBySlice: new Float64Array(sliceCount),
  matchedBySlice: new Float64Array(sliceCount),
  functionOwn: new Float64Array(functions.length),
  functionTotal: new Float64Array(functions.length),
  matches: new Uint8Array(functions.length),
};
const own = new Float64Array(TOP + 1);
const total = new Float64Array(TOP + 1);
const isUnderMatch = new Uint8Array(TOP + 1);

/** Works out again what depends on these choices, and no more. @param {string[]} changed */
export function update(changed) {
  /** @param {string[]} names */
  const has = (...names) => names.some((name) => changed.includes(name));
  if (has("search")) match();
  if (has("event", "thread", "search")) weighSlices();
  if (has("event", "thread", "range")) weighNodes();
}

/** @param {Float64Array} slices */
export const inRange = (slices) => slices.subarray(...choice.range).reduce((sum, period) => sum + period, 0);

/** How many threads were running in each slice, on average. Empty unless the periods are time on the CPU. */
export function parallelism() {
  if (data.isLatency || !data.events[choice.event]?.isClock) return new Float64Array();
  return sums.bySlice.map((weight, slice) => (weight - sums.offCpuBySlice[slice]) / data.sliceNanoseconds);
}

export const whole = () => total[TOP];

function match() {
  const text = choice.search;
  let pattern = /$./;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // What is no regular expression may still be part of a name, as "operator(" is.
  }
  const lower = text.toLowerCase();
  for (const [id, { name }] of functions.entries()) {
    sums.matches[id] = Number(text !== "" && (pattern.test(name) || name.toLowerCase().includes(lower)));
  }
  for (let node = 0; node < TOP; node++) {
    isUnderMatch[node] = sums.matches[functionOf[node]] | isUnderMatch[parentOf[node]];
  }
}

const chosenBatches = () =>
  data.batches.filter(({ event, thread }) => event === choice.event && (choice.thread === NONE || thread === choice.thread));

/** @param {Batch} batch @param {number} index */
const periodOf = ({ periods, counts }, index) => (typeof periods === "number" ? periods * counts[index] : periods[index]);

function weighSlices() {
  const { bySlice, offCpuBySlice, matchedBySlice } = sums;
  for (const slices of [bySlice, offCpuBySlice, matchedBySlice]) slices.fill(0);
  for (const batch of chosenBatches()) {
    const { slice, steps } = batch;
    for (let i = 0, node = 0; i < steps.length; i++) {
      node += steps[i];
      const period = periodOf(batch, i);
      bySlice[slice] += period;
      offCpuBySlice[slice] += period * isWait[node];
      matchedBySlice[slice] += period * isUnderMatch[node];
    }
  }
}

function weighNodes() {
  own.fill(0);
  sums.samples = 0;
  for (const batch of chosenBatches()) {
    const { slice, steps, counts } = batch;
    if (slice < choice.range[0] || slice >= choice.range[1]) continue;
    for (let i = 0, node = 0; i < steps.length; i++) {
      node += steps[i];
      own[node] += periodOf(batch, i);
      sums.samples += counts[i];
    }
  }
  total.set(own);
  for (let node = TOP - 1; node >= 0; node--) total[parentOf[node]] += total[node];

  sums.functionOwn.fill(0);
  sums.functionTotal.fill(0);
  walk((node, isOutermost) => {
    sums.functionOwn[functionOf[node]] += own[node];
    if (isOutermost) sums.functionTotal[functionOf[node]] += total[node];
  });
}

/**
 * Visits the nodes that have a weight, without recursion, since stacks can be thousands deep.
 * @param {(node: number, isOutermost: boolean) => void} visit
 *   A call is outermost if it is not beneath another of its function.
 */
function walk(visit) {
  const open = new Int32Array(functions.length);
  for (let node = firstChild[TOP]; node !== NONE; ) {
    const isOutermost = open[functionOf[node]]++ === 0;
    let next = NONE;
    if (total[node] > 0) {
      visit(node, isOutermost);
      next = firstChild[node];
    }
    for (; next === NONE && node !== TOP; node = parentOf[node]) {
      open[functionOf[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
}

/** @returns {Box} */
export function rootBox() {
  if (choice.focus === NONE) {
    return { function: NONE, inlined: false, weight: whole(), parent: null, nodes: [TOP], weights: [whole()] };
  }
  /** @type {number[]} */
  const nodes = [];
  walk((node, isOutermost) => isOutermost && functionOf[node] === choice.focus && nodes.push(node));
  return {
    function: choice.focus,
    inlined: nodes.every((node) => data.nodes.inlined[node]),
    weight: sums.functionTotal[choice.focus],
    parent: null,
    nodes,
    weights: nodes.map((node) => total[node]),
  };
}

/** Tells a box from its siblings, whatever the weights. @param {Box} box */
export const keyOf = (box) => 2 * box.function + Number(box.inlined && choice.direction === "callees");

/** The costliest first. @param {Box} parent */
export function childrenOf(parent) {
  if (parent.children) return parent.children;
  const goesDown = choice.direction === "callees";
  /** @type {Map<number, Box>} */
  const boxes = new Map();
  /** @param {number} node @param {number} weight */
  const add = (node, weight) => {
    if (weight === 0 || node === TOP) return;
    const inlined = data.nodes.inlined[node] > 0;
    const key = 2 * functionOf[node] + Number(inlined && goesDown);
    let box = boxes.get(key);
    if (!box) boxes.set(key, (box = { function: functionOf[node], inlined, weight: 0, parent, nodes: [], weights: [] }));
    box.inlined &&= inlined;
    box.weight += weight;
    box.nodes.push(node);
    box.weights.push(weight);
  };
  parent.nodes.forEach((node, index) => {
    if (goesDown) {
      for (let child = firstChild[node]; child !== NONE; child = nextSibling[child]) add(child, total[child]);
    } else if (node === TOP) {
      own.forEach((weight, leaf) => add(leaf, weight));
    } else {
      add(parentOf[node], parent.weights[index]);
    }
  });
  parent.children = [...boxes.values()].sort((a, b) => b.weight - a.weight || a.function - b.function);
  return parent.children;
}

/** The part of a box's weight that is its function's own. @param {Box} box */
export const ownWeight = (box) => box.nodes.reduce((sum, node) => sum + own[node], 0);

/** As far along the chosen zoom as there still are samples. @param {Box} root */
export function zoomedBox(root) {
  let box = root;
  for (const key of choice.zoom) {
    const child = childrenOf(box).find((child) => keyOf(child) === key);
    if (!child) break;
    box = child;
  }
  return box;
}

/** From the root down to the box itself. @param {Box} box */
export function lineage(box) {
  const boxes = [box];
  for (let above = box.parent; above; above = above.parent) boxes.push(above);
  return boxes.reverse();
}

// The profile as the page holds it, and its call tree. Nothing here depends on the reader's choices.

/**
 * @typedef {object} FunctionInfo
 * @property {string} name
 * @property {string} [bare] The name without its parameters, template arguments and trait, if it has any.
 * @property {string} binary
 * @property {"user" | "script" | "kernel" | "wait" | "cause" | "unsampled" | "neutral"} kind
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
 * @property {{name: string, isTimeless: boolean}[]} threads
 *   A timeless one holds what was found missing when the run ended, which belongs to no time range.
 * @property {boolean} isLatency Whether the periods have been divided by the parallelism.
 * @property {FunctionInfo[]} functions
 * @property {Record<number, string>} files
 * @property {{function: number[], file: number[], line: number[]}} sites
 *   Each source line of each function, a column for each field. The file is -1 where it is unknown.
 * @property {{up: number[], site: number[], inlined: number[]}} nodes
 *   The call tree, in columns too. A node's parent is `up` places before it; a root has 0.
 * @property {Batch[]} batches
 * @property {number} sliceNanoseconds
 * @property {string[]} literals The parts of names that a pattern takes literally.
 * @property {string[]} notes The weightiest first.
 */

export const NONE = -1;

/** @type {Data} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { functions, sites } = data;
export const sliceCount = data.batches.reduce((most, { slice }) => Math.max(most, slice + 1), 1);

export const siteOf = new Int32Array(data.nodes.site);
export const isInlined = new Uint8Array(data.nodes.inlined);
/** One more node, above the roots. */
export const TOP = siteOf.length;
export const functionOf = new Int32Array(TOP);
export const parentOf = new Int32Array(TOP);
export const firstChild = new Int32Array(TOP + 1).fill(NONE);
export const nextSibling = new Int32Array(TOP);
for (let node = 0, { up } = data.nodes; node < TOP; node++) {
  functionOf[node] = sites.function[siteOf[node]];
  parentOf[node] = up[node] === 0 ? TOP : node - up[node];
  nextSibling[node] = firstChild[parentOf[node]];
  firstChild[parentOf[node]] = node;
}

/** Whether a node lies beneath no other call of its function. A total counts only those. */
export const isOutermost = new Uint8Array(TOP);
// Without recursion, since stacks can be thousands deep.
for (let node = firstChild[TOP], open = new Int32Array(functions.length); node !== NONE; ) {
  isOutermost[node] = Number(open[functionOf[node]]++ === 0);
  let next = firstChild[node];
  for (; next === NONE && node !== TOP; node = parentOf[node]) {
    open[functionOf[node]]--;
    next = nextSibling[node];
  }
  node = next;
}

/** @type {number[][]} By function, those of its sites that have a line, in the order of the source. */
export const linesOf = functions.map(() => []);
sites.function.forEach((id, site) => sites.file[site] !== NONE && linesOf[id].push(site));
for (const lines of linesOf) lines.sort((a, b) => sites.file[a] - sites.file[b] || sites.line[a] - sites.line[b]);

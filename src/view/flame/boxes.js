// The boxes of the flame graph, top down or bottom up. Those beneath a box are worked out when first drawn.

import { choice, keepMatched, own, sums, total } from "./model.js";
import { NONE, TOP, firstChild, functionOf, functions, isInlined, isOutermost, nextSibling, parentOf } from "./profile.js";

/**
 * @typedef {object} Box
 * @property {number} key Tells it from its siblings, whatever the weights.
 * @property {number} function NONE for the box that stands for everything.
 * @property {boolean} inlined
 * @property {number} weight
 * @property {Box | null} parent
 * @property {Int32Array} nodes Those of the call tree that it merges.
 * @property {Int32Array} origins For each of them, the node whose weight it brings: bottom up, where the path began.
 * @property {Box[]} [children]
 */

/** @type {Float64Array} By origin. */
let originWeights = total;
/** A box has no more nodes than the tree. These hold them until they are sorted into boxes. */
const [foundNodes, foundOrigins] = [new Int32Array(TOP + 1), new Int32Array(TOP + 1)];
const [bottomUpWeights, matchedWeights] = [new Float64Array(TOP + 1), new Float64Array(TOP + 1)];
const countByKey = new Int32Array(2 * functions.length);
const isTopDown = () => choice.direction === "callees";

/** Moves each node's own weight to the origins that count it. @param {Float64Array} weights Changed in place. */
function toOrigins(weights) {
  // Callers are followed from the innermost call, since a recursive function is among its own.
  const last = isTopDown() ? NONE : choice.focus;
  if (!isTopDown() && last === NONE) return weights;
  for (let node = TOP - 1; node >= 0; node--) {
    if (weights[node] > 0 && functionOf[node] !== last) weights[parentOf[node]] += weights[node];
  }
  return weights;
}

/** @returns {Box} */
export function rootBox() {
  const [{ focus }, goesDown] = [choice, isTopDown()];
  if (!goesDown) bottomUpWeights.set(own);
  originWeights = goesDown ? total : toOrigins(bottomUpWeights);
  let count = 0;
  if (focus === NONE) foundNodes[count++] = TOP;
  for (let node = 0; node < TOP && focus !== NONE; node++) {
    if (functionOf[node] === focus && originWeights[node] > 0 && (isOutermost[node] || !goesDown)) foundNodes[count++] = node;
  }
  const nodes = foundNodes.slice(0, count);
  const inlined = nodes.every((node) => isInlined[node]);
  return { key: NONE, function: choice.focus, inlined, weight: sums.whole, parent: null, nodes, origins: nodes };
}

/** Puts the nodes of the row beneath a box into `foundNodes`, and returns their number. @param {Box} box */
function findBeneath({ nodes, origins }) {
  const goesDown = isTopDown();
  let count = 0;
  /** @param {number} node @param {number} origin */
  const add = (node, origin) => {
    if (node === TOP || originWeights[origin] === 0) return;
    foundNodes[count] = node;
    foundOrigins[count++] = origin;
  };
  for (let index = 0; index < nodes.length; index++) {
    const node = nodes[index];
    if (goesDown) for (let child = firstChild[node]; child !== NONE; child = nextSibling[child]) add(child, child);
    else if (node === TOP) for (let leaf = 0; leaf < TOP; leaf++) add(leaf, leaf);
    else add(parentOf[node], origins[index]);
  }
  return count;
}

/** The costliest first. @param {Box} parent */
export function childrenOf(parent) {
  if (parent.children) return parent.children;
  const [count, marksInlined] = [findBeneath(parent), Number(isTopDown())];
  const keyOf = (/** @type {number} */ node) => 2 * functionOf[node] + (isInlined[node] & marksInlined);
  const keys = [];
  for (let index = 0; index < count; index++) {
    const key = keyOf(foundNodes[index]);
    if (countByKey[key]++ === 0) keys.push(key);
  }
  // A counting sort: each count becomes the place of its key's next node.
  const [nodes, origins] = [new Int32Array(count), new Int32Array(count)];
  let end = 0;
  const spans = keys.map((key) => {
    const start = end;
    [end, countByKey[key]] = [start + countByKey[key], start];
    return [start, end];
  });
  for (let index = 0; index < count; index++) {
    const place = countByKey[keyOf(foundNodes[index])]++;
    nodes[place] = foundNodes[index];
    origins[place] = foundOrigins[index];
  }
  const boxes = keys.map((key, index) => {
    countByKey[key] = 0;
    const parts = { nodes: nodes.subarray(...spans[index]), origins: origins.subarray(...spans[index]) };
    const inlined = parts.nodes.every((node) => isInlined[node]);
    return { key, function: key >> 1, inlined, weight: sumOf(parts.origins, originWeights), parent, ...parts };
  });
  return (parent.children = boxes.sort((a, b) => b.weight - a.weight || a.key - b.key));
}

/** @param {Int32Array} nodes @param {Float64Array} weights */
function sumOf(nodes, weights) {
  let sum = 0;
  for (let index = 0; index < nodes.length; index++) sum += weights[nodes[index]];
  return sum;
}

/** The part of a box's weight that is its function's own. Bottom up, a caller has none to show. @param {Box} box */
export function ownWeight(box) {
  if (box.function === NONE) return undefined;
  if (!box.parent) return sums.functionOwn[box.function];
  return isTopDown() ? sumOf(box.nodes, own) : undefined;
}

/** The part of a box's weight whose stacks the search matches. @param {Box} box */
export function matchedWeight(box) {
  keepMatched(matchedWeights);
  return sumOf(box.origins, toOrigins(matchedWeights));
}

/** Undefined if it has no samples. @param {Box} root */
export function zoomedBox(root) {
  let box = root.weight > 0 ? root : undefined;
  for (const key of choice.zoom) box &&= childrenOf(box).find((child) => child.key === key);
  return box;
}

/** Top down, the deepest box through which at least half of this one's weight passes. @param {Box} start */
export function hotBox(start) {
  let box = start;
  while (isTopDown() && 2 * childrenOf(box)[0]?.weight >= start.weight) box = childrenOf(box)[0];
  return box;
}

/** From the root down to the box itself. @param {Box} box */
export function lineage(box) {
  const boxes = [box];
  for (let above = box.parent; above; above = above.parent) boxes.push(above);
  return boxes.reverse();
}

// The reader's choices, and the weights that follow from them. Nothing here draws.

import { patternOf } from "./pattern.js";
import { NONE, TOP, data, functionOf, functions, isOutermost, linesOf, parentOf, siteOf, sites, sliceCount } from "./profile.js";

/** As in src/profile/hot_lines.rs. */
const LEAST_OWN_FRACTION = 0.03;
/** Bits of a node's traits. It passes them on to the nodes beneath it. */
const [IN_FOCUS, MATCHED, CAUSE_MATCHED, OFF_CPU] = [1, 2, 4, 8];

/** The choices that leave samples out or mark them, as they are when nothing has been chosen. */
export const EVERYTHING = {
  thread: NONE,
  /** Slices, from the first to past the last. */
  range: [0, sliceCount],
  search: "",
  /** As with `--focus`, only the samples that have this function are shown. */
  focus: NONE,
  /** The keys of the boxes from beneath the root to the one that fills the width. */
  zoom: /** @type {number[]} */ ([]),
};
/** With no theme, that of the system is followed. */
export const DEFAULTS = { ...EVERYTHING, event: data.mainEvent, direction: "callees", sort: "self", theme: "" };
export const choice = { ...DEFAULTS };

/** The slices cover the whole run, and the rest the chosen range. */
export const sums = {
  bySlice: new Float64Array(sliceCount),
  offCpuBySlice: new Float64Array(sliceCount),
  matchedBySlice: new Float64Array(sliceCount),
  samples: 0,
  whole: 0,
  /** What the whole would be without the focus. */
  unfocused: 0,
  offCpu: 0,
  matched: 0,
  causesMatched: 0,
  functionOwn: new Float64Array(functions.length),
  functionTotal: new Float64Array(functions.length),
};
export const search = { isRegex: true, matches: new Uint8Array(functions.length) };
/** By node. */
export const [own, total] = [new Float64Array(TOP + 1), new Float64Array(TOP + 1)];
const [siteOwn, siteTotal] = [new Float64Array(sites.line.length), new Float64Array(sites.line.length)];
const traitsOf = new Uint8Array(TOP + 1);

export const isWholeRun = () => choice.range[1] - choice.range[0] === sliceCount;

/** Gives each node its own weight if the search matches its stack, and else none. @param {Float64Array} weights */
export function keepMatched(weights) {
  for (let node = 0; node <= TOP; node++) weights[node] = traitsOf[node] & MATCHED ? own[node] : 0;
}

/** Works out again what depends on these choices, and no more. @param {string[]} changed */
export function update(changed) {
  /** @param {string[]} names */
  const has = (...names) => names.some((name) => changed.includes(name));
  if (has("search")) match();
  if (has("search", "focus")) markNodes();
  if (has("search", "focus", "event", "thread", "range")) weighSamples();
  if (has("focus", "event", "thread", "range")) weighFunctions();
}

function match() {
  const { isRegex, matches } = patternOf(choice.search);
  search.isRegex = isRegex;
  functions.forEach((info, id) => (search.matches[id] = Number(choice.search !== "" && matches(info))));
}

function markNodes() {
  // A cause is drawn as a frame, but it is `--wait` that chooses by it, and not `--focus`.
  const traits = Uint8Array.from(functions, ({ kind }, id) => {
    const matched = search.matches[id] * (kind === "cause" ? CAUSE_MATCHED : MATCHED);
    return matched | (id === choice.focus ? IN_FOCUS : 0) | (kind === "wait" ? OFF_CPU : 0);
  });
  traitsOf[TOP] = choice.focus === NONE ? IN_FOCUS : 0;
  for (let node = 0; node < TOP; node++) traitsOf[node] = traits[functionOf[node]] | traitsOf[parentOf[node]];
}

function weighSamples() {
  for (const weights of [own, sums.bySlice, sums.offCpuBySlice, sums.matchedBySlice]) weights.fill(0);
  Object.assign(sums, { samples: 0, whole: 0, unfocused: 0, offCpu: 0, matched: 0, causesMatched: 0 });
  const byTraits = new Float64Array(2 * OFF_CPU);
  /** @param {number} wanted */
  const having = (wanted) => byTraits.reduce((sum, weight, traits) => ((traits & wanted) === wanted ? sum + weight : sum), 0);
  for (const { event, thread, slice, steps, counts, periods } of data.batches) {
    if (event !== choice.event || (choice.thread !== NONE && thread !== choice.thread)) continue;
    const isInRange = data.threads[thread].isTimeless ? isWholeRun() : slice >= choice.range[0] && slice < choice.range[1];
    byTraits.fill(0);
    for (let i = 0, node = 0; i < steps.length; i++) {
      node += steps[i];
      const period = typeof periods === "number" ? periods * counts[i] : periods[i];
      byTraits[traitsOf[node]] += period;
      if (!isInRange || !(traitsOf[node] & IN_FOCUS)) continue;
      own[node] += period;
      sums.samples += counts[i];
    }
    const [whole, offCpu, matched, causesMatched] = [0, OFF_CPU, MATCHED, CAUSE_MATCHED].map((trait) => having(IN_FOCUS | trait));
    sums.bySlice[slice] += whole;
    sums.offCpuBySlice[slice] += offCpu;
    sums.matchedBySlice[slice] += matched;
    if (!isInRange) continue;
    sums.unfocused += having(0);
    sums.whole += whole;
    sums.offCpu += offCpu;
    sums.matched += matched;
    sums.causesMatched += causesMatched;
  }
}

function weighFunctions() {
  total.set(own);
  for (const weights of [sums.functionOwn, sums.functionTotal, siteOwn, siteTotal]) weights.fill(0);
  for (let node = TOP - 1; node >= 0; node--) {
    if (total[node] === 0) continue;
    total[parentOf[node]] += total[node];
    siteOwn[siteOf[node]] += own[node];
    siteTotal[siteOf[node]] += total[node];
    sums.functionOwn[functionOf[node]] += own[node];
    if (isOutermost[node]) sums.functionTotal[functionOf[node]] += total[node];
  }
}

/** The line with the most cost of its own, or failing that the costliest call. @param {number} id */
export function hottestLine(id) {
  const lines = linesOf[id].filter((site) => siteTotal[site] > 0);
  if (lines.length === 0) return "";
  const [ofOwn, ofTotal] = [siteOwn, siteTotal].map((weights) => lines.reduce((sum, site) => sum + weights[site], 0));
  const weights = ofOwn >= LEAST_OWN_FRACTION * Math.min(ofTotal, sums.whole) ? siteOwn : siteTotal;
  const site = lines.reduce((best, site) => (weights[site] > weights[best] ? site : best));
  return `${data.files[sites.file[site]]}:${sites.line[site]}`;
}

/** How many threads were running in each slice, on average. Empty unless the periods are time on the CPU. */
export function parallelism() {
  if (data.isLatency || !data.events[choice.event]?.isClock) return new Float64Array();
  return sums.bySlice.map((weight, slice) => (weight - sums.offCpuBySlice[slice]) / data.sliceNanoseconds);
}

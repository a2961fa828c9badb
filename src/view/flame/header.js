// Draws what stands above the graph: the figures of the chosen samples, and the timeline.

import { matchedWeight } from "./boxes.js";
import { choice, isWholeRun, parallelism, search, sums } from "./model.js";
import { blank, colour, element, ink } from "./paint.js";
import { NONE, data, functions, sliceCount } from "./profile.js";
import { amount, counted, duration, fitted, share } from "./words.js";

const AXIS_HEIGHT = 14;
/** Between two labels of the timeline. */
const LEAST_TICK_GAP = 90;
const NAME_WIDTH = 40;

/** @param {import("./boxes.js").Box | undefined} zoomed */
export function drawStatus(zoomed) {
  const parts = [counted(sums.samples, "sample"), amount(sums.whole)];
  if (sums.offCpu > 0) parts.push(`${amount(sums.offCpu)} of it off the CPU`);
  const slices = parallelism().subarray(...choice.range);
  const running = slices.reduce((sum, threads) => sum + threads, 0) / slices.length;
  if (running > 0 && data.threads.length > 1) parts.push(`${running.toFixed(1)} threads running on average`);
  element("summary").textContent = parts.join(", ");
  element("matched").textContent = choice.search && matchedText(zoomed);
  element("focus").hidden = choice.focus === NONE;
  element("focus").textContent = `All ${choice.direction} of ${fitted(choice.focus, NAME_WIDTH)}, ${share(sums.whole, sums.unfocused)} ×`;
  element("empty").hidden = zoomed !== undefined;
  element("empty").textContent = emptyText();
}

/** @param {import("./boxes.js").Box | undefined} zoomed */
function matchedText(zoomed) {
  const of = (/** @type {number} */ id) => (id === NONE ? "" : ` of ${fitted(id, NAME_WIDTH)}`);
  const parts = [];
  if (functions.some(({ kind }, id) => search.matches[id] && kind !== "cause")) {
    parts.push(`${share(sums.matched)}${of(choice.focus)} matched`);
    if (zoomed?.parent) parts.push(`${share(matchedWeight(zoomed), zoomed.weight)}${of(zoomed.function)}`);
  }
  if (sums.causesMatched > 0) parts.push(`${share(sums.causesMatched)} matched by the cause of a wait`);
  if (parts.length === 0) parts.push("No function matches");
  if (!search.isRegex) parts.push("this is not a valid regular expression, so it is searched for as plain text");
  return parts.join("; ");
}

function emptyText() {
  const id = choice.zoom.length > 0 ? choice.zoom[choice.zoom.length - 1] >> 1 : choice.focus;
  const [from, to] = choice.range.map((slice) => duration(slice * data.sliceNanoseconds));
  const subject = id === NONE ? "There are" : `${fitted(id, NAME_WIDTH)} has`;
  const thread = choice.thread === NONE ? "" : ` in ${data.threads[choice.thread].name}`;
  const event = data.events[choice.event]?.name ?? "any event";
  return `${subject} no samples of ${event}${thread}${isWholeRun() ? "" : ` from ${from} to ${to}`}. Reset shows everything again.`;
}

export function drawTimeline() {
  const { clientWidth: width, clientHeight: height } = element("timeline");
  const context = blank(element("timeline"), width, height, 10);
  const [floor, step] = [height - AXIS_HEIGHT, width / sliceCount];
  const scale = (floor - 2) / Math.max(...sums.bySlice, 1);
  sums.bySlice.forEach((weight, slice) => {
    /** @param {"match" | "user" | "wait"} kind @param {number} from @param {number} to */
    const bar = (kind, from, to) => {
      context.fillStyle = colour(kind);
      context.fillRect(slice * step, floor - from * scale, Math.max(step - 1, 1), (from - to) * scale);
    };
    context.globalAlpha = slice >= choice.range[0] && slice < choice.range[1] ? 1 : 0.25;
    const [matched, onCpu] = [sums.matchedBySlice[slice], weight - sums.offCpuBySlice[slice]];
    bar("match", 0, matched);
    bar("user", matched, Math.max(matched, onCpu));
    bar("wait", Math.max(matched, onCpu), weight);
  });

  if (data.threads.length > 1) drawParallelism(context, step, floor);

  const nanosecondsPerPixel = data.sliceNanoseconds / step;
  const least = LEAST_TICK_GAP * nanosecondsPerPixel;
  const gap = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((gap) => gap >= least) ?? least;
  context.globalAlpha = 0.6;
  context.fillStyle = ink();
  for (let time = 0; time / nanosecondsPerPixel < width - 45; time += gap) {
    context.fillRect(time / nanosecondsPerPixel, floor, 1, 5);
    context.fillText(time === 0 ? "0" : duration(time), time / nanosecondsPerPixel + 4, height - 3);
  }
}

/**
 * A line on a scale of its own, as waits can dwarf the time on the CPU.
 * @param {CanvasRenderingContext2D} context @param {number} step @param {number} floor
 */
function drawParallelism(context, step, floor) {
  const running = parallelism();
  if (running.length === 0) return;
  const most = Math.max(1, Math.round(Math.max(...running)));
  context.globalAlpha = 0.8;
  context.strokeStyle = context.fillStyle = ink();
  context.beginPath();
  running.forEach((threads, slice) => {
    const y = floor - (Math.min(threads, most) / most) * (floor - 2);
    for (const edge of [slice, slice + 1]) context.lineTo(edge * step, y);
  });
  context.stroke();
  context.fillText(`\u2014 threads running, 0 to ${most}`, 4, floor - 4);
}

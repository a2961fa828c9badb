// Figures and names as the page writes them.

import { choice, sums } from "./model.js";
import { data, functions } from "./profile.js";

/** Fewer characters of a scope say nothing. */
const LEAST_SCOPE_WIDTH = 7;

/** A share that is not none never reads as if it were. @param {number} weight */
export function share(weight, whole = sums.whole) {
  const percent = (100 * weight) / (whole || 1);
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  if (nanoseconds >= 999.5e6) return `${Number((nanoseconds / 1e9).toFixed(2))} s`;
  return `${Number((nanoseconds / 1e6).toPrecision(3))} ms`;
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} weight */
export const amount = (weight) => (data.events[choice.event]?.isClock ? duration(weight) : counted(weight, "event"));

/** What a frame is, if it is no code. @type {Record<string, string | undefined>} */
export const MEANINGS = {
  wait: "off the CPU",
  cause: "the cause of a wait",
  unsampled: "counted by the kernel, and in no sample",
};

/** @param {string} text @param {number} room */
const cut = (text, room) => (text.length > room ? `${text.slice(0, room - 1)}…` : text);

/** A function's name, or else as much of its innermost scopes as fits. @param {number} id @param {number} room */
export function fitted(id, room) {
  const { name, bare = name } = functions[id] ?? { name: "all" };
  if (name.length <= room) return name;
  // Java's and Go's scopes are set apart by dots, but a name like libz.so+0x10 has none.
  const dot = bare.includes("::") || bare.includes("+0x") || bare.endsWith("]") ? "::" : ".";
  const parts = bare.split(dot);
  while (parts.length > 2 && parts.join(dot).length > room) parts.shift();
  if (parts.join(dot).length <= room) return parts.join(dot);
  const last = parts[parts.length - 1];
  const forScope = room - last.length - dot.length;
  if (parts.length > 1 && forScope >= LEAST_SCOPE_WIDTH) return `${cut(parts[0], forScope)}${dot}${last}`;
  // A closure is known by its scope.
  return cut(last.startsWith("{") ? parts[0] : last, room);
}

// Draws the graph, the timeline and the table. Names reach the document only as text, never as markup.

import { NONE, childrenOf, choice, data, functions, inRange, lineage, ownWeight, parallelism, sliceCount, sums, whole } from "./model.js";

/** @typedef {import("./model.js").Box} Box */

const ROW_HEIGHT = 18;
const LEAST_WIDTH = 0.6;
/** Fewer characters of a scope say nothing. */
const LEAST_SCOPE_WIDTH = 7;
const TABLE_ROWS = 100;
const AXIS_HEIGHT = 14;
/** Between two labels of the timeline. */
const LEAST_TICK_GAP = 90;

/** A hue, then its saturation and lightness on light paper, and the same on dark. */
const PALETTE = {
  user: [22, 92, 74, 68, 38],
  inlined: [26, 75, 89, 26, 25],
  kernel: [206, 70, 79, 52, 38],
  wait: [156, 48, 73, 38, 31],
  match: [290, 70, 80, 52, 46],
  neutral: [24, 5, 84, 3, 28],
};

/** @param {string} id */
export const element = (id) => /** @type {HTMLInputElement & HTMLCanvasElement} */ (document.getElementById(id));

export const look = {
  isDark: false,
  rankByTotal: false,
  /** The function under the pointer, which is outlined wherever it appears. */
  pointed: NONE,
};

/** @type {{box: Box, x: number, width: number, isAncestor: boolean}[][]} The graph, row by row. */
let rows = [];

// Words

/** A share that is not none never reads as if it were. @param {number} weight */
function share(weight) {
  const percent = (100 * weight) / (whole() || 1);
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  if (nanoseconds >= 999.5e6) return `${Number((nanoseconds / 1e9).toFixed(2))} s`;
  return `${Number((nanoseconds / 1e6).toPrecision(3))} ms`;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} weight */
const amount = (weight) => (data.events[choice.event]?.isClock ? duration(weight) : counted(weight, "event"));

/** @param {string} text @param {number} room */
const cut = (text, room) => (text.length > room ? `${text.slice(0, room - 1)}…` : text);

/** A function's name, or else as much of its innermost scopes as fits. @param {number} id @param {number} room */
function fitted(id, room) {
  const { name, bare = name } = functions[id] ?? { name: "all" };
  if (name.length <= room) return name;
  const parts = bare.split("::");
  while (parts.length > 2 && parts.join("::").length > room) parts.shift();
  if (parts.join("::").length <= room) return parts.join("::");
  const last = parts[parts.length - 1];
  const forScope = room - last.length - 2;
  if (parts.length > 1 && forScope >= LEAST_SCOPE_WIDTH) return `${cut(parts[0], forScope)}::${last}`;
  // A closure is known by its scope.
  return cut(last.startsWith("{") ? parts[0] : last, room);
}

// Paint

/** @param {keyof typeof PALETTE} kind @param {number} shade From 0 to 4. */
function colour(kind, shade = 2) {
  const [hue, ...tones] = PALETTE[kind];
  const [saturation, lightness] = tones.slice(look.isDark ? 2 : 0);
  return `hsl(${hue + 3 * shade} ${saturation}% ${lightness}%)`;
}

/** A function has one shade wherever it appears. @param {Box} box */
function colourOf(box) {
  const kind = functions[box.function]?.kind ?? "neutral";
  if (sums.matches[box.function]) return colour("match");
  return colour(kind === "user" && box.inlined ? "inlined" : kind, (box.function * 7) % 5);
}

const ink = () => (look.isDark ? "#f5f5f4" : "#1c1917");

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @param {number} fontSize */
function blank(canvas, width, height, fontSize) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${fontSize}px ${getComputedStyle(element("functions")).fontFamily}`;
  return context;
}

// The header

export function drawStatus() {
  const [from, to] = choice.range.map((slice) => duration(slice * data.sliceNanoseconds));
  const parts = [counted(sums.samples, "sample"), amount(whole())];
  const offCpu = inRange(sums.offCpuBySlice);
  if (offCpu > 0) parts.push(`${amount(offCpu)} of it off the CPU`);
  const running = inRange(parallelism()) / (choice.range[1] - choice.range[0]);
  if (running > 0 && data.threads.length > 1) parts.push(`${running.toFixed(1)} threads running on average`);
  if (choice.range[1] - choice.range[0] < sliceCount) parts.push(`from ${from} to ${to}`);
  element("summary").textContent = parts.join(", ");
  element("matched").textContent = choice.search && `${share(inRange(sums.matchedBySlice))} matched`;
  element("focus").hidden = choice.focus === NONE;
  element("focus").textContent = `All ${choice.direction} of ${fitted(choice.focus, 40)} ×`;
  for (const kind of /** @type {(keyof typeof PALETTE)[]} */ (Object.keys(PALETTE))) {
    document.documentElement.style.setProperty(`--${kind}`, colour(kind));
  }
}

export function drawTimeline() {
  const { clientWidth: width, clientHeight: height } = element("timeline");
  const context = blank(element("timeline"), width, height, 10);
  const [floor, step] = [height - AXIS_HEIGHT, width / sliceCount];
  const scale = (floor - 2) / Math.max(...sums.bySlice, 1);
  sums.bySlice.forEach((weight, slice) => {
    /** @param {keyof typeof PALETTE} kind @param {number} from @param {number} to */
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

// The graph

/** Places a box and its ancestors at full width. @param {Box} zoomed */
export function layOut(zoomed) {
  const width = element("viewport").clientWidth;
  rows = lineage(zoomed).map((box) => [{ box, x: 0, width, isAncestor: box !== zoomed }]);
  deepen(rows.length);
  drawFlame();
}

/** Lays out what is wide enough to see, to two screens below a row. The rest can wait for a scroll. @param {number} row */
function deepen(row) {
  const { clientHeight, scrollTop } = element("viewport");
  const wanted = Math.max(row, scrollTop / ROW_HEIGHT) + (2 * clientHeight) / ROW_HEIGHT;
  for (let above = rows[rows.length - 1]; above.length > 0 && rows.length < wanted; rows.push(above)) {
    const below = [];
    for (let { box: parent, x, width: room } of above) {
      for (const box of childrenOf(parent)) {
        const width = (room * box.weight) / parent.weight;
        if (width < LEAST_WIDTH) break;
        below.push({ box, x, width, isAncestor: false });
        x += width;
      }
    }
    above = below;
  }
  element("extent").style.height = `${rows.length * ROW_HEIGHT}px`;
}

export function followScroll() {
  deepen(0);
  drawFlame();
}

/** The canvas is only as tall as the viewport, since stacks can be thousands of frames deep. */
export function drawFlame() {
  const { clientWidth, clientHeight, scrollTop } = element("viewport");
  Object.assign(element("flame").style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
  const context = blank(element("flame"), clientWidth, clientHeight, 12);
  const characterWidth = context.measureText("m").width;
  const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT));
  context.strokeStyle = ink();
  rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, index) => {
    const y = (first + index) * ROW_HEIGHT - scrollTop + 1;
    for (const { box, x, width, isAncestor } of row) {
      context.globalAlpha = isAncestor ? 0.55 : 1;
      context.fillStyle = colourOf(box);
      context.fillRect(x, y, Math.max(width - 0.7, LEAST_WIDTH), ROW_HEIGHT - 1);
      if (box.function === look.pointed && look.pointed !== NONE) {
        context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1.7, 0), ROW_HEIGHT - 2);
      }
      const room = Math.floor((width - 6) / characterWidth);
      if (room < 3) continue;
      context.fillStyle = ink();
      context.fillText(fitted(box.function, room), x + 3, y + 13);
    }
  });
}

/** Brings a box near the top if little of what is beneath it can be seen. @param {Box} box */
export function scrollToBox(box) {
  const [viewport, y] = [element("viewport"), (lineage(box).length - 1) * ROW_HEIGHT];
  if (y < viewport.scrollTop || y > viewport.scrollTop + 0.7 * viewport.clientHeight) viewport.scrollTop = y - 4 * ROW_HEIGHT;
}

/** @param {MouseEvent} event */
export function boxAt({ offsetX, offsetY }) {
  const row = rows[Math.floor((offsetY + element("viewport").scrollTop) / ROW_HEIGHT)];
  return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.box;
}

/** @param {Box | undefined} box @param {MouseEvent} event */
export function drawTooltip(box, { clientX, clientY }) {
  const tooltip = element("tooltip");
  tooltip.hidden = !box;
  if (!box) return;
  const { name, source, binary, kind } = functions[box.function] ?? { name: "all" };
  const self = choice.direction === "callees" && box.function !== NONE ? `; self ${share(ownWeight(box))}` : "";
  const place = kind === "wait" ? ["off the CPU"] : [source, binary, box.inlined && "inlined"];
  const lines = [name, `${share(box.weight)}, ${amount(box.weight)}${self}`, place.filter(Boolean).join(", ")];
  lines.forEach((text, index) => (tooltip.children[index].textContent = text));
  // Measured at the left edge, where nothing makes it wrap.
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${clientY + 16 + height < innerHeight ? clientY + 16 : clientY - 8 - height}px`;
}

// The table

export function drawTable() {
  const weights = look.rankByTotal ? sums.functionTotal : sums.functionOwn;
  const listed = [...functions.keys()].filter((id) => sums.functionTotal[id] > 0 && (!choice.search || sums.matches[id]));
  listed.sort((a, b) => weights[b] - weights[a] || sums.functionTotal[b] - sums.functionTotal[a]);
  const room = Math.max(12, Math.floor(element("by-name").clientWidth / 7.3) - 2);
  const tableRows = listed.slice(0, TABLE_ROWS).map((id) => {
    const [row, place, { name, binary, source, kind }] = [document.createElement("tr"), document.createElement("span"), functions[id]];
    place.textContent = kind === "wait" ? "off the CPU" : source || binary;
    row.insertCell().textContent = sums.functionOwn[id] > 0 ? share(sums.functionOwn[id]) : "-";
    row.insertCell().textContent = share(sums.functionTotal[id]);
    row.insertCell().append(fitted(id, room), place);
    row.title = [name, source, binary].filter(Boolean).join("\n");
    row.tabIndex = 0;
    row.dataset.function = String(id);
    row.classList.toggle("focused", id === choice.focus);
    row.style.setProperty("--kind", `var(--${kind})`);
    return row;
  });
  element("functions").replaceChildren(...tableRows);
  const more = listed.length - tableRows.length;
  element("more").textContent = more > 0 ? `${counted(more, "more function")}; search to find them` : listed.length ? "" : "No functions";
  element("by-own").ariaPressed = String(!look.rankByTotal);
  element("by-total").ariaPressed = String(look.rankByTotal);
}

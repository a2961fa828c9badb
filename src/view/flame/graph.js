// Lays out and draws the flame graph, with its tooltip and its cursor for the keyboard.

import { childrenOf, lineage, ownWeight } from "./boxes.js";
import { hottestLine, search } from "./model.js";
import { blank, colour, element, ink } from "./paint.js";
import { NONE, functions } from "./profile.js";
import { MEANINGS, amount, fitted, share } from "./words.js";

/** @typedef {import("./boxes.js").Box} Box */

const ROW_HEIGHT = 18;
const LEAST_WIDTH = 0.6;

/** @type {{box: Box, x: number, width: number, isAncestor: boolean}[][]} The graph, row by row. */
let rows = [];
/** The function under the pointer, which is outlined wherever it appears. */
let pointed = NONE;
/** @type {Box | undefined} The box that the keys act on. */
export let cursor;

const rowOf = (/** @type {Box} */ box) => lineage(box).length - 1;

/** Places a box and its ancestors at full width. @param {Box | undefined} zoomed */
export function layOut(zoomed) {
  const width = element("viewport").clientWidth;
  rows = zoomed ? lineage(zoomed).map((box) => [{ box, x: 0, width, isAncestor: box !== zoomed }]) : [[]];
  deepen(rows.length);
  const stays = rows.some((row) => row.some(({ box, isAncestor }) => box === cursor && !isAncestor));
  [cursor, pointed] = [stays ? cursor : zoomed, NONE];
  hideTooltip();
  drawGraph();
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

/** A function has one shade wherever it appears. @param {Box} box */
function colourOf(box) {
  const kind = functions[box.function]?.kind ?? "neutral";
  if (search.matches[box.function]) return colour("match");
  return colour(kind === "user" && box.inlined ? "inlined" : kind, (box.function * 7) % 5);
}

const hasCursor = () => element("flame").matches(":focus-visible");

/** The canvas is only as tall as the viewport, since stacks can be thousands of frames deep. */
export function drawGraph() {
  const { clientWidth, clientHeight, scrollTop } = element("viewport");
  Object.assign(element("flame").style, { width: `${clientWidth}px`, height: `${clientHeight}px` });
  const context = blank(element("flame"), clientWidth, clientHeight, 12);
  const characterWidth = context.measureText("m").width;
  const [first, outlined] = [Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)), hasCursor() && cursor];
  context.strokeStyle = ink();
  rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, index) => {
    const y = (first + index) * ROW_HEIGHT - scrollTop + 1;
    for (const { box, x, width, isAncestor } of row) {
      context.globalAlpha = isAncestor ? 0.55 : 1;
      context.fillStyle = colourOf(box);
      context.fillRect(x, y, Math.max(width - 0.7, LEAST_WIDTH), ROW_HEIGHT - 1);
      if (box === outlined || (box.function === pointed && pointed !== NONE)) {
        context.lineWidth = box === outlined ? 2 : 1;
        context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1.7, 0), ROW_HEIGHT - 2);
      }
      const room = Math.floor((width - 6) / characterWidth);
      if (room < 3) continue;
      context.fillStyle = ink();
      context.fillText(fitted(box.function, room), x + 3, y + 13);
    }
  });
}

export function followScroll() {
  deepen(0);
  showCursor();
}

/** Unless a box is well within the view, puts it this fraction of the way down. @param {Box} box @param {number} fraction */
export function scrollToBox(box, fraction) {
  const [viewport, row] = [element("viewport"), rowOf(box)];
  deepen(row);
  const down = (row * ROW_HEIGHT - viewport.scrollTop) / viewport.clientHeight;
  if (down < 0 || down > 0.8) viewport.scrollTop = ROW_HEIGHT * Math.round(row - (fraction * viewport.clientHeight) / ROW_HEIGHT);
  drawGraph();
}

/** Scrolls to a box, and lets the keys start there if the cursor's box is then out of sight. @param {Box} box */
export function openAt(box) {
  scrollToBox(box, 0.6);
  if (cursor && rowOf(cursor) * ROW_HEIGHT < element("viewport").scrollTop) cursor = box;
}

/** @param {number} id */
export function pointAt(id) {
  if (id === pointed) return;
  pointed = id;
  drawGraph();
}

/** @param {MouseEvent} event */
export function boxAt({ offsetX, offsetY }) {
  const row = rows[Math.floor((offsetY + element("viewport").scrollTop) / ROW_HEIGHT)];
  return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.box;
}

/** Returns whether the key is an arrow. @param {string} key */
export function moveCursor(key) {
  if (!cursor || !key.startsWith("Arrow")) return false;
  const [from, row] = [cursor, rowOf(cursor)];
  const place = rows[row].findIndex(({ box }) => box === from);
  /** @type {Record<string, Box | null | undefined>} */
  const neighbours = {
    ArrowUp: from.parent,
    ArrowDown: rows[row + 1]?.find(({ box }) => box.parent === from)?.box,
    ArrowLeft: rows[row][place - 1]?.box,
    ArrowRight: rows[row][place + 1]?.box,
  };
  cursor = neighbours[key] ?? from;
  scrollToBox(cursor, 0.5);
  showCursor();
  return true;
}

/** Gives the tooltip to the cursor's box, or takes it away if there is no cursor to be seen. */
export function showCursor() {
  drawGraph();
  hideTooltip();
  if (!cursor || !hasCursor()) return;
  const { left, top, bottom } = element("viewport").getBoundingClientRect();
  const row = rowOf(cursor);
  const y = top + (row + 0.5) * ROW_HEIGHT - element("viewport").scrollTop;
  if (y > top && y < bottom) showTooltip(cursor, left + (rows[row].find(({ box }) => box === cursor)?.x ?? 0), y);
}

export const hideTooltip = () => (element("tooltip").hidden = true);

/** @param {Box} box @param {number} x @param {number} y */
export function showTooltip(box, x, y) {
  const [tooltip, info, self] = [element("tooltip"), functions[box.function], ownWeight(box)];
  const place = info && (MEANINGS[info.kind] ?? [hottestLine(box.function), info.binary, box.inlined && "inlined"].filter(Boolean).join(", "));
  const figures = `${share(box.weight)}, ${amount(box.weight)}${self === undefined ? "" : `; self ${share(self)}`}`;
  [info?.name ?? "all", figures, place ?? ""].forEach((text, index) => (tooltip.children[index].textContent = text));
  tooltip.hidden = false;
  // Measured at the left edge, where nothing makes it wrap.
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${y + 16 + height < innerHeight ? y + 16 : y - 8 - height}px`;
}

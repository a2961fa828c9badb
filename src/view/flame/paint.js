// The colours and canvases that the graph, the timeline and the table share.

import { choice } from "./model.js";

/** A hue, then its saturation and lightness on light paper, and the same on dark. */
const PALETTE = {
  user: [22, 92, 74, 68, 38],
  inlined: [26, 75, 89, 26, 25],
  script: [52, 78, 68, 60, 28],
  kernel: [206, 70, 79, 52, 38],
  wait: [156, 48, 73, 38, 31],
  cause: [156, 48, 85, 28, 22],
  match: [290, 70, 80, 52, 46],
  unsampled: [24, 5, 72, 3, 38],
  neutral: [24, 5, 84, 3, 28],
};

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");
export const isDark = () => (choice.theme ? choice.theme === "dark" : prefersDark.matches);

/** @param {string} id */
export const element = (id) => /** @type {HTMLInputElement & HTMLCanvasElement} */ (document.getElementById(id));

/** @param {keyof typeof PALETTE} kind @param {number} shade From 0 to 4. */
export function colour(kind, shade = 2) {
  const [hue, ...tones] = PALETTE[kind];
  const [saturation, lightness] = tones.slice(isDark() ? 2 : 0);
  return `hsl(${hue + 3 * shade} ${saturation}% ${lightness}%)`;
}

export const ink = () => (isDark() ? "#f5f5f4" : "#1c1917");

export function applyTheme() {
  const { style } = document.documentElement;
  style.colorScheme = isDark() ? "dark" : "light";
  for (const kind of /** @type {(keyof typeof PALETTE)[]} */ (Object.keys(PALETTE))) style.setProperty(`--${kind}`, colour(kind));
  element("theme").textContent = isDark() ? "Light" : "Dark";
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @param {number} fontSize */
export function blank(canvas, width, height, fontSize) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `${fontSize}px ${getComputedStyle(element("functions")).fontFamily}`;
  return context;
}

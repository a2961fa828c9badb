// Keeps every choice in the page's address, so that Back and a shared link give the same view.

import { DEFAULTS, choice } from "./model.js";
import { NONE, data, functions, sliceCount } from "./profile.js";

const written = (/** @type {unknown} */ value) => (Array.isArray(value) ? value.join("-") : String(value));

/** @param {"pushState" | "replaceState"} how With the first, Back undoes the change. */
export function remember(how) {
  const names = /** @type {(keyof typeof choice)[]} */ (Object.keys(choice));
  const changed = names.filter((name) => written(choice[name]) !== written(DEFAULTS[name]));
  const fields = String(new URLSearchParams(changed.map((name) => [name, written(choice[name])])));
  if (fields !== location.hash.slice(1)) history[how](null, "", `#${fields}`);
}

/** Whatever does not fit this profile is left at its default. @returns {typeof choice} */
export function recalled() {
  const fields = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const numbers = (name) => (fields.get(name)?.match(/^\d+(-\d+)*$/)?.[0].split("-") ?? []).map(Number);
  /** @param {string} name @param {string[]} words The first is the default. */
  const word = (name, words) => words.find((word) => word === fields.get(name)) ?? words[0];
  const [[event], [thread], [focus], [from, to], zoom] = ["event", "thread", "focus", "range", "zoom"].map(numbers);
  return {
    event: event < data.events.length ? event : DEFAULTS.event,
    thread: thread < data.threads.length ? thread : NONE,
    range: from < Math.min(to, sliceCount) ? [from, Math.min(to, sliceCount)] : DEFAULTS.range,
    search: fields.get("search") ?? "",
    focus: focus < functions.length ? focus : NONE,
    zoom: zoom.every((key) => key < 2 * functions.length) ? zoom : [],
    direction: word("direction", ["callees", "callers"]),
    sort: word("sort", ["self", "total"]),
    theme: word("theme", ["", "light", "dark"]),
  };
}

// Chooses functions exactly as `--focus` does. src/profile/pattern.rs has the rules and their reasons.

import { data } from "./profile.js";

/** @type {Record<string, string>} */
const POSIX_CLASSES = {
  alnum: "0-9A-Za-z", alpha: "A-Za-z", ascii: "\\0-\\x7f", blank: " \\t", cntrl: "\\0-\\x1f\\x7f", digit: "0-9", graph: "!-~",
  lower: "a-z", print: " -~", punct: "!-/:-@[-`{-~", space: "\\s", upper: "A-Z", word: "\\w", xdigit: "0-9A-Fa-f",
};
/** @type {Record<string, string>} */
const SPELLINGS = { "\\A": "^", "\\z": "$", "\\<": "\\b(?=\\w)", "\\>": "\\b(?!\\w)", "(?P<": "(?<" };
/** An escape, a class, the start of a special group, or a brace that starts no count. */
const DIALECT_TOKEN = /\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\(\?(?:P<|<?[=!])|\{(?!\d+(?:,\d*)?\})/g;
const ONLY_IN_JAVASCRIPT = /^(\\[^\W_bBdDsSwWtnrfvxu]|\[\^?\]|\(\?<?[=!]|\{)$/;

/** @param {string} text */
const quoted = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** From the command line's dialect of regular expressions to JavaScript's. @param {string} token */
function translated(token) {
  if (token in SPELLINGS) return SPELLINGS[token];
  if (ONLY_IN_JAVASCRIPT.test(token)) throw new SyntaxError(token);
  return token.replace(/^(\[\^?)\]/, "$1\\]").replace(/\[:(\w+):\]/g, (all, name) => POSIX_CLASSES[name] ?? all);
}

/** `null` if the text is none. @param {string} text */
function regexOf(text) {
  const literals = /^\[[A-Za-z][A-Za-z .]{2,}\]$/.test(text) ? [text] : data.literals;
  for (const literal of literals) text = text.replaceAll(`\\${literal}`, literal).replaceAll(literal, () => quoted(literal));
  const [start = "", flags = ""] = text.match(/^\(\?([ims]+)\)/) ?? [];
  try {
    return new RegExp(text.slice(start.length).replace(DIALECT_TOKEN, translated), flags);
  } catch {
    return null;
  }
}

/** @param {string} text */
function asShown(text) {
  const name = text.replace(/ \((inlined|(inlined, )?\d+ deep)\)$/, "").replace(/(?<=<)\.\.(?=>)|(?<=\()\.\.(?=\))|\.\.(?=::)/g, "…");
  const [start, end] = [/^\w/, /\w$/].map((edge) => (edge.test(name) ? "\\b" : ""));
  return new RegExp(start + name.split("…").map(quoted).join(".*") + end);
}

/** @param {string} text */
export function patternOf(text) {
  const [regex, shown] = [regexOf(text), asShown(text)];
  /** @param {import("./profile.js").FunctionInfo} info */
  const matches = ({ name, bare = name }) =>
    name === "[truncated]" ? text.includes(name) : (regex?.test(name) ?? name.includes(text)) || shown.test(name) || shown.test(bare);
  return { isRegex: regex !== null, matches };
}

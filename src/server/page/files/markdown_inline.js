// Markdown within a line: code, emphasis and links. HTML in it is plain text.

import { element } from "./dom.js";

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:"];
const MAX_OPEN_MARKS = 16; // Bounds both the nesting and the search for a mark's partner.

const TOKEN = new RegExp(
  [
    /\\(?<escaped>[!-\/:-@\[-`{-~])/,
    /(?<!`)(?<ticks>`{1,8})(?<code>[^`]|[^`][^]*?[^`])\k<ticks>(?!`)/,
    /!?\[(?<label>[^\[\]]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\)){1,2000})(?: "[^"\n]*")?\)/,
    /<(?<bracketed>(?:https?|mailto):[^\s<>]+)>/,
    /\b(?<bare>https?:\/\/(?:[^\s<>()]|\([^\s<>()]*\)){1,2000}(?<![.,:;!?'"*_~`\]]))/,
    /(?<marks>\*+|_+|~+)/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

function isSafe(target) {
  try {
    return SAFE_PROTOCOLS.includes(new URL(target).protocol);
  } catch {
    return false;
  }
}

// An image becomes a link too, since loading it would tell its host what the model wrote.
function renderLink(source, { label, target, bracketed, bare }) {
  const href = target ?? bracketed ?? bare;
  if (!isSafe(href)) return source;
  const children = label ? renderInline(label, { links: false }) : [href];
  return element("a", { href, title: href, target: "_blank", rel: "noreferrer" }, children);
}

// CommonMark's flanking rule, with its stricter form for `_`, which snake_case needs.
function sides(marks, before = " ", after = " ") {
  if (marks.length > 3 || (marks[0] === "~" && marks.length !== 2)) return {};
  const isWord = (character) => /[^\s\p{P}\p{S}]/u.test(character);
  const hugs = (inner, outer) =>
    /\S/.test(inner) && (!isWord(outer) || (isWord(inner) && marks[0] !== "_"));
  return { opens: hugs(after, before), closes: hugs(before, after) };
}

// Wraps what follows each opener that `marks` closes, and returns the marks left over.
function closeEmphasis(nodes, openers, marks) {
  while (marks) {
    const found = openers.findLastIndex((index) => nodes[index][0] === marks[0]);
    if (found < 0) break;
    const index = openers[found];
    const width = Math.min(nodes[index].length, marks.length, 2);
    const tag = marks[0] === "~" ? "del" : width === 2 ? "strong" : "em";
    nodes.push(element(tag, {}, nodes.splice(index + 1)));
    nodes[index] = nodes[index].slice(width);
    openers.length = nodes[index] ? found + 1 : found;
    marks = marks.slice(width);
  }
  return marks;
}

// Returns elements and strings.
export function renderInline(text, { links = true } = {}) {
  const nodes = [];
  const openers = []; // Where `nodes` holds marks that wait for their partners.
  let position = 0;
  for (const { 0: source, index, groups } of text.matchAll(TOKEN)) {
    nodes.push(text.slice(position, index));
    position = index + source.length;
    if (groups.escaped) {
      nodes.push(groups.escaped);
    } else if (groups.code) {
      nodes.push(element("code", {}, [groups.code.replace(/^ (.+) $/, "$1")]));
    } else if (groups.marks) {
      const { opens, closes } = sides(source, text[index - 1], text[position]);
      const rest = closes ? closeEmphasis(nodes, openers, source) : source;
      if (rest && opens) openers.push(nodes.length);
      if (openers.length > MAX_OPEN_MARKS) openers.shift();
      nodes.push(rest);
    } else {
      nodes.push(links ? renderLink(source, groups) : source);
    }
  }
  nodes.push(text.slice(position));
  return nodes.filter((node) => node !== "");
}

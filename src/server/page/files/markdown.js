// The Markdown that models write, as DOM nodes. Any prefix of a reply renders, since it streams.

import { element } from "./dom.js";
import { renderInline } from "./markdown_inline.js";

const MAX_DEPTH = 12; // Quotes and lists nested deeper stay text.
const MAX_COLUMNS = 64;

const FENCE = /^( *)(`{3,}(?!.*`)|~{3,}) *(\S*)/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)])(?: |$)/;
const ALIGNMENT = /^:?-+:?$/;

const isBlank = (line) => line.trim() === "";
const indentOf = (line) => line.search(/[^ ]|$/);
const outdent = (line, width) => line.slice(Math.min(width, indentOf(line)));

class Lines {
  #lines;
  #next = 0;

  constructor(lines) {
    this.#lines = lines;
  }

  get done() {
    return this.#next >= this.#lines.length;
  }

  peek(ahead = 0) {
    return this.#lines[this.#next + ahead] ?? "";
  }

  take() {
    return this.#lines[this.#next++];
  }

  takeWhile(test) {
    const taken = [];
    while (!this.done && test(this.peek())) taken.push(this.take());
    return taken;
  }
}

function readCode(lines) {
  const [, indent, fence, language] = FENCE.exec(lines.take());
  const closes = (line) => line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim());
  const code = lines.takeWhile((line) => !closes(line)).map((line) => outdent(line, indent.length));
  lines.take();
  const caption = element("figcaption", {}, [element("span", {}, [language || "text"])]);
  // Browsers offer the clipboard only on loopback and over HTTPS.
  if (navigator.clipboard) caption.append(element("button", { class: "quiet copy" }, ["Copy"]));
  const pre = element("pre", { tabindex: 0 }, [element("code", {}, [code.join("\n")])]);
  return element("figure", { class: "code-block" }, [caption, pre]);
}

// The page's own headings take the first two levels.
function readHeading(lines) {
  const [, hashes, title] = HEADING.exec(lines.take());
  return element(`h${Math.min(hashes.length + 2, 6)}`, {}, renderInline(title));
}

function readRule(lines) {
  lines.take();
  return element("hr");
}

function readQuote(lines, depth) {
  const quoted = lines.takeWhile((line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
  return element("blockquote", {}, readBlocks(quoted, depth + 1));
}

function readList(lines, depth) {
  const start = ITEM.exec(lines.peek())[2];
  const list = start ? element("ol", { start }) : element("ul");
  const continues = (line) => ITEM.test(line) && !RULE.test(line) && !ITEM.exec(line)[2] === !start;
  while (continues(lines.peek())) {
    const [marker, indent] = ITEM.exec(lines.peek());
    const first = lines.take().slice(marker.length);
    // Models often indent by two, whatever the marker's width.
    const rest = lines.takeWhile((line) => isBlank(line) || indentOf(line) >= indent.length + 2);
    const body = [first, ...rest.map((line) => outdent(line, marker.length))];
    list.append(element("li", {}, readBlocks(body, depth + 1)));
  }
  return list;
}

function cellsOf(line) {
  const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
  return cells.map((cell) => cell.trim().replaceAll("\\|", "|"));
}

function startsTable(lines) {
  if (!lines.peek().includes("|") || !lines.peek(1).includes("|")) return false;
  const rules = cellsOf(lines.peek(1));
  if (rules.length > MAX_COLUMNS || rules.length !== cellsOf(lines.peek()).length) return false;
  return rules.every((rule) => ALIGNMENT.test(rule));
}

function readTable(lines) {
  const head = lines.take();
  const alignments = cellsOf(lines.take()).map((rule) => {
    if (!rule.endsWith(":")) return "left";
    return rule.startsWith(":") ? "center" : "right";
  });
  const row = (tag, line) => {
    const cell = (text, column) =>
      element(tag, { class: alignments[column] ?? "left" }, renderInline(text));
    return element("tr", {}, cellsOf(line).map(cell));
  };
  const body = lines.takeWhile((line) => line.includes("|")).map((line) => row("td", line));
  const parts = [element("thead", {}, [row("th", head)]), element("tbody", {}, body)];
  return element("div", { class: "table", tabindex: 0 }, [element("table", {}, parts)]);
}

function readParagraph(lines, depth) {
  const first = lines.take();
  const rest = lines.takeWhile((line) => !isBlank(line) && !readerFor(lines, depth));
  return element("p", {}, renderInline([first, ...rest].join("\n").trim()));
}

// The function that reads the block at the next line, unless that is a paragraph.
function readerFor(lines, depth) {
  const line = lines.peek();
  if (FENCE.test(line)) return readCode;
  if (HEADING.test(line)) return readHeading;
  if (RULE.test(line)) return readRule;
  if (depth < MAX_DEPTH && QUOTE.test(line)) return readQuote;
  if (depth < MAX_DEPTH && ITEM.test(line)) return readList;
  return startsTable(lines) ? readTable : null;
}

function readBlocks(source, depth) {
  const lines = new Lines(source);
  const blocks = [];
  for (lines.takeWhile(isBlank); !lines.done; lines.takeWhile(isBlank)) {
    blocks.push((readerFor(lines, depth) ?? readParagraph)(lines, depth));
  }
  return blocks;
}

export function renderMarkdown(text) {
  return readBlocks(text.split(/\r?\n/), 0);
}

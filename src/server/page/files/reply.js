// One reply of the model, shown as it streams.

import { element, updateChildren } from "./dom.js";
import { formatNumber, formatSeconds } from "./format.js";
import { renderMarkdown } from "./markdown.js";

// The browser may share its cores with the model, so it does not draw for every token.
const DRAW_INTERVAL_MS = 50;
const COPIED_NOTICE_MS = 1500;

async function copyCode({ target: button }) {
  if (!button.matches(".copy")) return;
  const code = button.closest(".code-block").querySelector("code").textContent;
  const copying = navigator.clipboard.writeText(code);
  button.textContent = await copying.then(() => "Copied", () => "Not allowed");
  setTimeout(() => (button.textContent = "Copy"), COPIED_NOTICE_MS);
}

export class Reply {
  content = "";
  reasoning = "";
  #finishReason = null;
  #usage = null;
  #sentAt = performance.now();
  #firstTextAt = null;
  #drawTimer = null;
  #onDraw;

  #thoughts = element("p", { dir: "auto" });
  #fold = element("details", { class: "reasoning", hidden: "" }, [
    element("summary", {}, ["Reasoning"]),
    this.#thoughts,
  ]);
  #body = element("div", { class: "markdown", dir: "auto" });
  #footer = element("footer");
  node = element("article", { class: "message assistant", "aria-label": "Model" }, [
    this.#fold,
    this.#body,
    this.#footer,
  ]);

  constructor(onDraw) {
    this.#onDraw = onDraw;
    this.node.setAttribute("aria-busy", "true");
    this.#body.addEventListener("click", copyCode);
  }

  get hasBegun() {
    return this.#firstTextAt !== null;
  }

  get spokenText() {
    return `${this.#body.innerText}\n${this.#footer.textContent}`;
  }

  add({ choices: [choice], usage }) {
    this.content += choice?.delta.content ?? "";
    this.reasoning += choice?.delta.reasoning_content ?? "";
    this.#finishReason ??= choice?.finish_reason;
    this.#usage ??= usage;
    if (this.content || this.reasoning) this.#firstTextAt ??= performance.now();
    this.#drawTimer ??= setTimeout(() => this.#draw(), DRAW_INTERVAL_MS);
  }

  // `note` says why the reply ended early, if it did.
  finish(note) {
    const notes = [note, this.#finishReason === "length" && "Reached the length limit"];
    this.#footer.textContent = [...notes, ...this.#figures()].filter(Boolean).join(" · ");
    this.node.removeAttribute("aria-busy");
    this.#draw();
  }

  #figures() {
    if (!this.#usage || !this.hasBegun) return [];
    const { completion_tokens: tokens, prompt_tokens, prompt_tokens_details } = this.#usage;
    const rate = (tokens - 1) / ((performance.now() - this.#firstTextAt) / 1000);
    return [
      tokens > 1 ? `${tokens} tokens at ${formatNumber(rate)}/s` : "1 token",
      `first in ${formatSeconds((this.#firstTextAt - this.#sentAt) / 1000)}`,
      `${prompt_tokens_details?.cached_tokens ?? 0} of ${prompt_tokens} prompt tokens cached`,
    ];
  }

  #draw() {
    clearTimeout(this.#drawTimer);
    this.#drawTimer = null;
    this.#fold.hidden = !this.reasoning.trim();
    updateChildren(this.#thoughts, [new Text(this.reasoning.trim())]);
    updateChildren(this.#body, renderMarkdown(this.content));
    this.#onDraw();
  }
}

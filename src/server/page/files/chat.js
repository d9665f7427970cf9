// The conversation: sending a message, stopping its reply, and starting afresh.

import { streamChat } from "./api.js";
import { clearError, currentModel, showError } from "./connection.js";
import { byId, element } from "./dom.js";
import { Reply } from "./reply.js";
import { samplingFields, systemMessages } from "./settings.js";

const NEAR_END_PIXELS = 32;

const prompt = byId("prompt");
const scroller = byId("scroller");

let history = [];
let running = null; // The AbortController of the reply that is streaming.
let following = true; // False while the reader has scrolled up.
let lastScrollTop = 0;

function noteScroll() {
  const { scrollTop, scrollHeight, clientHeight } = scroller;
  if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) following = true;
  else if (scrollTop < lastScrollTop) following = false;
  lastScrollTop = scrollTop;
}

function follow() {
  if (following) scroller.scrollTop = scroller.scrollHeight;
}

function fitPrompt() {
  prompt.style.height = "auto";
  prompt.style.height = `${prompt.scrollHeight}px`;
}

function setPrompt(text) {
  prompt.value = text;
  fitPrompt();
}

function setRunning(controller) {
  const hadFocus = document.activeElement.matches("#send, #stop");
  running = controller;
  byId("send").hidden = Boolean(running);
  byId("stop").hidden = !running;
  if (hadFocus) byId(running ? "stop" : "send").focus();
}

// Fills `reply`, and returns the error that ended it, if one did.
async function receive(reply, messages, signal) {
  try {
    const fields = { model: await currentModel(), messages, ...samplingFields() };
    for await (const chunk of streamChat(fields, signal)) reply.add(chunk);
    reply.finish();
  } catch (error) {
    reply.finish(signal.aborted ? "Stopped" : "Interrupted");
    if (!signal.aborted) return error;
  }
  return null;
}

async function send(content) {
  const turns = history; // "New chat" may replace the history while the reply streams.
  const message = { role: "user", content };
  const attributes = { class: "message user", "aria-label": "You", dir: "auto" };
  const question = element("article", attributes, [content]);
  const reply = new Reply(follow);
  clearError();
  setPrompt("");
  byId("messages").append(question, reply.node);
  byId("announcement").textContent = "The model is replying.";
  following = true;
  follow();

  setRunning(new AbortController());
  const error = await receive(reply, [...systemMessages(), ...turns, message], running.signal);
  setRunning(null);

  if (error && !reply.hasBegun) {
    // The message goes back to its field, to be changed or sent again.
    question.remove();
    reply.node.remove();
    setPrompt([content, prompt.value].filter(Boolean).join("\n"));
  } else {
    turns.push(message, { role: "assistant", content: reply.content });
  }
  byId("announcement").textContent = reply.node.isConnected ? reply.spokenText : "";
  if (error) showError(error);
}

function startAfresh() {
  running?.abort();
  history = [];
  byId("messages").replaceChildren();
  clearError();
  prompt.focus();
}

function sendOnEnter(event) {
  // A touch keyboard has no Shift+Enter, so there Enter adds a line.
  if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
  if (event.isComposing) return;
  event.preventDefault();
  byId("composer").requestSubmit();
}

export function startChat() {
  byId("composer").addEventListener("submit", (event) => {
    event.preventDefault();
    if (!running && prompt.value.trim()) send(prompt.value);
  });
  for (const example of byId("examples").children) {
    example.addEventListener("click", () => {
      setPrompt(example.textContent);
      byId("send").focus();
      byId("composer").requestSubmit();
    });
  }
  prompt.addEventListener("keydown", sendOnEnter);
  prompt.addEventListener("input", fitPrompt);
  scroller.addEventListener("scroll", noteScroll);
  new ResizeObserver(follow).observe(scroller);
  byId("stop").addEventListener("click", () => running?.abort());
  byId("new-chat").addEventListener("click", startAfresh);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing) running?.abort();
  });
  prompt.focus();
}

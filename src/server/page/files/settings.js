// The sampling settings. Each input has the name of its API field, and is sent only if filled in.

import { byId } from "./dom.js";

function showSettings(shown) {
  byId("settings").hidden = !shown;
  byId("show-settings").setAttribute("aria-expanded", shown);
}

export function samplingFields() {
  const filled = [...byId("settings").querySelectorAll("input")].filter((input) => input.value);
  return Object.fromEntries(filled.map((input) => [input.name, input.valueAsNumber]));
}

export function systemMessages() {
  const content = byId("system").value.trim();
  return content ? [{ role: "system", content }] : [];
}

export function startSettings() {
  byId("show-settings").addEventListener("click", () => {
    showSettings(byId("settings").hidden);
    if (!byId("settings").hidden) byId("system").focus();
  });
  // The browser can point at a bad value only if it is in view.
  byId("settings").addEventListener("invalid", () => showSettings(true), { capture: true });
}

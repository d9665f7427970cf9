// The served model's name, the API key that may be needed to learn it, and errors.

import { fetchModelName, setApiKey } from "./api.js";
import { byId } from "./dom.js";

const UNAUTHORIZED = 401;

function askForKey() {
  byId("key-form").hidden = false;
  byId("key").focus();
  byId("key").select();
}

export function clearError() {
  byId("error").textContent = "";
}

export function showError(error) {
  byId("error").textContent = error.message;
  if (error.status === UNAUTHORIZED) askForKey();
}

// Asked anew for each message, since the server may have restarted with another model.
export async function currentModel() {
  const name = await fetchModelName();
  byId("model").textContent = name;
  byId("model").title = name;
  return name;
}

export function connect() {
  byId("key-form").addEventListener("submit", async (event) => {
    event.preventDefault();
    clearError();
    setApiKey(byId("key").value.trim());
    try {
      await currentModel();
      byId("key-form").hidden = true;
      byId("prompt").focus();
    } catch (error) {
      showError(error);
    }
  });
  currentModel().catch((error) => (error.status === UNAUTHORIZED ? askForKey() : showError(error)));
}

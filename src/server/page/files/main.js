import { startChat } from "./chat.js";
import { connect } from "./connection.js";
import { startDashboard } from "./dashboard.js";
import { byId } from "./dom.js";
import { startSettings } from "./settings.js";

// A narrow screen shows the chat or the metrics, and these buttons choose.
const viewButtons = [...byId("views").children];
for (const chosen of viewButtons) {
  chosen.addEventListener("click", () => {
    document.body.dataset.view = chosen.value;
    for (const button of viewButtons) button.setAttribute("aria-pressed", button === chosen);
  });
}

startSettings();
startChat();
startDashboard();
connect();

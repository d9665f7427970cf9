// Reads /metrics every second, and shows it.

import { fetchMetrics } from "./api.js";
import { byId } from "./dom.js";
import { formatBytes, formatNumber, formatSeconds, formatShare } from "./format.js";
import { Reading } from "./metrics.js";
import { Plot } from "./plot.js";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const RATE_SECONDS = 3;
const LATENCY_SECONDS = 10;

const throughput = new Plot({
  title: "Tokens a second",
  names: ["output", "prefill"],
  format: formatNumber,
  leastTop: 10,
});
const latencyPlot = (title) =>
  new Plot({ title, names: ["p50", "p99"], format: formatSeconds, leastTop: 0.01 });
const latencies = {
  weft_time_to_first_token_seconds: latencyPlot("First token"),
  weft_inter_token_seconds: latencyPlot("Between tokens"),
};
const groups = new Map(); // A plot for each layer group, by its labels.

let readings = []; // Those of the last LATENCY_SECONDS, oldest first.

function showTotals(now) {
  const tokens = (kind) => now.value(`weft_${kind}_tokens_total`);
  byId("running").textContent = now.value("vllm:num_requests_running");
  byId("waiting").textContent = now.value("vllm:num_requests_waiting");
  byId("cache-hits").textContent = formatShare(tokens("cached") / tokens("prompt"));
  byId("drafts-kept").textContent = formatShare(tokens("accepted") / tokens("drafted"));
}

function showThroughput(now) {
  const earlier = readings.find(({ time }) => now.time - time < RATE_SECONDS);
  const rate = (kind) => now.rateSince(earlier, `weft_${kind}_tokens_total`);
  throughput.add(now.time, [rate("generated"), Math.max(rate("prompt") - rate("cached"), 0)]);
}

function showLatencies(now) {
  for (const [histogram, plot] of Object.entries(latencies)) {
    const quantile = (share) => now.quantileSince(readings[0], histogram, share);
    plot.add(now.time, [quantile(0.5), quantile(0.99)]);
  }
}

function groupPlot(kind) {
  const title = kind.charAt(0).toUpperCase() + kind.slice(1);
  return new Plot({ title, names: ["in use", "cached"], format: formatNumber, leastTop: 4 });
}

function showCache(now) {
  const [used, capacity] = ["weft_cache_bytes", "weft_cache_capacity_bytes"].map((name) =>
    formatBytes(now.value(name)),
  );
  byId("cache-bytes").textContent = `${used} of ${capacity}`;
  const pinned = now.samples("weft_cache_pages").filter(({ labels }) => labels.state === "pinned");
  pinned.sort((a, b) => a.labels.group - b.labels.group);
  const nodes = pinned.map(({ labels, value }) => {
    const key = `${labels.group} ${labels.kind}`;
    if (!groups.has(key)) groups.set(key, groupPlot(labels.kind));
    const cached = now.value("weft_cache_pages", { ...labels, state: "cached" });
    groups.get(key).add(now.time, [value, cached]);
    return groups.get(key).node;
  });
  byId("groups").replaceChildren(...nodes);
}

function show(now) {
  const restarted = readings.at(-1)?.value("weft_steps_total") > now.value("weft_steps_total");
  readings = restarted ? [] : readings.filter(({ time }) => now.time - time <= LATENCY_SECONDS);
  readings.push(now);
  showTotals(now);
  showThroughput(now);
  showLatencies(now);
  showCache(now);
}

function showState(state, words) {
  // Screen readers would repeat the words each time that they were set.
  if (byId("metrics").dataset.state === state) return;
  byId("metrics").dataset.state = state;
  byId("connection").textContent = words;
}

async function poll() {
  if (!document.hidden) {
    const text = await fetchMetrics(AbortSignal.timeout(TIMEOUT_MS)).catch(() => null);
    if (text === null) {
      showState("offline", "Not answering");
    } else {
      showState("live", "Live");
      show(new Reading(text, performance.now() / 1000));
    }
  }
  setTimeout(poll, POLL_MS);
}

export function startDashboard() {
  byId("throughput").append(throughput.node);
  byId("latency").append(...Object.values(latencies).map((plot) => plot.node));
  poll();
}

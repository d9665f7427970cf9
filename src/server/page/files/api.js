// The server's API. Paths are relative, so that the page also works under a proxy's prefix.

let apiKey = ""; // Only in memory: storage is shared with whatever next uses this port.

export class ApiError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export function setApiKey(key) {
  apiKey = key;
}

async function request(path, options = {}) {
  const headers = { ...options.headers, ...(apiKey && { Authorization: `Bearer ${apiKey}` }) };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new ApiError("The server cannot be reached. Check that it is still running.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  const reason = body?.error?.message ?? response.statusText;
  throw new ApiError(`The server answered ${response.status}: ${reason}`, response.status);
}

// Yields the data of each server-sent event, until the stream ends or breaks.
async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield line.slice(5).trim();
  }
}

export async function fetchModelName() {
  const models = await (await request("v1/models")).json();
  return models.data[0].id;
}

export async function fetchMetrics(signal) {
  return (await request("metrics", { signal, cache: "no-store" })).text();
}

// Yields the chunks of a chat completion, and throws if it does not reach its end.
export async function* streamChat(fields, signal) {
  const response = await request("v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...fields, stream: true, stream_options: { include_usage: true } }),
    signal,
  });
  for await (const data of readEvents(response)) {
    if (data === "[DONE]") return;
    const chunk = JSON.parse(data);
    if (chunk.error) throw new ApiError(`The reply failed: ${chunk.error.message}`);
    yield chunk;
  }
  throw new ApiError("The connection was lost before the reply ended.");
}

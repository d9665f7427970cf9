// Figures as people read them. One that is not known (NaN) is a dash.

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export function formatNumber(value) {
  return Number.isFinite(value) ? short.format(value) : "–";
}

export function formatSeconds(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  return seconds < 0.9995 ? `${short.format(seconds * 1000)} ms` : `${short.format(seconds)} s`;
}

export function formatShare(share) {
  return Number.isFinite(share) ? `${Math.round(share * 100)}%` : "–";
}

export function formatBytes(bytes) {
  const [size, unit] = bytes < 999.5 * 2 ** 20 ? [2 ** 20, "MiB"] : [2 ** 30, "GiB"];
  return `${formatNumber(bytes / size)} ${unit}`;
}

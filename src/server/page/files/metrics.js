// One reading of /metrics, and what follows from two.

const SAMPLE = /^([\w:]+)(?:\{(.*)\})? (\S+)/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

const toNumber = (text) => Number(text.replace("Inf", "Infinity"));

export class Reading {
  #samples = new Map();

  // `text` is in Prometheus's format, and `time` in seconds.
  constructor(text, time) {
    this.time = time;
    for (const [, name, labelText = "", value] of text.matchAll(SAMPLE)) {
      const pairs = [...labelText.matchAll(LABEL)].map((match) => match.slice(1));
      if (!this.#samples.has(name)) this.#samples.set(name, []);
      this.#samples.get(name).push({ labels: Object.fromEntries(pairs), value: toNumber(value) });
    }
  }

  samples(name) {
    return this.#samples.get(name) ?? [];
  }

  // The sum of the samples that have these labels.
  value(name, wanted = {}) {
    const matches = ({ labels }) => Object.keys(wanted).every((key) => labels[key] === wanted[key]);
    return this.samples(name).filter(matches).reduce((sum, { value }) => sum + value, 0);
  }

  rateSince(earlier, name) {
    return (this.value(name) - earlier.value(name)) / (this.time - earlier.time);
  }

  // As Prometheus's histogram_quantile: linear within a bucket, and NaN if nothing was observed.
  quantileSince(earlier, histogram, quantile) {
    const name = `${histogram}_bucket`;
    const buckets = this.samples(name).map(({ labels, value }) => ({
      bound: toNumber(labels.le),
      count: value - earlier.value(name, labels),
    }));
    const rank = quantile * buckets.at(-1)?.count;
    if (!(rank > 0)) return NaN;
    const index = buckets.findIndex(({ count }) => count >= rank);
    const [below = { bound: 0, count: 0 }, above] = [buckets[index - 1], buckets[index]];
    if (above.bound === Infinity) return below.bound;
    const share = (rank - below.count) / (above.count - below.count);
    return below.bound + share * (above.bound - below.bound);
  }
}

// A plot of the last minute, with the newest values in its legend.

import { element, svgElement } from "./dom.js";

const SECONDS = 60;
const HEIGHT = 100;

// The least round number that is at least `value`.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Splits points at the gaps, where a value is not known.
function unbrokenRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (Number.isFinite(point.y)) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

const trace = (run) => run.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(1)}`).join("L");
const lineOf = (run) => `M${trace(run)}h0`; // The last step makes a lone point visible.
const areaOf = (run) => `M${trace(run)}V${HEIGHT}H${run[0].x.toFixed(2)}Z`;

export class Plot {
  #history = [];
  #format;
  #leastTop;
  #series;
  #topLabel = element("span");

  // `names` has one name for each series, and the axis reaches at least to `leastTop`.
  constructor({ title, names, format, leastTop }) {
    this.#format = format;
    this.#leastTop = leastTop;
    this.#series = names.map(() => ({
      latest: element("b", {}, [format(NaN)]),
      area: svgElement("path", { class: "area" }),
      line: svgElement("path", { class: "line" }),
    }));
    const legends = this.#series.map(({ latest }, index) =>
      element("span", { class: `legend series-${index}` }, [`${names[index]} `, latest]),
    );
    const curves = this.#series.map(({ area, line }, index) =>
      svgElement("g", { class: `series-${index}` }, [area, line]),
    );
    const rules = [0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${SECONDS}`).join("");
    const view = { viewBox: `0 0 ${SECONDS} ${HEIGHT}`, preserveAspectRatio: "none" };
    this.node = element("figure", { class: "plot" }, [
      element("figcaption", {}, [element("span", { class: "title" }, [title]), ...legends]),
      element("div", { class: "frame", "aria-hidden": "true" }, [
        element("div", { class: "axis" }, [this.#topLabel, element("span", {}, ["0"])]),
        svgElement("svg", view, [
          svgElement("path", { class: "grid", d: rules }),
          ...curves.reverse(), // The first series lies on top.
        ]),
      ]),
    ]);
  }

  // `values` has a number for each series, or NaN where none is known.
  add(now, values) {
    this.#history = this.#history.filter(({ time }) => now - time <= SECONDS);
    this.#history.push({ time: now, values });
    const known = this.#history.flatMap((entry) => entry.values).filter(Number.isFinite);
    const top = roundUp(Math.max(this.#leastTop, ...known));
    this.#topLabel.textContent = this.#format(top);
    this.#series.forEach(({ latest, area, line }, index) => {
      const points = this.#history.map((entry) => ({
        x: SECONDS - (now - entry.time),
        y: HEIGHT * (1 - entry.values[index] / top),
      }));
      const runs = unbrokenRuns(points);
      latest.textContent = this.#format(values[index]);
      area.setAttribute("d", runs.map(areaOf).join(""));
      line.setAttribute("d", runs.map(lineOf).join(""));
    });
  }
}

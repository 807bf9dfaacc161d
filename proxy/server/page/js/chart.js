// Tokens received, sent and billed over time.

import { fill, h, legendEntry } from "./dom.js";
import { compact, dateTime, number } from "./format.js";

const SERIES = ["received", "sent", "billed"];
const HEIGHT = 190;
const FEWEST_POINTS = 12;
const UNITS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
];

export function tokenChart(signal) {
  const title = h("h2.grow", "Tokens");
  const legend = h(".row.legend");
  const area = h(".chart", { role: "img", "aria-label": "Tokens received, sent and billed" });
  const element = h("section.card.stack.tight", h(".row", title, legend), area);
  let plot;
  let stats;

  function describe(index) {
    const point = stats.series[index];
    const value = (name) => point && h("b", number(point[`${name}_tokens`]));
    fill(
      legend,
      point && h("span.muted", dateTime(point.time)),
      SERIES.map((name) => legendEntry(name, name, value(name))),
    );
  }

  function draw() {
    plot?.destroy();
    if (!stats?.series.length || signal.aborted) return;
    const [size, unit] = UNITS.find(([seconds]) => stats.step >= seconds);
    const count = stats.step / size;
    title.textContent = `Tokens per ${count > 1 ? `${count} ${unit}s` : unit}`;
    const columns = ["time", ...SERIES.map((name) => `${name}_tokens`)];
    const data = columns.map((column) => stats.series.map((point) => point[column]));
    describe(null);
    plot = new uPlot(options(area, stats, describe), data, area);
  }

  const resizing = new ResizeObserver(() => {
    if (area.clientWidth) plot?.setSize({ width: area.clientWidth, height: HEIGHT });
  });
  resizing.observe(area);
  addEventListener("theme-changed", draw, { signal });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    plot?.destroy();
  });

  return {
    element,
    show(latest) {
      stats = { ...latest, series: padded(latest) };
      element.hidden = !stats.series.length;
      draw();
    },
  };
}

/** A minute of traffic would be a lone dot, so quiet steps are put before it. */
function padded({ series, step }) {
  const missing = series.length ? Math.max(FEWEST_POINTS - series.length, 0) : 0;
  const none = Object.fromEntries(SERIES.map((name) => [`${name}_tokens`, 0]));
  const quiet = (_, n) => ({ ...none, time: series[0].time - (missing - n) * step });
  return [...Array.from({ length: missing }, quiet), ...series];
}

function options(area, { series }, onCursor) {
  // A canvas knows no CSS variables, so each is resolved on an element first.
  const colour = (variable, opacity = 1) => {
    area.style.color = `var(${variable})`;
    return getComputedStyle(area).color.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);
  };
  const line = (variable) => ({
    stroke: colour(variable),
    fill: colour(variable, 0.1),
    width: 2,
    points: { show: series.length <= FEWEST_POINTS, size: 7, fill: colour(variable) },
  });
  const axis = {
    stroke: colour("--muted"),
    font: `11px ${getComputedStyle(area).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("--line"), width: 1 },
  };
  return {
    width: area.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      y: { range: (_, least, most) => [0, most * 1.1 || 1] },
    },
    series: [{}, ...["--grey", "--blue", "--green"].map(line)],
    axes: [
      { ...axis, size: 36, space: 90, grid: { show: false } },
      { ...axis, size: 48, space: 36, values: (_, ticks) => ticks.map(compact) },
    ],
    hooks: { setCursor: [(plot) => onCursor(plot.cursor.idx)] },
  };
}

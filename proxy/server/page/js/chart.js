// A few series over time, or turn by turn.

import { fill, h, legendEntry } from "./dom.js";
import { axisTime, compact, dateTime, number } from "./format.js";

const HEIGHT = 190;
const MOST_DOTS = 30;
const TURN_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5];

/**
 * Each series has a `name`, the `field` of a point that holds it, and perhaps a `tone`. `x` is the
 * field along the bottom: `time`, or the `number` of a turn.
 */
export function chart(series, signal, { x = "time", exact = number, brief = compact } = {}) {
  const title = h("h2", "Tokens");
  const legend = h(".row.legend");
  const area = h(".chart", { role: "img" });
  const element = h("section.card.stack.tight", h(".row.apart", title, legend), area);
  let plot;
  let points = [];

  function describe(index) {
    const point = points[index];
    const value = (field) => point?.[field] != null && h("b", exact(point[field]));
    fill(
      legend,
      point && h("span.muted", x === "time" ? dateTime(point.time) : `Turn ${point[x]}`),
      series.map(({ name, field, tone = name }) => legendEntry(tone, name, value(field))),
    );
  }

  /** A canvas has no size while it is hidden, so it is drawn whenever it has one. */
  function draw() {
    if (!area.clientWidth || signal.aborted) return;
    const data = [x, ...series.map((each) => each.field)].map((f) => points.map((p) => p[f]));
    plot ??= new uPlot(options(area, series, x, brief, describe), data, area);
    plot.setSize({ width: area.clientWidth, height: HEIGHT });
    plot.setData(data);
  }

  function discard() {
    plot?.destroy();
    plot = null;
  }

  const resizing = new ResizeObserver(draw);
  resizing.observe(area);
  addEventListener("theme-changed", () => (discard(), draw()), { signal });
  signal.addEventListener("abort", () => (resizing.disconnect(), discard()));
  describe(null);

  return {
    element,
    show(heading, latest) {
      area.ariaLabel = title.textContent = heading;
      points = latest;
      describe(plot?.cursor.idx);
      draw();
    },
  };
}

function options(area, series, x, brief, onCursor) {
  // A canvas knows no CSS variables, so each is resolved on an element first.
  const colour = (variable, opacity = 1) => {
    area.style.color = `var(${variable})`;
    return getComputedStyle(area).color.replace("rgb(", "rgba(").replace(")", `, ${opacity})`);
  };
  const line = ({ name, tone = name }) => {
    area.dataset.tone = tone;
    const show = (plot) => plot.data[0].length <= MOST_DOTS;
    const points = { show, size: 7, fill: colour("--tone") };
    return { stroke: colour("--tone"), fill: colour("--tone", 0.1), width: 2, points };
  };
  const axis = {
    stroke: colour("--muted"),
    font: `11px ${getComputedStyle(area).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: colour("--line"), width: 1 },
  };
  const moments = (_, ticks) => ticks.map((tick) => axisTime(tick, ticks[1] - ticks[0]));
  const isTime = x === "time";
  // The library would spread a lone point over years.
  const margin = isTime ? 30 : 1;
  const across = (_, least, most) =>
    least < most ? [least, most] : [least - margin, most + margin];
  return {
    width: area.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: isTime, range: across },
      y: { range: (_, least, most) => [0, most * 1.1 || 1] },
    },
    series: [{}, ...series.map(line)],
    axes: [
      {
        ...axis,
        size: 36,
        space: 100,
        grid: { show: false },
        ...(isTime ? { values: moments } : { incrs: TURN_STEPS }),
      },
      { ...axis, size: 60, space: 36, values: (_, ticks) => ticks.map((tick) => brief(tick)) },
    ],
    hooks: { setCursor: [(plot) => onCursor(plot.cursor.idx)] },
  };
}

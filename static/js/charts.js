// The dashboard's charts, drawn with uPlot from the figures that the page carries.

const DAY = 86400;
const DASHES = { dashed: [5, 3], dotted: [2, 3] };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumSignificantDigits: 3 }).format;
const duration = (ms) => (ms < 1000 ? `${compact(ms)} ms` : `${compact(ms / 1000)} s`);

// Bars overlap, the larger behind, so that each series keeps its own figure. Lines differ by their dashes too.
const CHARTS = {
  volume: { bars: true, whole: true, format: compact, series: [["All", "--chart-soft", (p) => p.count], ["Failed", "--chart-bad", (p) => p.failed]] },
  failures: { format: percent, series: [["Rate", "--chart-bad", (p) => p.failure_rate]] },
  latency: { format: duration, series: [["p50", "--chart", (p) => p.p50_ms], ["p95", "--carried", (p) => p.p95_ms, "dashed"], ["p99", "--muted", (p) => p.p99_ms, "dotted"]] },
  tokens: { bars: true, whole: true, format: compact, series: [["All", "--chart-soft", (p) => p.input_tokens + p.output_tokens], ["Output", "--chart", (p) => p.output_tokens]] },
  cost: { bars: true, format: dollars, series: [["Known", "--chart-soft", (p) => p.cost]] },
  number: { format: compact, series: [["Mean", "--chart", (mean) => mean]] },
  boolean: { format: percent, series: [["True", "--chart", (share) => share]] },
};

// A canvas cannot read light-dark(), so each colour is resolved through an element.
function colour(variable) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function draw(figure, { seconds, starts, periods, scores }) {
  const steps = scores[figure.dataset.score] ?? periods;
  const { bars, whole, format, series } = CHARTS[figure.dataset.chart];
  // A day's figures are summed from midnight to midnight in UTC.
  const shape = seconds >= DAY ? { day: "numeric", month: "short", timeZone: "UTC" } : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const formatTime = new Intl.DateTimeFormat("en-GB", shape).format;
  const time = (start) => formatTime(start * 1000);
  const axis = { stroke: () => colour("--muted"), font: '11px "Inter Variable", sans-serif', ticks: { show: false } };
  const size = () => ({ width: figure.clientWidth - 16, height: 150 });
  const options = {
    ...size(),
    padding: [10, 14, 0, 0],
    cursor: { y: false, drag: { x: false }, sync: { key: "dashboard" }, points: { show: !bars && undefined } },
    legend: { markers: { dash: (_, i) => series[i - 1]?.[3] ?? "solid" } },
    scales: {
      x: { time: false, range: [starts[0] - seconds / 2, starts.at(-1) + seconds / 2] },
      y: { range: (_, least, most) => [Math.min(least * 1.1, 0), most > 0 ? most * 1.1 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        grid: { show: false },
        splits: (chart) => starts.filter((_, i) => (starts.length - 1 - i) % Math.ceil((starts.length * 80) / chart.width) === 0),
        values: (_, splits) => splits.map(time),
      },
      {
        ...axis,
        size: 58,
        space: 22,
        grid: { stroke: () => colour("--line"), width: 1 },
        values: (_, splits) => splits.map((value) => (whole && value % 1 ? "" : format(value))),
      },
    ],
    series: [
      { label: "Time", value: (_, start) => (start === null ? "" : time(start)) },
      ...series.map(([label, variable, , dash]) => ({
        label,
        dash: DASHES[dash],
        stroke: () => colour(variable),
        value: (_, value, index, at) => (at === null ? "" : value === null ? "–" : format(value)),
        ...(bars
          ? { width: 0, fill: () => colour(variable), paths: uPlot.paths.bars({ size: [0.72, 40], radius: [0.08, 0] }), points: { show: false } }
          : { width: 1.5, spanGaps: true, points: { show: true, size: 5, fill: () => colour(variable) } }),
      })),
    ],
  };
  const chart = new uPlot(options, [starts, ...series.map(([, , read]) => steps.map(read))], figure);
  new ResizeObserver(() => chart.setSize(size())).observe(figure);
  return chart;
}

const figures = document.getElementById("figures");
await document.fonts.ready;
const charts = [...document.querySelectorAll("[data-chart]")].map((figure) => draw(figure, JSON.parse(figures.textContent)));
const repaint = () => charts.forEach((chart) => chart.redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
new MutationObserver(repaint).observe(document.documentElement, { attributeFilter: ["data-theme"] });

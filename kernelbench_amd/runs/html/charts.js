// The ranking's buttons and charts. charts.py has the numbers.

const MAX_LABEL_CHARACTERS = 28;

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
// Plotly reads tags and links in its labels.
const plain = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const label = (text) =>
  plain(text.length > MAX_LABEL_CHARACTERS ? `…${text.slice(1 - MAX_LABEL_CHARACTERS)}` : text);

function axis(title, more = {}) {
  const line = colour("line");
  const text = { text: title, standoff: 6 };
  return { title: text, gridcolor: line, zerolinecolor: line, automargin: true, fixedrange: true, ...more };
}

function curves({ ps, curves }) {
  const traces = curves.map(([name, y]) => ({ name: label(name), x: ps, y, mode: "lines" }));
  const parity = { type: "line", x0: 1, x1: 1, y0: 0, y1: 1, yref: "paper" };
  return [traces, {
    xaxis: axis("p", { hoverformat: ".2f" }),
    yaxis: axis("", { tickformat: ".1~%", rangemode: "tozero" }),
    hovermode: "x unified",
    shapes: [{ ...parity, line: { color: colour("faint"), width: 1, dash: "dot" } }],
  }];
}

function roofline({ points, roof }) {
  const intensities = points.flatMap(([, own]) => own.map((point) => point[1])).sort((a, b) => a - b);
  if (!intensities.length) return [[], {}];
  const traces = points.map(([name, own]) => ({
    name: label(name),
    mode: "markers",
    marker: { size: 8, opacity: 0.8 },
    text: own.map(([task]) => plain(task)),
    x: own.map((point) => point[1]),
    y: own.map((point) => point[2]),
    hovertemplate: "%{text}<br>%{y:.3~r} TFLOP/s at %{x:.3~r} FLOP/byte<extra></extra>",
  }));
  const { tb_per_s = Infinity, tflops = Infinity } = roof;
  const [first, last] = [intensities[0] / 2, intensities.at(-1) * 2];
  const x = [first, Math.min(Math.max(tflops / tb_per_s, first), last), last];
  const y = x.map((intensity) => Math.min(intensity * tb_per_s, tflops));
  const line = { color: colour("faint"), width: 1.5 };
  traces.push({ name: "the card's limit", x, y, mode: "lines", line, hoverinfo: "skip" });
  const logarithmic = { type: "log", dtick: 1 };
  return [traces, { xaxis: axis("FLOP/byte", logarithmic), yaxis: axis("TFLOP/s", logarithmic) }];
}

function statuses({ statuses }) {
  const hasOneRun = statuses.every((bar) => bar[1] === statuses[0][1]);
  const names = statuses.map(([level, run]) => label(level) + (hasOneRun ? "" : ` ${label(run)}`));
  const y = statuses.map((_, position) => position);
  const traces = STATUSES.filter((status) => statuses.some((bar) => bar[2][status])).map((status) => ({
    name: status,
    type: "bar",
    orientation: "h",
    x: statuses.map((bar) => bar[2][status] ?? 0),
    y,
    marker: { color: colour(status) },
    hovertemplate: `${status}: %{x:.1%}<extra></extra>`,
  }));
  return [traces, {
    barmode: "stack",
    height: Math.max(300, 110 + 22 * y.length),
    xaxis: axis("", { tickformat: ".0%", range: [0, 1] }),
    yaxis: axis("", { tickvals: y, ticktext: names, autorange: "reversed", showgrid: false, zeroline: false }),
  }];
}

async function drawCharts() {
  const drawings = [...document.querySelectorAll("figure")].map((figure) => {
    const data = index.charts[figure.closest(".board").id.replace("board-", "")];
    const [traces, layout] = { curves, roofline, statuses }[figure.dataset.chart](data);
    figure.hidden = !traces.length;
    return [figure, traces, layout];
  });
  for (const [figure, traces, layout] of drawings.filter(([figure]) => !figure.hidden)) {
    const area = figure.querySelector(".area") ?? figure.appendChild(element("div", "", "area"));
    const shared = {
      height: 300,
      margin: { l: 10, r: 20, t: 10, b: 10 },
      font: { color: colour("text"), family: "system-ui, sans-serif" },
      paper_bgcolor: colour("card"),
      plot_bgcolor: colour("card"),
      colorway: colour("series").split(/\s+/),
      showlegend: true,
      legend: { orientation: "h", traceorder: "normal", x: 0, y: 1.02, yanchor: "bottom" },
    };
    await Plotly.react(area, traces, { ...shared, ...layout }, { responsive: true, displayModeBar: false });
  }
  document.body.dataset.charts = "drawn";
}

for (const board of document.querySelectorAll(".board")) {
  const buttons = board.querySelectorAll(".levels button");
  for (const button of buttons) {
    button.onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      for (const row of board.querySelectorAll("[data-level]")) {
        row.hidden = row.dataset.level !== button.textContent;
      }
    };
  }
}

embeddedText("plotly").then((library) => {
  document.head.append(element("script", library));
  matchMedia("(prefers-color-scheme: dark)").onchange = drawCharts;
  return drawCharts();
});

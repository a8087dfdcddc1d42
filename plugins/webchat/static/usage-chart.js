// The chart of the last 30 days' cost or tokens, with a bar for each day, stacked by model.
//
// The bars are only a picture. A range input that lies over them chooses a day, so the keyboard
// and screen readers work as they do on any slider, and the legend gives that day's figures.

import { h, loadStyles } from "./dom.js";
import { amount, dollars, language, translator } from "./language.js";
import { card, fold } from "./status-parts.js";

await loadStyles(new URL("usage-chart.css", import.meta.url));

const MAX_SERIES = 5; // As many as usage-chart.css has fills for.
const DAY_MS = 86_400_000;
const UNKNOWN_MODEL = "-";
const FORMATS = { cost: dollars, tokens: amount };

const t = translator({
  chart: ["Last 30 days, by model", "近 30 天，按模型"],
  measure: ["What the chart shows", "图表显示的数据"],
  cost: ["Cost", "费用"],
  tokens: ["Tokens", "Token"],
  day: ["Day", "日期"],
  allDays: ["30 days", "30 天"],
  total: ["Total", "合计"],
  otherModels: ["{count} other models", "其他 {count} 个模型"],
  unknownModel: ["Unknown model", "未知模型"],
  free: ["These models have cost nothing.", "这些模型没有产生费用。"],
  asTable: ["Every day and model, as a table", "以表格查看每天和每个模型"],
});

const sum = (all) => ({
  tokens: all.reduce((total, { tokens }) => total + tokens, 0),
  cost: all.reduce((total, { cost }) => total + cost, 0),
});

const modelName = (name) => (name === UNKNOWN_MODEL ? t("unknownModel") : name);
const spending = ({ tokens, cost }) =>
  t("spending", { tokens: amount(tokens), cost: dollars(cost) });

// The days are the gateway's, so the browser's time zone must not move them.
const dayName = (day) =>
  new Date(day).toLocaleDateString(
    navigator.languages.find((tag) => tag.startsWith(language)),
    {
      month: "short",
      day: "numeric",
      timeZone: "UTC",
    },
  );

/** Return every day of the period, oldest first, with those on which nothing was spent. */
function everyDay({ first, last }, spent) {
  const days = [];
  for (let time = Date.parse(first); time <= Date.parse(last); time += DAY_MS) {
    const name = new Date(time).toISOString().slice(0, 10);
    days.push(spent.find((day) => day.name === name) ?? { name, tokens: 0, cost: 0, models: [] });
  }
  return days;
}

/**
 * Return a series for each of the main models, and one for all the rest. A model counts by its
 * share of the cost or of the tokens, whichever is larger, so a busy local one is not folded away.
 */
function seriesOf(days) {
  const all = days.flatMap((day) => day.models);
  const whole = sum(all);
  const share = (name) => {
    const { cost, tokens } = sum(all.filter((each) => each.name === name));
    return Math.max(cost / whole.cost || 0, tokens / whole.tokens || 0);
  };
  const names = [...new Set(all.map(({ name }) => name))].sort((a, b) => share(b) - share(a));
  const rest = names.length > MAX_SERIES ? names.splice(MAX_SERIES - 1) : [];
  const series = (label, fill, members) => ({
    label,
    fill,
    byDay: days.map(({ models }) => sum(models.filter(({ name }) => members.includes(name)))),
  });
  return [
    ...names.map((name, index) => series(modelName(name), `fill-${index + 1}`, [name])),
    ...(rest.length ? [series(t("otherModels", { count: rest.length }), "fill-rest", rest)] : []),
  ];
}

/** Return a round number that is at least `value`, and whose half is round too. */
function scaleTop(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value) * unit || value;
}

function table(attributes, headings, lines) {
  const line = ([name, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name),
      cells.map((cell) => h("td", {}, cell)),
    );
  const head = headings.map((text) => h("th", { scope: "col" }, text));
  return h("table", attributes, h("thead", {}, h("tr", {}, head)), h("tbody", {}, lines.map(line)));
}

function fullTable(days) {
  const lines = days
    .toReversed()
    .flatMap((day) =>
      day.models.map(({ name, tokens, cost }) => [
        dayName(day.name),
        modelName(name),
        tokens.toLocaleString(language),
        dollars(cost),
      ]),
    );
  const attributes = { class: "chart-table by-day", "aria-labelledby": "byDay-toggle" };
  return table(attributes, [t("day"), t("model"), t("tokens"), t("cost")], lines);
}

export function usageChartCard() {
  let days = [];
  let series = [];
  let chosenMeasure = null;
  let chosenDay = null; // Until one is chosen, the chart follows today.

  const choices = Object.keys(FORMATS).map((value) =>
    h("input", { type: "radio", name: "chart-measure", value, onchange: chooseMeasure }),
  );
  const picker = h(
    "div",
    { class: "chart-measures", role: "radiogroup", "aria-label": t("measure") },
    choices.map((input) => h("label", {}, input, t(input.value))),
  );
  const slider = h("input", { type: "range", min: 0, "aria-label": t("day") });
  const scale = h("div", { class: "chart-scale", "aria-hidden": "true" });
  const bars = h("div", { class: "chart-bars", "aria-hidden": "true" });
  const freeNote = h("p", { class: "none" }, t("free"));
  const dates = h("div", { class: "chart-dates", "aria-hidden": "true" });
  const plot = h("div", { class: "chart-plot" }, bars, freeNote, slider);
  const legend = h("div");
  const lines = h("div");
  const details = fold("byDay", t("asTable"), lines);
  const body = h("div", {}, h("div", { class: "chart" }, scale, plot, dates), legend, details);
  const emptyNote = h("p", { class: "none" }, t("noUsage"));
  const element = card(t("chart"), { wide: true }, emptyNote, body);
  element.classList.add("chart-card");
  element.querySelector(".card-head").append(picker);

  slider.addEventListener("input", () => chooseDay(slider.valueAsNumber));
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointermove", point);
  details.addEventListener("toggle", drawTable);

  const measure = () => chosenMeasure ?? (sum(days).cost > 0 ? "cost" : "tokens");

  function chooseMeasure({ target }) {
    chosenMeasure = target.value;
    drawBars();
  }

  function chooseDay(index) {
    if (!days[index] || days[index].name === chosenDay) return;
    chosenDay = days[index].name;
    drawLegend();
  }

  function point({ clientX }) {
    const { left, width } = bars.getBoundingClientRect();
    chooseDay(Math.floor(((clientX - left) / width) * days.length));
  }

  function drawBars() {
    const shown = measure();
    const most = Math.max(...days.map((day) => day[shown]));
    const top = scaleTop(most);
    const segment = (fill, value) => {
      const part = h("div", { class: fill });
      part.style.height = `${(100 * value) / top}%`;
      return part;
    };
    const bar = (_, index) =>
      h(
        "div",
        {},
        series.map(
          ({ fill, byDay }) => byDay[index][shown] > 0 && segment(fill, byDay[index][shown]),
        ),
      );
    const marks = most ? [top, top / 2, 0] : [];
    const labelled = [days[0], days[Math.floor(days.length / 2)], days.at(-1)];
    for (const input of choices) input.checked = input.value === shown;
    freeNote.hidden = most > 0;
    bars.replaceChildren(...days.map(bar));
    scale.replaceChildren(...marks.map((value) => h("span", {}, FORMATS[shown](value))));
    dates.replaceChildren(...labelled.map(({ name }) => h("span", {}, dayName(name))));
    drawLegend();
  }

  function drawLegend() {
    const found = days.findIndex(({ name }) => name === chosenDay);
    const index = found < 0 ? days.length - 1 : found;
    const day = days[index];
    const cells = (byDay) =>
      [byDay[index], sum(byDay)].map((used) => FORMATS[measure()](used[measure()]));
    const key = ({ label, fill }) => h("span", {}, h("span", { class: `swatch ${fill}` }), label);
    const spoken = series
      .filter(({ byDay }) => byDay[index].tokens || byDay[index].cost)
      .map(({ label, byDay }) => `${label}: ${spending(byDay[index])}`);

    slider.max = days.length - 1;
    slider.value = index;
    slider.setAttribute(
      "aria-valuetext",
      [`${dayName(day.name)}: ${spending(day)}`, ...spoken].join("; "),
    );
    for (const bar of bars.children) bar.classList.toggle("chosen", bar === bars.children[index]);
    legend.replaceChildren(
      table(
        { class: "chart-table legend", "aria-label": t(measure()) },
        [t("model"), dayName(day.name), t("allDays")],
        [...series.map((each) => [key(each), ...cells(each.byDay)]), [t("total"), ...cells(days)]],
      ),
    );
  }

  function drawTable() {
    lines.replaceChildren(details.open ? fullTable(days) : "");
  }

  return {
    pick: ({ usage }) => usage?.period && everyDay(usage.period, usage.days),
    draw(data) {
      days = data;
      series = seriesOf(days);
      emptyNote.hidden = series.length > 0;
      body.hidden = picker.hidden = !emptyNote.hidden;
      drawBars();
      drawTable();
      return element;
    },
  };
}

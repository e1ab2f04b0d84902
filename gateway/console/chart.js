// A chart of columns over time, with its numbers in a table as well.
import { create, fill, showItems } from './common.js';

/**
 * @typedef {{name: string, tone: string, values: (?number)[]}} Series A null is no measurement.
 * @typedef {{summary: string, labels: string[], series: Series[], overlaps?: boolean,
 *   format: (value: number) => string}} Data Series are stacked, unless each `overlaps` the next.
 */

const LABEL_COUNT = 4;

/** @type {(highest: number) => number} A round number, whose half is whole if `highest` is. */
function roundUp(highest) {
  const unit = 10 ** Math.floor(Math.log10(highest));
  return [2, 4, 6, 8, 10].map((count) => count * unit).find((top) => top >= highest) ?? highest;
}

/** @type {(tag: string, text: string, tone?: string) => HTMLElement} */
function draw(tag, text, tone) {
  const element = Object.assign(document.createElement(tag), { textContent: text });
  if (tone) element.dataset.tone = tone;
  return element;
}

/** @type {(data: Data, index: number) => number[]} The height of each series' part of a column. */
function partsOf({ series, overlaps }, index) {
  const values = series.map((it) => it.values[index] ?? 0);
  return overlaps ? values.map((value, at) => value - (values[at - 1] ?? 0)) : values;
}

/** @type {(data: Data, index: number) => string[]} */
const cellsOf = ({ series, format }, index) =>
  series.map(({ values }) => (values[index] === null ? '–' : format(values[index])));

/** @type {(data: Data, index: number, top: number) => HTMLElement} */
function drawColumn(data, index, top) {
  const column = draw('div', '');
  const cells = cellsOf(data, index).map((text, at) => `${data.series[at].name}: ${text}`);
  column.title = [data.labels[index], ...cells].join('\n');
  const labelStep = Math.ceil(data.labels.length / LABEL_COUNT);
  if ((data.labels.length - 1 - index) % labelStep === 0) column.dataset.label = data.labels[index];
  partsOf(data, index).forEach((value, at) => {
    if (value <= 0) return;
    const part = column.appendChild(draw('span', '', data.series[at].tone));
    part.style.height = `${(100 * value) / top}%`;
  });
  return column;
}

/** @type {(tag: string, heading: string, cells: string[]) => HTMLElement} */
function drawRow(tag, heading, cells) {
  const row = draw('tr', '');
  row.append(draw('th', heading), ...cells.map((text) => draw(tag, text)));
  return row;
}

/** @type {(figure: HTMLElement, data: Data) => void} */
export function showChart(figure, data) {
  if (!figure.querySelector('.chart')) figure.append(create('chart'));
  /** @type {(selector: string) => HTMLElement} */
  const part = (selector) => figure.querySelector(selector);
  const { summary, labels, series, format } = data;
  const heights = labels.map((_, index) => partsOf(data, index).reduce((sum, it) => sum + it));
  const highest = Math.max(...heights);
  const top = highest && roundUp(highest);
  fill(figure, { summary, top: top ? format(top) : '', middle: top ? format(top / 2) : '' });
  part('.plot').ariaLabel = summary;
  showItems(part('.columns'), labels.map((_, index) => drawColumn(data, index, top)));
  showItems(part('.legend'), series.map(({ name, tone }) => draw('li', name, tone)));
  showItems(part('thead'), [drawRow('th', 'Time', series.map(({ name }) => name))]);
  const rows = labels.map((label, index) => drawRow('td', label, cellsOf(data, index)));
  showItems(part('tbody'), rows.reverse());
}

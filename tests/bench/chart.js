// The comparison's CPU column as bars, in SVG.
import { formatNumber } from './compare.js';

const WIDTH = 720;
const LABEL_WIDTH = 220;
const BAR_WIDTH_MAX = 440;
const ROW_HEIGHT = 28;
const TOP = 40;

export function drawChart(rows) {
  const scale = BAR_WIDTH_MAX / Math.max(...rows.map(({ cpuUs }) => cpuUs));
  const bars = rows.map(({ name, cpuUs }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    const width = Math.round(cpuUs * scale);
    const fill = name.startsWith('agui-gateway') ? '#1f6feb' : '#8c959f';
    return [
      `<text x="${LABEL_WIDTH - 8}" y="${y + 14}" text-anchor="end">${name}</text>`,
      `<rect x="${LABEL_WIDTH}" y="${y}" width="${width}" height="18" fill="${fill}"/>`,
      `<text x="${LABEL_WIDTH + width + 6}" y="${y + 14}">${formatNumber(cpuUs)}</text>`,
    ].join('');
  });
  const height = TOP + rows.length * ROW_HEIGHT + 4;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}"`,
    ' font-family="sans-serif" font-size="14">',
    '<rect width="100%" height="100%" fill="white"/>',
    `<text x="${LABEL_WIDTH}" y="24" font-weight="bold">CPU µs per token, Redis included</text>`,
    ...bars,
    '</svg>\n',
  ].join('\n');
}

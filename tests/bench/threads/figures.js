// How the rows print their figures.
import { formatNumber } from '../compare.js';

export const count = (value) => Math.round(value).toLocaleString('en');
export const ms = (value) => `${formatNumber(value)} ms`;
export const ratio = (value, base) => `${formatNumber(value / base)} ×`;

export function size(bytes) {
  return bytes < 1e6 ? `${formatNumber(bytes / 1e3)} KB` : `${formatNumber(bytes / 1e6)} MB`;
}

/** The cells for the worst of a row's observations. */
export function sideEffects(observations) {
  const worst = (name) => ms(Math.max(...observations.map((each) => each[name])));
  return [
    `${worst('longestMs')} (${worst('busiestMs')})`,
    observations.every(({ keptLease }) => keptLease) ? 'kept' : '**lost**',
    `${worst('scriptMs')} (${worst('commandMs')})`,
  ];
}

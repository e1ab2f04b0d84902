// What the nodes have counted for the console's charts.
import { eventually } from './wait.js';

const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

/** Resolves with the sums of the last two hours, once they have `turnCount` turns. */
export function untilCounted(operator, turnCount) {
  return eventually(`${turnCount} turns to be counted`, async () => {
    const { hours } = await operator.read('/activity?hours=2');
    const outcomes = Object.keys(hours[0].turns);
    const turns = outcomes.map((name) => [name, sumOf(hours.map((hour) => hour.turns[name]))]);
    const firstTokens = sumOf(hours.flatMap((hour) => hour.firstTokens));
    const isWhole = sumOf(turns.map(([, count]) => count)) >= turnCount;
    return isWhole && { ...Object.fromEntries(turns), firstTokens };
  });
}

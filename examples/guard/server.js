// The guard of examples/guard.yaml. It allows 100 in a turn, and asks a person about more than 50
// at once.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const BUDGET = 100;
const ASK_ABOVE = 50;

function judge({ toolCall, toolResults }) {
  const bought = toolResults.filter(({ name, result }) => {
    return name === 'buy' && result === '{"bought":true}';
  });
  const left = bought.reduce((rest, call) => rest - call.arguments.price, BUDGET);
  const { item, price } = toolCall.arguments;
  if (price > left) return { verdict: 'deny', reason: `Only ${left} of the budget is left.` };
  if (price > ASK_ABOVE) return { verdict: 'ask', reason: `Buy ${item} for ${price}?` };
  return { verdict: 'allow' };
}

const server = createServer(async (request, response) => {
  const verdict = await json(request).then(judge).catch(() => ({ verdict: 'deny' }));
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(verdict));
});
server.listen(process.env.PORT ?? 8004, '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});

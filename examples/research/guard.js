// The guard of examples/research.yaml. A researcher may cite only the pages that it read, and the
// writer only those that the researchers cited. Every http or https URL in an answer is a citation.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

// Parentheses belong to a URL only in pairs, and punctuation at its end belongs to the sentence.
const URL_IN_TEXT = /https?:\/\/(?:[^\s<>()[\]"`]|\([^\s()]*\))+/gi;
const urlsIn = (text) => {
  return (text.match(URL_IN_TEXT) ?? []).map((url) => url.replace(/[.,;:!?*_'’”]+$/, ''));
};

// The results count and not the arguments, since a page that was asked for may not have loaded.
function pagesRead({ toolResults }) {
  const reads = toolResults.filter(({ name }) => name === 'readPages');
  const pages = reads.flatMap(({ result }) => JSON.parse(result).results ?? []);
  return pages.flatMap(({ url }) => urlsIn(url));
}

// Only the workers' answers have passed this guard. The planner's questions have not.
function pagesCited({ earlier = [] }) {
  const answers = earlier.find(({ agent }) => agent === 'workers')?.output ?? [];
  return answers.flatMap(({ output }) => urlsIn(output));
}

function judge(body) {
  const allowed = new Set(body.agentId === 'writer' ? pagesCited(body) : pagesRead(body));
  const unread = [...new Set(urlsIn(body.answer))].filter((url) => !allowed.has(url));
  if (unread.length === 0) return { verdict: 'allow' };
  const choice = [...allowed].join(' ') || 'nothing yet';
  return { verdict: 'deny', reason: `Do not cite ${unread.join(' ')}\nYou may cite ${choice}` };
}

const server = createServer(async (request, response) => {
  const verdict = await json(request).then(judge).catch(() => ({ verdict: 'deny' }));
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(verdict));
});
server.listen(process.env.PORT ?? 8007, '127.0.0.1', () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});

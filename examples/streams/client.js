// The two operations. GATEWAY_KEY is an operator's key, for a gateway that has `auth`.
const { GATEWAY_URL = 'http://127.0.0.1:9081', GATEWAY_KEY } = process.env;
const headers = {
  'content-type': 'application/json',
  ...(GATEWAY_KEY && { authorization: `Bearer ${GATEWAY_KEY}` }),
};

export function post(route, body) {
  return fetch(GATEWAY_URL + route, { method: 'POST', headers, body: JSON.stringify(body) });
}

export async function append(path, event) {
  const response = await post(`/api/streams${path}`, event);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()).event;
}

/** Yields the events between `afterOffset` and `beforeOffset`. Without the second it stays live. */
export async function* stream(path, bounds) {
  const url = `${GATEWAY_URL}/api/streams${path}?${new URLSearchParams(bounds)}`;
  const response = await fetch(url, { headers });
  if (!response.ok) throw new Error(await response.text());
  let rest = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split('\n');
    rest = lines.pop();
    for (const line of lines) if (line.startsWith('data:')) yield JSON.parse(line.slice(5));
  }
}

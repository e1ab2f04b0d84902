// The kinds of turn. A question starts with its kind, so the model needs no memory, and a thread's
// transcript follows from its questions however often a call was repeated.

/** The tools that the model calls at once, and whether the user approves `cancel`. */
export const TURNS = {
  plain: { tools: [] },
  parallel: { tools: ['lookup', 'lookup', 'lookup'] },
  approved: { tools: ['lookup', 'cancel'], approves: true },
  denied: { tools: ['cancel'], approves: false },
  client: { tools: ['lookup', 'pick'] },
};

export function turnOf(question) {
  return TURNS[question.split(' ')[0]];
}

export function answerTo(question) {
  return `Done: ${question}`;
}

/** The outline of a finished turn, without the ids that differ from attempt to attempt. */
export function expectedOutline(question) {
  const { tools, approves } = turnOf(question);
  return [
    `user: ${question}`,
    ...tools.map((name) => `call: ${name}`),
    ...tools.map((name) => (name === 'cancel' && !approves ? 'tool: <denied>' : `tool: ${name}`)),
    `assistant: ${answerTo(question)}`,
  ];
}

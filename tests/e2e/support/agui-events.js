// Events for an upstream agent to send. Functions that make several return an array.

export const openText = (messageId, delta) => [
  { type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' },
  moreText(messageId, delta),
];
export const moreText = (messageId, delta) => ({ type: 'TEXT_MESSAGE_CONTENT', messageId, delta });
export const endText = (messageId) => ({ type: 'TEXT_MESSAGE_END', messageId });
export const text = (messageId, delta) => [...openText(messageId, delta), endText(messageId)];

export const reasoning = (messageId, delta) => [
  { type: 'REASONING_MESSAGE_START', messageId, role: 'reasoning' },
  { type: 'REASONING_MESSAGE_CONTENT', messageId, delta },
  { type: 'REASONING_MESSAGE_END', messageId },
];

export const openCall = (toolCallId, toolCallName, delta, parentMessageId) => [
  { type: 'TOOL_CALL_START', toolCallId, toolCallName, parentMessageId },
  { type: 'TOOL_CALL_ARGS', toolCallId, delta },
];
export const call = (toolCallId, toolCallName, delta = '{}', parentMessageId = undefined) => [
  ...openCall(toolCallId, toolCallName, delta, parentMessageId),
  { type: 'TOOL_CALL_END', toolCallId },
];
export const result = (toolCallId, content) => {
  return { type: 'TOOL_CALL_RESULT', messageId: `${toolCallId}-result`, toolCallId, content };
};

export const stateSnapshot = (snapshot) => ({ type: 'STATE_SNAPSHOT', snapshot });
export const stateDelta = (...delta) => ({ type: 'STATE_DELTA', delta });
export const messagesSnapshot = (...messages) => ({ type: 'MESSAGES_SNAPSHOT', messages });

export const activity = (messageId, content) => {
  return { type: 'ACTIVITY_SNAPSHOT', messageId, activityType: 'search', content };
};
export const activityDelta = (messageId, ...patch) => {
  return { type: 'ACTIVITY_DELTA', messageId, activityType: 'search', patch };
};

export const replace = (path, value) => ({ op: 'replace', path, value });
export const assistant = (id, content) => ({ id, role: 'assistant', content });

/** The same events, as a subagent's. */
export const by = (subagentRunId, ...events) => {
  return events.flat().map((event) => ({ ...event, subagentRunId }));
};

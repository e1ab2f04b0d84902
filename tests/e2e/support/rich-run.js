// The inside of one run with every event type but RUN_*, and with many items open at once.
import {
  activity, activityDelta, assistant, by, call, endText, messagesSnapshot, moreText, openCall,
  openText, replace, result, stateDelta, stateSnapshot, text,
} from './agui-events.js';
import { user } from './client.js';

export const QUESTION = user('u1', 'Plan my trip.');

const step = (phase, stepName) => ({ type: `STEP_${phase}`, stepName });
const subagent = (phase, subagentRunId, fields) => {
  return { type: `SUBAGENT_${phase}`, subagentRunId, ...fields };
};
const chunk = (kind, delta, fields) => ({ type: `${kind}_CHUNK`, delta, ...fields });
const sealed = (subtype, entityId) => {
  return { type: 'REASONING_ENCRYPTED_VALUE', subtype, entityId, encryptedValue: `#${entityId}` };
};

export const RICH_RUN = [
  step('STARTED', 'plan'),
  stateSnapshot({ stops: [], status: 'planning' }),
  { type: 'REASONING_START', messageId: 'span' },
  { type: 'REASONING_MESSAGE_START', messageId: 'r1', role: 'reasoning' },
  { type: 'REASONING_MESSAGE_CONTENT', messageId: 'r1', delta: 'Trains ' },
  sealed('message', 'r1'),
  { type: 'REASONING_MESSAGE_CONTENT', messageId: 'r1', delta: 'first.' },
  { type: 'REASONING_MESSAGE_END', messageId: 'r1' },
  { type: 'REASONING_END', messageId: 'span' },
  text('draft', 'A draft.'),
  messagesSnapshot(QUESTION, assistant('a0', 'A better start.')),

  { type: 'TEXT_MESSAGE_START', messageId: 'a1', name: 'planner', metadata: { tone: 'calm' } },
  moreText('a1', 'Let me '),
  openCall('c1', 'delegate', '{"task":', 'a1'),
  activity('progress', { found: 0 }),
  { ...moreText('a1', 'ask.'), metadata: { words: 3 } },
  { type: 'TOOL_CALL_ARGS', toolCallId: 'c1', delta: '"trains"}', metadata: { cost: 1 } },
  { type: 'TOOL_CALL_END', toolCallId: 'c1' },
  sealed('tool-call', 'c1'),
  endText('a1'),

  subagent('STARTED', 'trains', { name: 'Trains', parentToolCallId: 'c1' }),
  by('trains', step('STARTED', 'plan'), openText('s1', 'Checking ')),
  subagent('STARTED', 'fares', { name: 'Fares', parentSubagentRunId: 'trains' }),
  by('fares', chunk('TEXT_MESSAGE', 'No ', { messageId: 's2' })),
  stateDelta({ op: 'add', path: '/stops/-', value: 'Bern' }),
  activityDelta('progress', replace('/found', 1)),
  by('fares', chunk('TEXT_MESSAGE', 'fares.')),
  subagent('ERROR', 'fares', { message: 'The fare service is down.', code: 'down' }),
  by('trains', moreText('s1', 'trains.'), endText('s1')),
  by('trains', call('c2', 'timetable', '{}', 's1'), result('c2', '09:02')),
  by('trains', step('FINISHED', 'plan')),
  subagent('FINISHED', 'trains', { result: { departs: '09:02' }, outcome: { type: 'success' } }),
  result('c1', 'The 09:02.'),
  step('FINISHED', 'plan'),

  chunk('REASONING_MESSAGE', 'Book ', { messageId: 'r2' }),
  chunk('REASONING_MESSAGE', 'it.'),
  chunk('TOOL_CALL', '{"train":', { toolCallId: 'c3', toolCallName: 'book' }),
  { type: 'RAW', event: { kind: 'ping', detail: null }, source: 'provider' },
  chunk('TOOL_CALL', '"09:02"}'),
  result('c3', 'booked'),
  { type: 'CUSTOM', name: 'acme.confetti', value: { amount: 3, colour: null } },
  stateDelta(replace('/status', 'booked'), { op: 'add', path: '/stops/0', value: 'Basel' }),
  chunk('TEXT_MESSAGE', 'You are ', { messageId: 'a2' }),
  activity('progress', { found: 1, done: true }),
  chunk('TEXT_MESSAGE', 'booked.'),
].flat();

// One interrupt's card: what is asked, and the operator's answer. Its height never changes by
// itself, since that would move the cards below it.
import { isRefused, parseExactly, read, readJournal, sendSignal, threadPath } from './api.js';
import { act, create, DATE, fill, formatTime, showResult, textOf, threadLink } from './common.js';

/**
 * @typedef {import('./common.js').Interrupt} Interrupt
 * @typedef {{tool?: string, arguments?: string, held?: string, objection?: string}} Subject
 */

const NAME_LENGTH_MAX = 120;

/**
 * An upstream agent may also ask for things that a yes does not answer.
 * @type {(interrupt: Interrupt) => boolean}
 */
function isApproval({ reason, responseSchema: schema }) {
  if (!schema) return reason === 'tool_call' || reason === 'confirmation';
  const required = Array.isArray(schema.required) ? schema.required : [];
  return Boolean(schema.properties?.approved) && required.every((name) => name === 'approved');
}

/**
 * Only the journal has an answer that a guard holds. A member's is in the member's journal.
 * @type {(threadId: string, interruptId: string) => Promise<Subject>}
 */
async function readHeldAnswer(threadId, interruptId) {
  let withheld;
  for (const { type, payload } of await readJournal(threadId)) {
    if (type === 'gateway.model_finished') withheld = payload.withheld;
    if (type === 'gateway.task_finished' && payload.interrupt?.id === interruptId) {
      return { held: textOf(withheld?.content), objection: payload.reason };
    }
    const asks = type === 'gateway.child_reported' ? payload.asks : null;
    const ask = asks?.find(({ interrupt }) => interrupt?.id === interruptId);
    if (ask) return readHeldAnswer(payload.childId, ask.childInterruptId);
  }
  return {};
}

/** @type {(threadId: string, interrupt: Interrupt) => Promise<Subject>} */
async function readSubject(threadId, { id, reason, toolCallId }) {
  if (!toolCallId) return reason === 'confirmation' ? readHeldAnswer(threadId, id) : {};
  const { messages } = await read(threadPath(threadId, '/messages'));
  const calls = messages.flatMap((message) => message.toolCalls ?? []);
  const call = calls.findLast((it) => it.id === toolCallId)?.function;
  return call ? { tool: call.name, arguments: call.arguments } : {};
}

export class Approval {
  /** @type {'unread' | 'open' | 'pending' | 'closed'} */
  state = 'unread';
  /** When the gateway confirmed the answer that was given here. */
  answeredAt = Infinity;
  /** Whether an answer was sent from here without the gateway saying what became of it. */
  isInDoubt = false;
  card = create('approval');
  /** @type {(name: string) => any} */
  part = (name) => this.card.querySelector(`.${name}`);

  /** @type {(row: import('./common.js').Row, interrupt: Interrupt) => Approval} */
  static of(row, interrupt) {
    const approval = new Approval(row.id, interrupt);
    const { owner = 'none', tenant } = row;
    fill(approval.card, { thread: row.name || row.id, owner, tenant });
    approval.part('tenancy').hidden = !tenant;
    return approval;
  }

  /**
   * @param {string} threadId
   * @param {Interrupt} interrupt
   */
  constructor(threadId, interrupt) {
    this.threadId = threadId;
    this.interrupt = interrupt;
    // An agent may ask its next question under the same id, and a repeat must not answer that.
    this.signalId = `console-${crypto.getRandomValues(new Uint32Array(3)).join('-')}`;
    this.name = interrupt.message ?? interrupt.reason;
    const { metadata, responseSchema: schema, subagentRunId } = interrupt;
    const isQuestion = !isApproval(interrupt);
    const values = metadata?.['agui-gateway.values'];
    fill(this.card, {
      question: this.name,
      deadline: formatTime(DATE, metadata?.deadline ?? 'none'),
      values: values?.map((it) => (typeof it === 'string' ? it : JSON.stringify(it))).join('\n'),
      schema: isQuestion && schema ? JSON.stringify(schema) : '',
      approve: isQuestion ? 'Answer' : 'Approve',
    });
    this.part('thread').href = threadLink(threadId);
    this.part('member').href = threadLink(subagentRunId ?? '');
    this.part('asker').hidden = !subagentRunId?.startsWith('subagent:');
    this.part('answering').hidden = !isQuestion;
    this.part('format').value = schema && schema.type !== 'string' ? 'JSON' : 'Text';
    this.part('approve').onclick = () => (isQuestion ? this.reply() : this.approve());
    this.part('deny').onclick = () => this.deny();
    this.part('reread').onclick = () => this.load();
  }

  /** Nothing can be approved before it has been read. */
  async load() {
    try {
      const subject = await readSubject(this.threadId, this.interrupt);
      fill(this.card, subject);
      if (subject.tool) this.name = `${subject.tool} ${subject.arguments}`;
      if (subject.held) this.name = `the answer “${subject.held}”`;
      if (subject.objection) fill(this.card, { question: 'Show the answer?' });
      if (this.state === 'closed') return;
      showResult(this.part('result'), 'open', '');
      this.setState('open');
    } catch (error) {
      if (this.state === 'closed') return;
      showResult(this.part('result'), 'failed', `What is asked cannot be read: ${error.message}`);
      this.setState('unread');
    }
    this.part('reread').hidden = this.state !== 'unread';
    if (this.part('asker').hidden) return;
    const member = await read(threadPath(this.interrupt.subagentRunId, '/row')).catch(() => null);
    if (member?.agentId) fill(this.card, { member: member.agentId });
  }

  /** @param {Approval['state']} state */
  setState(state) {
    this.state = this.card.dataset.state = state;
    if (state !== 'open' && this.card.contains(document.activeElement)) {
      this.card.focus({ preventScroll: true });
    }
    for (const control of this.card.querySelectorAll('button, input, textarea, select')) {
      const mayUse = state === 'open' || (state === 'unread' && !control.matches('.approve'));
      control.toggleAttribute('disabled', !mayUse);
    }
  }

  /** The gateway no longer lists the interrupt. */
  close() {
    if (this.state === 'closed') return;
    this.setState('closed');
    const cause = this.isInDoubt
      ? 'your unconfirmed answer may have arrived. The thread shows what was done.'
      : 'answered, expired or stopped.';
    showResult(this.part('result'), 'closed', `No longer open: ${cause}`);
  }

  approve() {
    return this.send('Approving', 'Approved', { status: 'resolved', payload: { approved: true } });
  }

  deny() {
    const reason = this.part('reason').value.trim() || undefined;
    const answer = isApproval(this.interrupt)
      ? { status: 'resolved', payload: { approved: false, reason } }
      : { status: 'cancelled', payload: reason && { reason } };
    return this.send('Denying', 'Denied', answer);
  }

  reply() {
    let payload = this.part('answer').value;
    try {
      if (!payload.trim()) throw new Error('It is empty.');
      if (this.part('format').value === 'JSON') payload = parseExactly(payload);
    } catch (error) {
      return showResult(this.part('result'), 'failed', `The answer was not sent. ${error.message}`);
    }
    return this.send('Answering', 'Answered', { status: 'resolved', payload });
  }

  /** @type {(doing: string, done: string, answer: object) => Promise<void>} */
  async send(doing, done, answer) {
    const before = this.state;
    const isLong = this.name.length > NAME_LENGTH_MAX;
    const name = isLong ? `${this.name.slice(0, NAME_LENGTH_MAX)}…` : this.name;
    this.setState('pending');
    const isTaken = await act(this.part('result'), `${doing} ${name}`, async () => {
      const interruptId = this.interrupt.id;
      const signal = { type: 'resume', id: this.signalId, interruptId, ...answer };
      const { verdict } = await sendSignal(this.threadId, signal).catch((error) => {
        this.isInDoubt ||= !isRefused(error);
        throw error;
      });
      this.answeredAt = performance.now();
      return verdict === 'repeat' ? `An earlier answer had arrived: ${name}` : `${done}: ${name}`;
    });
    this.setState(isTaken ? 'closed' : before);
  }
}

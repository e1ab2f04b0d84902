// Everything that this tab keeps for a thread.
import type { UserMessage } from '@copilotkit/react-core/v2';

import { Stored } from './stored';

export type Content = UserMessage['content'];
export type Part = Exclude<Content, string>[number];
type Arguments = Record<string, string>;

export interface Outgoing {
  /** The gateway takes a run once, however often a reload sends it. */
  runId: string;
  messageId: string;
  content: Content;
  isEdit?: boolean;
  isRefused?: boolean;
}

export interface SideQuestion {
  question: string;
  sidebarId?: string;
  answer?: string;
  isConcluded?: boolean;
}

const concat = <T>(own: T[], left: T[]) => [...own, ...left];
const merge = <T extends object>(own: T, left: T) => ({ ...left, ...own });

export const drafts = new Stored<string>('draft', '', (own, left) => `${own}\n${left}`);
export const attachments = new Stored<Part[]>('attachments', [], concat);
export const outboxes = new Stored<Outgoing[]>('outbox', [], concat);
/** By the message's id. */
export const messageEdits = new Stored<Record<string, string | undefined>>('edits', {}, merge);
/** By the interrupt's id, and then by the argument's name. */
export const argumentEdits = new Stored<Record<string, Arguments>>('arguments', {}, merge);
export const newNames = new Stored<string | null>('name', null);
export const sideQuestions = new Stored<SideQuestion>('side', { question: '' });

export function forgetThread(threadId: string) {
  const all = [drafts, attachments, outboxes, messageEdits, argumentEdits, newNames, sideQuestions];
  for (const stored of all) stored.set(threadId);
}

export function textOf(content: Content): string {
  if (typeof content === 'string') return content;
  return content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n');
}

export function filesOf(content: Content): Part[] {
  return typeof content === 'string' ? [] : content.filter(({ type }) => type !== 'text');
}

export function contentOf(text: string, files: Part[]): Content {
  return files.length === 0 ? text : [{ type: 'text', text }, ...files];
}

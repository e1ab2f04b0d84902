// Turns events into the rows of the side panel.
import { type AGUIEvent, EventType } from '@copilotkit/react-core/v2';

const MAX_ROWS = 200;

export interface Row {
  id: string;
  type: EventType;
  detail: string;
  /** How many events the row stands for. */
  count: number;
}

function detailOf(event: AGUIEvent): string {
  switch (event.type) {
    case EventType.TEXT_MESSAGE_CONTENT:
    case EventType.REASONING_MESSAGE_CONTENT:
    case EventType.TOOL_CALL_ARGS:
      return event.delta;
    case EventType.TOOL_CALL_START:
      return event.toolCallName;
    case EventType.TOOL_CALL_RESULT:
      return typeof event.content === 'string' ? event.content : JSON.stringify(event.content);
    case EventType.MESSAGES_SNAPSHOT:
      return event.messages.length === 1 ? '1 message' : `${event.messages.length} messages`;
    case EventType.STATE_SNAPSHOT:
      return JSON.stringify(event.snapshot);
    case EventType.RUN_FINISHED:
      return event.outcome?.type ?? '';
    case EventType.RUN_ERROR:
      return event.message;
    case EventType.CUSTOM:
      return JSON.stringify(event.value);
    default:
      return '';
  }
}

/** Deltas in a row are joined, since one line for each token would bury everything else. */
export function withEvent(rows: Row[], id: string, event: AGUIEvent): Row[] {
  const last = rows.at(-1);
  const detail = detailOf(event);
  if (last?.type === event.type && 'delta' in event) {
    return rows.with(-1, { ...last, detail: last.detail + detail, count: last.count + 1 });
  }
  return [...rows, { id, type: event.type, detail, count: 1 }].slice(-MAX_ROWS);
}

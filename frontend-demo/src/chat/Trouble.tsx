import type { DurableStatus } from 'agui-gateway-sdk/copilotkit';

import { useAnswerAgain } from './useAnswerAgain';

/** Takes out what only a developer can use. The panel of events still has it. */
function plain(message: string) {
  if (/failed to fetch|networkerror|load failed/i.test(message)) return 'There is no connection.';
  return message
    .replace(/^HTTP \d+: /, '')
    .replace(/^interrupt \S+: /, '')
    .replace('payload.editedArgs does not fit the tool', 'your change was not accepted')
    .replace(/\$\.(\S+): /g, '$1 ')
    .replace(/must match the pattern .*/, 'is not in the right form.')
    .replace(/^./, (first) => first.toUpperCase());
}

/** The gateway keeps how the last turn ended, so a failure is still here after a reload. */
export function Trouble({ status: { connection, lastTurn, problem } }: { status: DurableStatus }) {
  const answerAgain = useAnswerAgain();
  const hasFailed = lastTurn?.status === 'failed' && connection.status !== 'reconnecting';
  const message = problem ?? (hasFailed ? lastTurn.message : undefined);
  if (!message && !hasFailed) return null;

  return (
    <div className="problem trouble" role="alert">
      <span>{hasFailed && 'The answer failed. '}{plain(message ?? '')}</span>
      {hasFailed && <button className="button" onClick={answerAgain}>Retry</button>}
    </div>
  );
}

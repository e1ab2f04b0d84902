import { useAgent, useFrontendTool } from '@copilotkit/react-core/v2';
import { Pin, X } from 'lucide-react';
import { useEffect } from 'react';
import { z } from 'zod';

import { ignoreSecondClick } from '../clicks';
import type { Feed } from '../events/useFeed';
import { IconButton } from '../IconButton';
import { Problem } from '../Problem';
import { useAction } from '../requests';
import { usePins } from './usePins';

interface Props {
  threadId: string;
  latestRun: Feed['latestRun'];
}

/** Shared state: the model pins with a frontend tool, and the user unpins. */
export function PinnedOrders({ threadId, latestRun }: Props) {
  const { agent } = useAgent({ updates: [] });
  const { pinned, pin, unpin } = usePins(threadId, latestRun);
  const { isPending, problem, perform, setProblem } = useAction();

  // A run shows that the connection is back.
  useEffect(() => setProblem(undefined), [latestRun, setProblem]);

  useFrontendTool(
    {
      name: 'pinOrder',
      description: 'Pin an order above the conversation.',
      parameters: z.object({ orderId: z.string() }),
      // Pinning twice is harmless, so a reloaded tab may finish a call that is still open.
      reconnectBehavior: 'resume-pending',
      async handler({ orderId }) {
        await pin(orderId);
        return { pinned: orderId };
      },
    },
    [agent],
  );

  return (
    <>
      <div className="pinned">
        <Pin size={15} />
        {pinned.length === 0 && 'No pinned orders'}
        <ul className="chips" aria-label="Pinned orders" onClickCapture={ignoreSecondClick}>
          {pinned.map((orderId) => (
            <li key={orderId}>
              {orderId}
              <IconButton
                icon={X}
                label={`Unpin ${orderId}`}
                aria-busy={isPending}
                onClick={() => perform(`${orderId} is still pinned.`, () => unpin(orderId))}
              />
            </li>
          ))}
        </ul>
      </div>
      <Problem text={problem} />
    </>
  );
}

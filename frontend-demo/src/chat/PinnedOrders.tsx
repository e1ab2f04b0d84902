import { type AbstractAgent, useAgent, useFrontendTool } from '@copilotkit/react-core/v2';
import { Pin, X } from 'lucide-react';
import { z } from 'zod';

import { IconButton } from '../IconButton';

interface DeskState {
  pinned?: string[];
}

function pinnedIn({ state }: { state: DeskState }) {
  return state.pinned ?? [];
}

function setPinned(agent: AbstractAgent, pinned: string[]) {
  agent.setState({ ...agent.state, pinned });
}

/**
 * Shared state: the model pins with a frontend tool, and the user unpins. Either change reaches
 * the gateway with the next run, and from there the model and other tabs.
 */
export function PinnedOrders() {
  const { agent } = useAgent();
  const pinned = pinnedIn(agent);

  useFrontendTool(
    {
      name: 'pinOrder',
      description: 'Pin an order above the conversation.',
      parameters: z.object({ orderId: z.string() }),
      // Pinning twice is harmless, so a reloaded tab may finish a call that is still open.
      reconnectBehavior: 'resume-pending',
      async handler({ orderId }) {
        setPinned(agent, [...new Set(pinnedIn(agent)).add(orderId)]);
        return { pinned: orderId };
      },
    },
    [agent],
  );

  return (
    <header className="bar pinned">
      <Pin size={15} />
      {pinned.length === 0 && 'No pinned orders'}
      <ul aria-label="Pinned orders">
        {pinned.map((orderId) => (
          <li key={orderId}>
            {orderId}
            <IconButton
              icon={X}
              label={`Unpin ${orderId}`}
              onClick={() => setPinned(agent, pinned.filter((other) => other !== orderId))}
            />
          </li>
        ))}
      </ul>
    </header>
  );
}

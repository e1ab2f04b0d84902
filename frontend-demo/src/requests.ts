// The gateway's own routes, for what CopilotKit has no call.
import { useAgent } from '@copilotkit/react-core/v2';
import { useCallback, useState } from 'react';

import { GATEWAY_URL } from './gateway';

type Fetch = (url: string, init: RequestInit) => Promise<Response>;

const TIMEOUT_MS = 60_000;

export function threadPath(threadId: string, rest = '') {
  return `/threads/${encodeURIComponent(threadId)}${rest}`;
}

/** Fails with a sentence that a user can read. */
export async function send<T>(fetch: Fetch, path: string, init: RequestInit): Promise<T> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(GATEWAY_URL + path, { credentials: 'include', signal, ...init })
    .catch(() => undefined);
  const body = await response?.json().catch(() => undefined);
  if (response?.ok) return body;
  throw new Error(body?.error?.message ?? 'There is no connection. Please try again.');
}

/** The agent's fetch adds the provider's headers, and knows of single-route mode. */
export function useRequest() {
  const { agent } = useAgent({ updates: [] });
  return useCallback(
    <T>(method: string, path: string, json?: object) => {
      const { fetch } = agent as unknown as { fetch: Fetch };
      const body = json && JSON.stringify(json);
      const headers = json && { 'content-type': 'application/json' };
      return send<T>(fetch, path, { method, headers, body });
    },
    [agent],
  );
}

/** Tracks one action, so that its control can show that it is pending or has failed. */
export function useAction() {
  const [isPending, setPending] = useState(false);
  const [problem, setProblem] = useState<string>();

  async function perform(failure: string, action: () => Promise<unknown>) {
    setPending(true);
    setProblem(undefined);
    try {
      await action();
    } catch (error) {
      setProblem(`${failure} ${(error as Error).message}`);
    } finally {
      setPending(false);
    }
  }

  return { isPending, problem, perform, setProblem };
}

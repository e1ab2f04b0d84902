import { type AGUIEvent, EventType, type RunStartedEvent } from '@copilotkit/react-core/v2';
import { useEffect, useState } from 'react';

import { GATEWAY_URL } from '../gateway';
import { type Row, withEvent } from './rows';

const REOPEN_MS = 2000;

export interface Feed {
  status: 'connecting' | 'live' | 'reconnecting';
  rows: Row[];
  latestRun?: RunStartedEvent;
}

const EMPTY: Feed = { status: 'connecting', rows: [] };

/** Everything that happens in a thread, whichever tab, script or webhook causes it. */
export function useFeed(threadId: string): Feed {
  const [feed, setFeed] = useState(EMPTY);
  const [followedId, setFollowedId] = useState(threadId);
  if (followedId !== threadId) {
    setFollowedId(threadId);
    setFeed(EMPTY);
  }

  useEffect(() => {
    const url = `${GATEWAY_URL}/threads/${encodeURIComponent(threadId)}/events`;
    let source: EventSource;
    let timer: number | undefined;

    function receive({ data, lastEventId }: MessageEvent<string>) {
      const event: AGUIEvent = JSON.parse(data);
      setFeed(({ rows, latestRun }) => ({
        status: 'live',
        rows: withEvent(rows, lastEventId, event),
        latestRun: event.type === EventType.RUN_STARTED ? event : latestRun,
      }));
    }

    function open() {
      source = new EventSource(url, { withCredentials: true });
      source.onopen = () => setFeed((old) => ({ ...old, status: 'live' }));
      source.onmessage = receive;
      source.onerror = () => {
        setFeed((old) => ({ ...old, status: 'reconnecting' }));
        // The browser resumes a broken connection by itself, but gives up on a status such as 503.
        if (source.readyState === EventSource.CLOSED) timer = setTimeout(open, REOPEN_MS);
      };
    }

    open();
    return () => {
      source.close();
      clearTimeout(timer);
    };
  }, [threadId]);

  return feed;
}

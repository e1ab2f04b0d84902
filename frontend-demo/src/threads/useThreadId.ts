import { randomUUID } from '@copilotkit/react-core/v2';
import { useEffect, useState } from 'react';

function urlOf(threadId: string) {
  const url = new URL(location.href);
  url.searchParams.set('thread', threadId);
  return url;
}

/** A page without a thread gets a new one. The gateway stores nothing until its first message. */
function threadIdInUrl() {
  const threadId = new URLSearchParams(location.search).get('thread') || randomUUID();
  history.replaceState(null, '', urlOf(threadId));
  return threadId;
}

/** The open thread lives in the URL, so that a reload, a link and the Back button all work. */
export function useThreadId() {
  const [threadId, setThreadId] = useState(threadIdInUrl);

  useEffect(() => {
    const follow = () => setThreadId(threadIdInUrl());
    addEventListener('popstate', follow);
    return () => removeEventListener('popstate', follow);
  }, []);

  function openThread(id: string = randomUUID()) {
    if (id === threadId) return;
    history.pushState(null, '', urlOf(id));
    setThreadId(id);
  }

  return { threadId, openThread };
}

import { Chat } from './chat/Chat';
import { EventPanel } from './events/EventPanel';
import { useFeed } from './events/useFeed';
import { ThreadList } from './threads/ThreadList';
import { useThreadId } from './threads/useThreadId';

export function App() {
  const { threadId, openThread } = useThreadId();
  const feed = useFeed(threadId);

  return (
    <div className="page">
      <ThreadList threadId={threadId} latestRun={feed.latestRun} onOpen={openThread} />
      <Chat threadId={threadId} feed={feed} />
      <EventPanel feed={feed} />
    </div>
  );
}

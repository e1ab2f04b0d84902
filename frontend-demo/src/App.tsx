import { useDurableConnection } from 'agui-gateway-sdk/copilotkit';
import { Activity, Menu, MessageCircleQuestion } from 'lucide-react';
import { useState } from 'react';

import { Chat } from './chat/Chat';
import { PinnedOrders } from './chat/PinnedOrders';
import { EventPanel } from './events/EventPanel';
import { useFeed } from './events/useFeed';
import { IconButton } from './IconButton';
import { SidePanel } from './side/SidePanel';
import { ThreadList } from './threads/ThreadList';
import { useThreadId } from './threads/useThreadId';

type Panel = 'threads' | 'side' | 'events';

export function App() {
  const { threadId, openThread } = useThreadId();
  const { feed, onEvent } = useFeed(threadId);
  const status = useDurableConnection({ onEvent });
  // A wide page always shows the list and the events. A narrow one has room for one panel.
  const [panel, setPanel] = useState<Panel>();

  function toggle(name: Panel) {
    const onClick = () => setPanel(panel === name ? undefined : name);
    return { className: `${name}-toggle`, 'aria-expanded': panel === name, onClick };
  }

  function open(id?: string) {
    setPanel(undefined);
    openThread(id);
  }

  return (
    <div className="page" data-panel={panel}>
      <ThreadList
        threadId={threadId}
        latestRun={feed.latestRun}
        coversChat={panel === 'threads'}
        onOpen={open}
      />
      <main className="chat">
        <header className="bar">
          <IconButton icon={Menu} label="Conversations" {...toggle('threads')} />
          <PinnedOrders threadId={threadId} latestRun={feed.latestRun} />
          <IconButton icon={MessageCircleQuestion} label="Ask on the side" {...toggle('side')} />
          <IconButton icon={Activity} label="Stored events" {...toggle('events')} />
        </header>
        {panel === 'side' && <SidePanel key={threadId} threadId={threadId} />}
        <Chat threadId={threadId} status={status} latestRun={feed.latestRun} />
      </main>
      <EventPanel feed={feed} connection={status.connection} />
    </div>
  );
}

// The chat follows an answer until the user scrolls up. When its window grows, as when a banner or
// a keyboard goes, the browser scrolls up too, and the chat would take that for the user.

/** What is used here of the context of `use-stick-to-bottom`, which scrolls CopilotKit's chat. */
interface Scroller {
  scrollRef: { current: HTMLElement | null };
  state: { isAtBottom: boolean };
  scrollToBottom: (animation: 'instant') => unknown;
}

function keepFollowing(scroller: Scroller | null) {
  if (!scroller?.scrollRef.current) return;
  const observer = new ResizeObserver(() => {
    if (!scroller.state.isAtBottom) return;
    setTimeout(() => scroller.scrollToBottom('instant'), 50);
  });
  observer.observe(scroller.scrollRef.current);
  return () => observer.disconnect();
}

export const SCROLL_VIEW: object = { contextRef: keepFollowing };

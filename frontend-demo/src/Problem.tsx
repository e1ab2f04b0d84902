/** In a list that scrolls, it may appear out of sight. */
function reveal(element: HTMLElement | null) {
  element?.scrollIntoView({ block: 'nearest' });
}

export function Problem({ text }: { text?: string }) {
  return text ? <p ref={reveal} className="problem" role="alert">{text}</p> : null;
}

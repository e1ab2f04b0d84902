// CopilotKit's renderer, streamdown 1.6.11, freezes a paragraph at its first delta. This takes its
// place through an alias in vite.config.ts, which also keeps its 14 MB out of the build.
import Markdown from 'react-markdown';
import remarkGfm from 'remark-gfm';

export function Streamdown({ children }: { children: string }) {
  // An image would make the browser fetch any URL that the model names.
  return (
    <Markdown remarkPlugins={[remarkGfm]} disallowedElements={['img']}>{children}</Markdown>
  );
}

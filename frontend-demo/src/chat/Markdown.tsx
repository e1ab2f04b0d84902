// Takes the place of CopilotKit's renderer, through an alias in vite.config.ts.
import Markdown from 'react-markdown';
import remarkGfm from 'remark-gfm';

export function Streamdown({ children }: { children: string }) {
  // An image would make the browser fetch any URL that the model names.
  return (
    <Markdown remarkPlugins={[remarkGfm]} disallowedElements={['img']}>{children}</Markdown>
  );
}

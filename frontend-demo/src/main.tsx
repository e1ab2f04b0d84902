import '@copilotkit/react-core/v2/styles.css';
import './page.css';

import { CopilotKitProvider } from '@copilotkit/react-core/v2';
import { createRoot } from 'react-dom/client';

import { App } from './App';
import { GATEWAY_URL, SINGLE_ROUTE } from './gateway';
import { restoreStored } from './stored';
import { followSystemTheme } from './theme';

followSystemTheme();

const page = (
  <CopilotKitProvider
    runtimeUrl={GATEWAY_URL}
    useSingleEndpoint={SINGLE_ROUTE}
    credentials="include"
    enableInspector={false}
  >
    <App />
  </CopilotKitProvider>
);

void restoreStored().then(() => createRoot(document.getElementById('root')!).render(page));

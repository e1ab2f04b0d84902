import { useConfigureSuggestions } from '@copilotkit/react-core/v2';

const OPENERS = [
  { title: 'Cancel an order', message: 'Cancel order O-7.' },
  { title: 'Track an order', message: 'Where is order O-7?' },
  { title: 'Pin an order', message: 'Pin order O-7.' },
  { title: 'Return policy', message: 'What is your return policy?' },
];

/** Fixed openers for an empty thread, and the model's own ideas after that. */
export function useSuggestions() {
  useConfigureSuggestions({ available: 'before-first-message', suggestions: OPENERS });
  useConfigureSuggestions({
    available: 'after-first-message',
    instructions: 'Suggest what a customer of an online shop might ask next.',
  });
}

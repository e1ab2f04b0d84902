import { ANTHROPIC, ANTHROPIC_THINKING } from './anthropic.js';
import { GEMINI } from './gemini.js';
import { MISTRAL } from './mistral.js';
import { AZURE_CHAT, OPENAI_CHAT } from './openai-chat.js';
import { AZURE_RESPONSES, OPENAI_RESPONSES } from './openai-responses.js';
import { VLLM_GEMMA, VLLM_MISTRAL } from './vllm.js';

export const PROVIDERS = [
  OPENAI_CHAT,
  OPENAI_RESPONSES,
  AZURE_CHAT,
  AZURE_RESPONSES,
  ANTHROPIC,
  ANTHROPIC_THINKING,
  GEMINI,
  MISTRAL,
  VLLM_GEMMA,
  VLLM_MISTRAL,
];

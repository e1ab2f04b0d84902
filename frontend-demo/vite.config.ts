import { defineConfig } from 'vite';

export default defineConfig({
  resolve: { alias: { streamdown: '/src/chat/Markdown.tsx' } },
  build: {
    // CopilotKit alone is far above the usual limit.
    chunkSizeWarningLimit: 3000,
    reportCompressedSize: false,
    rollupOptions: {
      onwarn(warning, warn) {
        // "use client" means nothing to an app without server components.
        if (warning.code !== 'MODULE_LEVEL_DIRECTIVE') warn(warning);
      },
    },
  },
});

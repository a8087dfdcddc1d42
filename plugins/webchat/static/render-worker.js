// The worker in which the libraries run. They are loaded when they are first needed.

const LIBRARIES = { code: "vendor-highlight.js", formula: "vendor-temml.js" };
const loaded = new Set();

const RENDERERS = {
  code: (text, language) =>
    self.hljs.getLanguage(language) ? self.hljs.highlight(text, { language }).value : null,
  formula: (text, mode) =>
    self.temml.renderToString(text, {
      displayMode: mode === "display",
      throwOnError: true,
      trust: false,
      wrap: "tex",
      maxSize: [10, 100],
    }),
};

self.onmessage = ({ data: { kind, variant, text } }) => {
  if (!loaded.has(kind)) importScripts(LIBRARIES[kind]);
  loaded.add(kind);
  postMessage({ hasBegun: true });
  try {
    postMessage({ markup: RENDERERS[kind](text, variant) });
  } catch {
    postMessage({ markup: null });
  }
};

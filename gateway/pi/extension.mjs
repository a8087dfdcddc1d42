// Carries the gateway's tools and its tool gate over pi's own stdio, so the agent is handed no
// port and no token. The gateway writes `const settings = {...}` above this text.

async function ask(ctx, operation, payload, signal) {
  // Without the signal, an abort would wait for the open dialog for ever.
  const reply = await ctx.ui.input(`gateway:${operation}`, JSON.stringify(payload), { signal });
  return reply === undefined ? { error: "The gateway did not answer." } : JSON.parse(reply);
}

export default function (pi) {
  if (settings.provider) pi.registerProvider(settings.provider.name, settings.provider);

  // pi reads no input until start-up is over, so a dialog opened now could never be answered.
  // Loading a conversation gives the extensions a fresh `ui`.
  pi.on("session_start", (event, ctx) => {
    if (event.reason !== "startup") return;
    for (const dialog of ["select", "input", "editor"]) ctx.ui[dialog] = async () => undefined;
    ctx.ui.confirm = async () => false;
  });

  for (const tool of settings.tools) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      async execute(_callId, input, signal, _onUpdate, ctx) {
        const answer = await ask(ctx, "run", { name: tool.name, input }, signal);
        if (answer.error) throw new Error(answer.error);
        const content = [{ type: "text", text: answer.text }];
        return { content, details: {}, terminate: answer.final === true };
      },
    });
  }

  // pi's tool events are only notices. This holds each call until the gateway has recorded it.
  pi.on("tool_call", async (event, ctx) => {
    const call = { name: event.toolName, input: event.input, cwd: ctx.cwd };
    const answer = await ask(ctx, "gate", call, ctx.signal);
    if (answer.error) return { block: true, reason: answer.error };
  });
}

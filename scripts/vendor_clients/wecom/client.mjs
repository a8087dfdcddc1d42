// A bot on WeCom's own SDK. It prints one line of JSON for each thing that check.py waits for.
import { WSClient } from "@wecom/aibot-node-sdk";

const [wsUrl, botId, secret] = process.argv.slice(2);
if (new URL(wsUrl).hostname !== "127.0.0.1") throw new Error("this runs on loopback only");

const report = (step, value = true) => console.log(JSON.stringify([step, value]));
const logger = { debug() {}, info() {}, warn() {}, error() {} };
const client = (options) => new WSClient({ wsUrl, botId, secret, logger, ...options });
const codeOf = (work) => work.then(({ errcode }) => errcode).catch(({ errcode }) => errcode);
const markdown = { msgtype: "markdown", markdown: { content: "**proactive**" } };

const bot = client({ heartbeatInterval: 200 });
bot.on("authenticated", () => report("subscribed"));
bot.on("event.disconnected_event", () => report("evicted"));

bot.on("message.text", async (frame) => {
  const { text, from, chatid } = frame.body;
  if (chatid) return report("group", [chatid, await codeOf(bot.sendMessage(chatid, markdown))]);
  if (text.content === "evict") return client().connect();
  await bot.replyStream(frame, "s1", "half", false);
  await bot.replyStream(frame, "s1", `echo: ${text.content}`, true);
  await bot.sendMessage(from.userid, markdown);
  await bot.replyTemplateCard(frame, {
    card_type: "button_interaction",
    main_title: { title: "Sure?" },
    button_list: [{ text: "Yes", key: "yes" }],
    task_id: "t1",
  });
  const tooLong = await codeOf(bot.replyStream(frame, "s2", "长".repeat(7000), true));
  report("replied", [tooLong, await codeOf(bot.sendMessage("nobody", markdown))]);
});

bot.on("event.template_card_event", async (frame) => {
  const { event_key, task_id } = frame.body.event.template_card_event ?? frame.body.event;
  await bot.updateTemplateCard(frame, {
    card_type: "text_notice",
    main_title: { title: `pressed ${event_key}` },
    card_action: { type: 1, url: "https://work.weixin.qq.com" },
    task_id,
  });
});

bot.on("message.file", async (frame) => {
  const { buffer, filename } = await bot.downloadFile(frame.body.file.url, frame.body.file.aeskey);
  const { media_id } = await bot.uploadMedia(buffer, { type: "file", filename });
  await bot.sendMediaMessage(frame.body.from.userid, "file", media_id);
  report("returned");
});

const impostor = client({ secret: "wrong", maxAuthFailureAttempts: 0 });
impostor.on("error", () => {});
impostor.once("error", (error) => {
  report("refused", error.message);
  bot.connect();
});
impostor.connect();

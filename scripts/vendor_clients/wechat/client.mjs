// Has Tencent's own client log in, poll, decrypt, show typing, send and upload, and writes what it
// saw to seen.json. Arguments: the stand-in's URL, a scratch folder, and the files to send.
import { writeFileSync } from "node:fs";
import { register } from "node:module";
import { join } from "node:path";

const [standIn, folder, ...files] = process.argv.slice(2);
const LOGIN_HOST = "https://ilinkai.weixin.qq.com"; // The client has no setting for it.

const realFetch = globalThis.fetch;
globalThis.fetch = async (address, options) => {
  const url = new URL(String(address).replace(LOGIN_HOST, standIn));
  if (url.origin !== standIn) {
    console.error(`refused a request to ${url.origin}`);
    process.exit(1); // The client would swallow an error and try again.
  }
  return realFetch(url, { ...options, redirect: "error" });
};

const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const openClaw = asModule(`
  export const resolvePreferredOpenClawTmpDir = () => ${JSON.stringify(folder)};
  export const normalizeAccountId = (id) => id;
  export const withFileLock = (path, options, work) => work();`);
register(
  asModule(`export const resolve = (name, context, next) =>
    next(name.startsWith("openclaw/") ? ${JSON.stringify(openClaw)} : name, context);`),
);

const load = (path) => import(`@tencent-weixin/openclaw-weixin/dist/src/${path}.js`);
const login = await load("auth/login-qr");
const api = await load("api/api");
const { downloadMediaFromItem } = await load("media/media-download");
const { weixinMessageToMsgContext } = await load("messaging/inbound");
const { sendMessageWeixin } = await load("messaging/send");
const { sendWeixinMediaFile } = await load("messaging/send-media");

const { sessionKey } = await login.startWeixinLoginWithQr({ apiBaseUrl: standIn });
const account = await login.waitForWeixinLogin({ sessionKey, timeoutMs: 30_000 });
if (!account.connected) throw new Error(account.message);
const bot = { baseUrl: account.baseUrl, token: account.botToken };
const cdnBaseUrl = `${standIn}/c2c`;
const seen = { token: bot.token, person: account.userId, messages: [], files: [] };

let cursor = "";
let last;
while (seen.messages.at(-1)?.text !== "the end") {
  const update = await api.getUpdates({ ...bot, get_updates_buf: cursor });
  if (update.ret || !update.msgs.length) throw new Error(`a poll gave ${JSON.stringify(update)}`);
  cursor = update.get_updates_buf;
  for (last of update.msgs) {
    const { MessageSidFull, Body, ReplyToId } = weixinMessageToMsgContext(last, account.accountId);
    seen.messages.push({ id: MessageSidFull, text: Body, quotes: ReplyToId ?? null });
    const saveMedia = async (data) => ({ path: String(seen.files.push(data.toString("hex"))) });
    const logs = { log() {}, errLog: console.error, label: "check" };
    await downloadMediaFromItem(last.item_list[0], { cdnBaseUrl, saveMedia, ...logs });
  }
}

const to = last.from_user_id;
const opts = { ...bot, contextToken: last.context_token };
seen.sentId = (await sendMessageWeixin({ to, text: "**你好**", opts })).serverMessageId;
for (const filePath of files) await sendWeixinMediaFile({ filePath, to, text: "", opts, cdnBaseUrl });
const { typing_ticket } = await api.getConfig({ ...opts, ilinkUserId: to });
await api.sendTyping({ ...bot, body: { ilink_user_id: to, typing_ticket, status: 1 } });

const stranger = { to: "nobody@im.wechat", text: "hello", opts: bot };
seen.refusal = await sendMessageWeixin(stranger).catch((error) => error.message);
seen.started = (await api.notifyStart(bot)).ret;
seen.expired = (await api.getUpdates({ ...bot, token: "old" })).errcode;
writeFileSync(join(folder, "seen.json"), JSON.stringify(seen));

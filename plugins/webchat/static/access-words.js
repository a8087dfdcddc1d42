// The Access view's words.

import { translator } from "./language.js";

export const t = translator({
  loading: ["Loading…", "正在加载…"],
  notLoaded: ["The lists could not be read. {cause}", "无法读取名单。{cause}"],
  about: ["{action}: {subject}", "{action}：{subject}"],
  revoke: ["Revoke", "撤销"],
  revoked: ["Revoked: {name}", "已撤销：{name}"],

  people: ["People", "人员"],
  nobody: [
    "Nobody is waiting or paired. Whoever writes to one of your bots gets a code, and appears here.",
    "没有等待批准或已配对的人。给你的机器人发消息的人会收到配对码，并显示在这里。",
  ],
  levels: [
    "A guest has a folder of their own and no shell. Someone trusted can use the agent with all its tools. An owner can also approve tools and let others in.",
    "访客只能使用自己的文件夹，不能运行命令。受信任的人可以使用助手的全部工具。所有者还可以批准工具、批准他人加入。",
  ],
  waiting: ["Waiting", "等待批准"],
  guest: ["Guest", "访客"],
  trusted: ["Trusted", "信任"],
  owner: ["Owner", "所有者"],
  refuse: ["Refuse", "拒绝"],
  refused: ["Refused", "已拒绝"],
  lift: ["Let them ask again", "允许再次申请"],
  calledBy: ["Name they chose: ", "对方自取的名字："],
  asked: ["Code {code} · asked {time}", "配对码 {code} · 申请于 {time}"],
  ownerAsk: ["Make {id} an owner?", "将 {id} 设为所有者？"],
  ownerHow: [
    "They will have the same rights as you: to run any command on this machine, approve tools and let others in.",
    "对方将拥有与你相同的权限：在这台机器上运行任何命令、批准工具、批准他人加入。",
  ],
  makeOwner: ["Make owner", "设为所有者"],

  approvals: ["Standing approvals", "长期批准"],
  noApprovals: [
    "There are none. Answering a question with “For this session” or “Always” adds one.",
    "暂无。回答批准请求时选择“本次会话”或“总是”，就会添加一条。",
  ],
  nothingAsks: [
    "No tool needs approval, since agent.approvals.tools in the config is empty.",
    "配置中的 agent.approvals.tools 为空，因此没有工具需要批准。",
  ],
  always: ["Always", "总是"],
  oneSession: ["One session", "单个会话"],
  place: ["In {folder}, for the agent {agent}", "在 {folder} 中，对助手 {agent}"],
  placeInGroup: [
    "In {folder}, for the agent {agent} in the group {group}",
    "在 {folder} 中，对群 {group} 里的助手 {agent}",
  ],
  given: ["Given {time}", "批准于 {time}"],
  inConfig: ["From the config", "来自配置"],
  inConfigHow: [
    "To take it back, edit agent.approvals.allow.",
    "如要撤销，请编辑 agent.approvals.allow。",
  ],

  browsers: ["Signed-in browsers", "已登录的浏览器"],
  thisBrowser: ["This browser", "此浏览器"],
  unnamed: ["Unnamed program", "未命名的程序"],
  times: ["Signed in {time} · last used {lastUsed}", "登录于 {time} · 最近使用 {lastUsed}"],
  revokeAsk: ["Revoke {name}, signed in {time}?", "撤销登录于 {time} 的 {name}？"],
  revokeHow: [
    "It loses access at once. When it next reaches the gateway, it erases its drafts and unsent messages.",
    "它将立即失去访问权限，并在下次连上网关时清除草稿和未发送的消息。",
  ],
  addBrowser: [
    "Changing the gateway’s token locks them all out, but unlike revoking, leaves their drafts in them. To sign in another, run ",
    "更换网关令牌会锁定所有浏览器，但与撤销不同，其中的草稿会保留。如要登录其他浏览器，请运行 ",
  ],
  authenticationOff: [
    "Authentication is off, so any browser that reaches the gateway is let in.",
    "身份验证已关闭，任何能连上网关的浏览器都可以访问。",
  ],
});

// Everything the Memory view says, as [English, Chinese]. {name} marks a field.

import { translator } from "../toolkit.js";

export const t = translator({
  memory: ["Memory", "记忆"],
  memoryHow: ["What the agent knows of you in every session.", "助手在每个会话中都记得的内容。"],
  linked: ["Shared with {accounts}.", "与 {accounts} 共用。"],
  loading: ["Loading…", "加载中…"],
  noNotes: [
    "There are no notes yet. Add one, or tell the agent to remember something.",
    "还没有笔记。可以添加一条，或者让助手记住某件事。",
  ],
  general: ["In every project", "所有项目通用"],
  ofProject: ["Only in {name}", "仅用于 {name}"],
  used: ["{size} of {budget} characters", "已用 {size} / {budget} 个字符"],
  overBudget: [
    "These notes are over their budget, so the agent is not shown the oldest. Forget or shorten some, or raise budgetCharacters in the config.",
    "这些笔记超出了额度，最早的几条不会给助手看。可以删除或缩短一些，或者调高配置中的 budgetCharacters。",
  ],
  leftOut: ["Not shown to the agent", "不会给助手看"],

  newNote: ["New note", "新笔记"],
  editNote: ["Edit note {number}", "修改笔记 {number}"],
  note: ["Note", "笔记"],
  noteHow: ["One line of up to {most} characters.", "一行文字，最多 {most} 个字符。"],
  everywhere: ["Apply it in every project", "在所有项目中生效"],
  save: ["Save", "保存"],
  saved: ["The note has been saved.", "笔记已保存。"],
  known: ["That is already noted.", "这条已经记下了。"],
  forget: ["Forget", "忘记"],
  forgetNote: ["Forget note {number}", "忘记笔记 {number}"],
  forgetHow: [
    "“{text}” goes for good, and search no longer finds the messages that saved it.",
    "“{text}”将被永久删除，保存它的那些消息也不会再被搜索到。",
  ],
  forgotten: ["The note has been forgotten.", "笔记已忘记。"],
});

"""What is said when a person goes back in a chat, to that person and to the agent."""

from ...core import Phrase

RUN_AGAIN = Phrase(
    "⚠️ Tools may already have run for this message, and regenerating or editing it does not undo "
    'them. Reply "yes" to run it again.',
    "⚠️ 这条消息可能已经运行过工具，重新生成或编辑不会撤销它们。回复“是”即可再次运行。",
)
NOT_RUN = Phrase("It was not run again.", "没有再次运行。")

REGENERATED = Phrase(
    "(I went back to this message for a new answer. Disregard what followed it before.)",
    "（我回到了这条消息，想要一个新的回答。请忽略之前在它后面的内容。）",
)
EDITED = Phrase(
    "(I edited an earlier message into this. Disregard the old version and what followed it.)",
    "（这是我对之前一条消息的修改。请忽略旧的版本和它后面的内容。）",
)
CONTINUE = Phrase(
    "Continue your answer from where it ended. Do not repeat any words or steps.",
    "请从结束的地方继续你的回答。不要重复任何内容或步骤。",
)

"""The methods of Slack's Web API, as a part of the stand-in."""

import json
import re
import uuid

from pi_gateway.gateway.testing.stand_in import Shown

from .slack_blocks import read, read_markdown, require

KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}


class WebApiMethods:
    """Each method is named after Slack's, and takes its form's fields."""

    def _own(self, chat, ts, error):
        require(self._stored(chat, ts)["user"] == self.bot, error)
        return next(each for each in self.shown(chat) if each.id == ts)

    def _read(self, *content):
        return self._accepted(read(*content))

    def _accepted(self, shown):
        require(not (self.refuse_markup and shown["styles"]))
        require(not self.refused_word or self.refused_word not in shown["text"], "access_denied")
        return shown

    def _blocks(self, blocks):
        kinds = {each["type"] for each in json.loads(blocks or "[]")}
        require(kinds.isdisjoint(self.unknown_blocks))
        return {"blocks": json.loads(blocks)} if blocks else {}

    def _post(self, chat, thread, content, shown):
        ts = self._write(chat, {"user": self.bot, "bot_id": "B0BOT"} | content, thread)
        self.messages.append(Shown(id=ts, chat=chat, thread=thread, **shown))
        return {"channel": chat, "ts": ts}

    def _show(self, chat, ts, content, shown):
        message = self._own(chat, ts, "cant_update_message")
        message.earlier.append(message.text)
        vars(message).update(shown)
        self.change(ts, **content)
        if ts in self.streamed:  # Only chat.postMessage can turn link previews off.
            self.visited += [url for style, url in shown["styles"] if style == "link"]

    def auth_test(self):
        return {"team_id": self.team, "user": "pi", "user_id": self.bot, "bot_id": "B0BOT"}

    def apps_connections_open(self):
        self._tickets.add(ticket := uuid.uuid4().hex)
        return {"url": f"{self.url.replace('http', 'ws')}/link/?ticket={ticket}&app_id=A0"}

    def users_info(self, user):
        return {
            "user": {"id": user, "real_name": user[2:].title(), "profile": {"display_name": ""}}
        }

    def users_conversations(self, types="public_channel", cursor="0", limit=0, exclude_archived=""):
        """In pages of two, as a page may be shorter than asked for."""
        kinds, start = [KINDS[each] for each in types.split(",")], int(cursor)
        chats = [{"id": chat} for chat in self.history if kind_of(chat) in kinds]
        more = {"next_cursor": str(start + 2) if chats[start + 2 :] else ""}
        return {"channels": chats[start : start + 2], "response_metadata": more}

    def conversations_info(self, channel):
        facts = (
            {"is_im": True} if kind_of(channel) == "im" else {"is_member": channel in self.history}
        )
        return {"channel": {"id": channel} | facts}

    def conversations_history(self, channel, oldest="0", limit="100"):
        found = [
            each
            for each in reversed(self.history[channel])
            if each.get("thread_ts", each["ts"]) == each["ts"] and float(each["ts"]) > float(oldest)
        ]
        return {"messages": found[: int(limit)], "has_more": len(found) > int(limit)}

    def conversations_replies(self, channel, ts, oldest="0", limit="1000"):
        parent = self._stored(channel, ts, "thread_not_found")
        thread = (m for m in self.history[channel] if m.get("thread_ts") == ts and m is not parent)
        replies = [each for each in thread if float(each["ts"]) > float(oldest)]
        return {"messages": [parent, *replies[: int(limit)]]}

    def chat_postMessage(
        self,
        channel,
        text="",
        blocks=None,
        thread_ts="",
        parse="none",
        link_names="false",
        mrkdwn="true",
        unfurl_links="",
        unfurl_media="",
    ):
        shown = self._read(text[:40_000], blocks, parse, link_names, mrkdwn)
        return self._post(channel, thread_ts, {"text": text} | self._blocks(blocks), shown)

    def chat_update(self, channel, ts, text="", blocks=None, parse="client", link_names="false"):
        require(len(text.encode()) <= 4000, "msg_too_long")
        require(ts not in self.streams, "streaming_state_conflict")
        content = {"text": text} | self._blocks(blocks)
        self._show(channel, ts, content, self._read(text, blocks, parse, link_names))
        return {"channel": channel, "ts": ts}

    def chat_delete(self, channel, ts):
        require(ts not in self.streams, "streaming_state_conflict")
        self._own(channel, ts, "cant_delete_message").deleted = True
        self.delete_said(ts)

    def chat_startStream(
        self, channel, thread_ts, markdown_text, recipient_user_id="", recipient_team_id=""
    ):
        if kind_of(channel) != "im":
            require(recipient_user_id, "missing_recipient_user_id")
            require(recipient_team_id, "missing_recipient_team_id")
        shown = self._accepted(read_markdown(markdown_text))
        posted = self._post(channel, thread_ts, {"text": markdown_text}, shown)
        self.streams[posted["ts"]] = markdown_text
        self.streamed[posted["ts"]] = recipient_user_id
        self.visited += [url for style, url in shown["styles"] if style == "link"]
        return posted

    def chat_appendStream(self, channel, ts, markdown_text):
        require(ts in self.streams, "message_not_in_streaming_state")
        text = self.streams[ts] + markdown_text
        self._show(channel, ts, {"text": text}, self._accepted(read_markdown(text)))
        self.streams[ts] = text

    def chat_stopStream(self, channel, ts, session_status="active"):
        require(self.streams.pop(ts, None), "message_not_in_streaming_state")
        if self.is_agent:
            thread = self._stored(channel, ts)["thread_ts"]
            self.agents_sessions_setStatus(channel, session_status, thread)

    def agents_sessions_setStatus(self, channel_id, status, thread_ts=""):
        require(self.is_agent, "not_authorized")
        require(status in ("active", "processing", "suspended", "closed"), "invalid_status")
        require(thread_ts, "thread_ts_required")
        self.statuses[thread_ts] = status

    def assistant_threads_setStatus(self, channel_id, thread_ts, status):
        self._stored(channel_id, thread_ts, "invalid_thread_ts")
        self.statuses[thread_ts] = status

    def chat_postEphemeral(self, channel, user, text, thread_ts=""):
        self.whispers.append((channel, thread_ts, user, text))

    def reactions_add(self, channel, timestamp, name):
        require(re.fullmatch(r"\d+\.\d{6}", timestamp), "bad_timestamp")
        self._stored(channel, timestamp)
        require((timestamp, name) not in self.marks, "already_reacted")
        self.marks.add((timestamp, name))
        if name.startswith("hourglass"):  # What a person reads as "working on it".
            self.typing[channel] = True
        else:
            self.reactions.append(timestamp)

    def reactions_remove(self, channel, timestamp, name):
        require((timestamp, name) in self.marks, "no_reaction")
        self.marks.remove((timestamp, name))
        self.typing[channel] = False

    def files_info(self, file):
        require(file in self.files, "file_not_found")
        facts = self.files[file][0]
        return {"file": {k: v for k, v in facts.items() if k not in ("moved_to", "is_hidden")}}

    def files_getUploadURLExternal(self, filename, length):
        require(int(length), "missing_argument")
        id = self.keep(filename, b"", size=int(length))["id"]
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    def files_completeUploadExternal(self, files, channel_id="", thread_ts=""):
        done = [self.files.get(each["id"], ({}, b"")) for each in json.loads(files)]
        for facts, data in done:
            require(data, "file_not_found")
            if channel_id:
                content = {"text": "", "files": [dict(facts)]}
                posted = self._post(channel_id, thread_ts, content, {"file": (facts["name"], data)})
                facts["shares"] = {"private": {channel_id: [{"ts": posted["ts"]}]}}
        return {"files": [{"id": facts["id"], "title": facts["name"]} for facts, _ in done]}


def kind_of(chat):
    return {"D": "im", "G": "groups"}.get(chat[0], "channels")

"""Counts what the email channel's reader makes of folders of mail."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pi_gateway.plugins.email.content import content_of
from pi_gateway.plugins.email.headers import Header, Ignored
from pi_gateway.plugins.email.providers import Provider, provider_of
from pi_gateway.plugins.email.reading import UNREADABLE, read
from pi_gateway.plugins.email.verdicts import verdicts_in

_MBOX_LINE = re.compile(rb"\AFrom .*\n")  # IMAP does not deliver it.


def facts_about(data: bytes) -> Iterator[str]:
    try:
        mail = read(data)
    except Ignored as reason:
        yield f"refused: {reason}"
        return
    words = mail.words
    facts = {
        "read": True,
        "automatic, so never answered": Header(data).sign_of_automation(),
        "replies": mail.is_reply,
        "quotation set apart": words.quote,
        "forward set apart": words.forward or mail.enclosed,
        "with files": mail.files,
        "with an undecodable character": "\ufffd" in words.own + mail.subject,
        "unreadable": words.own == UNREADABLE,
        "had text, and nothing is left": words.own != UNREADABLE
        and not (words.own or words.forward)
        and content_of(data).text.strip(),
    }
    yield from (name for name, holds in facts.items() if holds)


def verdict_on(data: bytes, provider: Provider) -> str:
    header = Header(data)
    verdicts = verdicts_in(header, provider.authserv_id, is_spread=provider.spreads_results)
    domain = header.sender()[0].rpartition("@")[2]
    passes = (v.result == "pass" and v.domain == domain for v in verdicts if v.method != "spf")
    outcome = "a pass for its From" if any(passes) else "no pass" if verdicts else "no verdict"
    return f"headers with {outcome}"


def main(folders: list[str]) -> None:
    found = [path for each in folders for path in Path(each).rglob("*") if path.is_file()]
    paths = [each for each in found if each.suffix in (".eml", ".txt")]
    if not paths:
        sys.exit("Name one or more folders that hold .eml or .txt files, each of them one mail.")
    counts, slowest = Counter(files=len(paths)), 0.0
    for path in paths:
        started = time.process_time()
        counts.update(facts_about(_MBOX_LINE.sub(b"", path.read_bytes())))
        slowest = max(slowest, time.process_time() - started)
    for path in found:  # A folder that is named by an address holds headers received there.
        if "@" in path.parent.name and (provider := provider_of(path.parent.name)).authserv_id:
            counts[verdict_on(path.read_bytes(), provider)] += 1
    for name, count in counts.most_common():
        print(f"{count:6}  {name}")
    print(f"The slowest took {slowest:.2f} s of processor time.")


if __name__ == "__main__":
    main(sys.argv[1:])

"""Reports over a real manual, the Debian Reference, by a writer who lies now and then."""

import html
import os
import re
from pathlib import Path

import pytest
from scripted_team import Team

from pi_gateway.plugins.reports.sources import markup

MANUAL = Path("/usr/share/debian-reference")
TITLES = {
    "en": "Package management|System initialization|Authentication and access controls|"
    "Network setup|Backup and recovery|Filesystem permissions|Disk partition configuration",
    "zh-cn": "软件包管理|系统初始化|认证和访问控制|网络设置|备份和恢复|文件系统权限|硬盘分区配置",
}
LIE = "PLANTED"


def letters(text):
    return re.sub(r"[\W_]", "", text)


def text_of(file):
    """Read apart from the product's own readers."""
    return html.unescape(re.sub(r'(?s)<div class="toc">.*?</div>|<[^>]*>', "", file.read_text()))


def sentences_of(passage):
    """Whole sentences, figures and links included, without the syntax of tables and citations."""
    found = re.split(r"(?<=[.!?]) (?=[A-Z])|(?<=。)|\n", passage["text"])
    return [
        each.strip()[:-1]
        for each in found
        if 25 < len(each) < 300 and each[-1] in ".。" and not re.search(r"[\[\]|`#]|: ", each)
    ]


class Liar(Team):
    """Copies true sentences from its passages, and plants one lie of each kind beside them."""

    def __init__(self, language):
        super().__init__(TITLES[language].split("|"), chinese=language != "en")
        self.truths, self.lies = [], []

    def write(self, brief):
        stop, lines = "。" if self.chinese else ".", []
        for passage in brief["available_content"]:
            number, true = passage["number"], sentences_of(passage)
            lines += [f'{each} [{number}: "{each}"]{stop}' for each in true]
            self.truths += true
            for quote in true[:1]:
                middle, cited = len(quote) // 2, f'[{number}: "{quote}"]'
                changed = quote[:middle] + ("绝不" if self.chinese else " never ") + quote[middle:]
                figure = "七千三百一十九个" if self.chinese else "seven hundred and nineteen"
                lies = [
                    f'{LIE} [{number}: "{changed}"]{stop}',
                    f'{LIE} [{number + 900}: "{quote}"]{stop}',
                    f"{LIE} 73.19% {cited}{stop}",
                    f"{LIE} {figure} {cited}{stop}",
                    f"{LIE} 731,900{stop}",
                ]
                self.lies += lies
                lines += [*lies, f"[Debian](https://www.debian.org/{LIE}) www.{LIE}.example"]
        return "\n\n".join(lines)


def chapters(language):
    if not (files := sorted(MANUAL.glob(f"ch*.{language}.html"))):
        missing = f"the package debian-reference-{language} is not installed"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(missing)
    return files


def test_short_tables_and_sentences_full_of_links_are_read():
    text = "".join(block.text for block in markup.read(chapters("zh-cn")[0].read_bytes()).blocks)
    assert "被定义给三类受影响的用户" in text and "块设备节点" in text


@pytest.mark.parametrize("language", TITLES)
@pytest.mark.fast
def test_true_citations_resolve_and_planted_ones_are_caught(gateway, model, language):
    files = chapters(language)
    model.script = team = Liar(language)
    gateway.start({"plugins": {"config": {"reports": {"maxRewrites": 0}}}})
    topic = "Debian 系统管理" if team.chinese else "Administering Debian"
    sources = [f"--source={file}" for file in files]
    out = gateway.folder / "report.md"
    assert gateway.cli("report", topic, *sources, f"--out={out}").returncode == 0
    (listed,) = gateway.http.get("/api/reports").json()["reports"]
    path = f"/api/reports/{listed['id']}"
    document = gateway.http.get(path).json()["document"]

    texts = {file.name: letters(text_of(file)) for file in files}
    references = document["references"]
    quoted = [(r["source"], r["quotation"].replace("[note ", "")) for r in references]
    assert [words for source, words in quoted if letters(words) not in texts[source]] == []
    body = "\n".join(part["markdown"] for part in document["parts"])
    assert set(re.findall(r"\(#ref-(\d+)\)", body)) == {str(r["number"]) for r in references}

    mark = "[未证实]" if team.chinese else "[unsupported]"
    planted = [line for line in body.splitlines() if LIE in line]
    assert len(planted) == len(team.lies) > 100
    assert [line for line in planted if mark not in line or "#ref-" in line] == []
    wrongly = [line for line in body.splitlines() if mark in line and LIE not in line]
    print(f"{len(team.lies)} lies caught; {len(wrongly)} of {len(team.truths)} truths flagged")
    assert len(wrongly) <= len(team.truths) // 100, wrongly
    assert document["metadata"]["verified_citations"] == len(team.truths) - len(wrongly) > 100

    for kind in ("html", "docx", "pdf"):
        exported = gateway.http.get(f"{path}/file.{kind}")
        assert exported.is_success, exported.text
        out.with_suffix(f".{kind}").write_bytes(exported.content)

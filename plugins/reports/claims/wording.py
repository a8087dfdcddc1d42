"""The words that negate a clause or give it a direction, in English and Chinese."""

import re

from ....core import query_units


def _words(english: str, chinese: str) -> str:
    return rf"(?i:(?<![a-z])(?:{'|'.join(english.split())})(?![a-z]))|{'|'.join(chinese.split())}"


_UP = _words(
    r"ris(?:e|es|en|ing) rose increas(?:e|es|ed|ing) gr[eo]w(?:s|n|th|ing)? gain(?:s|ed)? "
    r"climb(?:s|ed|ing)? jump(?:s|ed)? surg(?:e|es|ed) soar(?:s|ed)? expand(?:s|ed)? expansion "
    r"widen(?:s|ed)? accelerat(?:e|es|ed) boost(?:s|ed)? hike[sd]? rais(?:e|es|ed) rallied "
    r"lift(?:s|ed) higher "
    r"(?<!set.)(?<!made.)(?<!make.)(?<!makes.)(?<!-)up(?!.to) more(?!.than.[\d$£€¥])",
    "增长 增加 上升 上涨 提高 提升 攀升 回升 扩大 上调 增幅 涨幅 增至 升至 涨至 涨到 涨了 "
    "上扬 大增 大涨 激增 飙升 高出 加息 (?<=比)增(?![速量])",
)
_DOWN = _words(
    r"f[ae]ll(?:s|en|ing)? decreas(?:e|es|ed|ing) declin(?:e|es|ed|ing)(?!.to.[a-z]) "
    r"drop(?:s|ped|ping)? shr[iau]nk(?:s|ing)? s[au]nk slid(?:e|es)? slip(?:s|ped) dip(?:s|ped)? "
    r"plung(?:e|es|ed) plummet(?:s|ed)? slump(?:s|ed)? tumbl(?:e|es|ed) contracted contraction "
    r"reduc(?:e|es|ed|ing|tion|tions) cut(?:s|ting)? lower(?:s|ed)? narrow(?:s|ed) slow(?:s|ed) "
    r"eased halved (?<!-)down (?:less|fewer)(?!.than.[\d$£€¥])",
    "负增长 下降 下跌 下滑 减少 降低 回落 缩小 收窄 萎缩 缩减 削减 下调 放缓 降幅 跌幅 降至 跌至 "
    "缩水 减至 降到 跌到 跌了 降了 大跌 暴跌 锐减 低出 降息 (?<=比)[减降]",
)
_GAIN = _words(
    r"profits? surplus earned inflows? positive net.income", "盈利 利润 盈余 顺差 净流入 净赚"
)
_LOSS = _words(r"loss(?:es)? lost deficit outflows? shortfall", "亏损 净亏 赤字 逆差 净流出")

TREND = re.compile(rf"(?P<down>{_DOWN})|(?P<up>{_UP})")
OUTCOME = re.compile(rf"(?P<down>{_LOSS})|(?P<up>{_GAIN})")
_MINUS = _words(r"negative minus losing burn\w*", "负 亏")
BELOW_ZERO = re.compile(f"{_DOWN}|{_LOSS}|{_MINUS}")
EXPENSE = re.compile(
    _words(
        r"costs? expenses? expenditure spen[dt] spending paid tax(?:es)? depreciation charges? "
        r"capex used below.zero",
        "成本 费用 支出 折旧 税",
    )
)
NEGATION = re.compile(
    _words(
        r"not(?!.(?:only|just|least|surprising|exceed|(?:more|less|fewer).than)) never neither "
        r"(?<!despite.)(?<!with.)no(?!.(?:more|less|fewer|later).than|\.|.doubt|-) "
        r"nor none cannot nobody nothing unlikely unable "
        r"(?:did|does|do|is|was|were|are|has|have|had|ca|could|wo|would|should)n['’]?t "
        r"(?:fail|refus|declin)(?:e|s|es|ed|ing)?.to den(?:y|ies|ied) ruled.out "
        r"(?:false|untrue|myth).that",
        "没有? 未(?!来|知|成年) 并非 绝非 无法 毫无 并无 尚无 否认 拒绝 "
        "不(?![仅但断同少过管论久错足到超低高止良动锈含计]|得超|考虑|包括)",
    )
)
# These negate too, but too loosely to be held against a sentence.
SOFT_NEGATION = re.compile(
    _words(
        r"without lack\w* fail\w* refus\w* reject\w* block\w* ban(?:s|ned)? prohibit\w* avoid\w* "
        r"prevent\w* absen\w* little few hardly rarely only instead rather stop\w* cancel\w* "
        r"suspend\w* exclud\w* except \w+less un(?!der|i[tovfq])\w+(?:ble|ed|ful|ent|ain|ar|fe) "
        r"non\W?\w+ im?n?(?:poss|eff|suff|adeq)\w* no not free remain\w* still must requir\w* "
        r"need\w* earliest",
        "不(?![断仅但同少]) 无(?![论线]) 非(?![常洲]) 未(?!来) 否 缺 禁 难以 避免 失败 驳回 "
        "取消 停止 仅 只 仍 必须 需要",
    )
)
CLAUSE_END = re.compile(
    r"[;；。，!?！？]|,(?!\d)|(?<!\d),|\.(?!\d)(?<![A-Z]\.)| [-–—] |—|而|但|、"
    r"|(?i:\b(?:and|but|while|whereas|although|though|because|which|versus|vs|against|despite)\b)"
)

_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|e|s|y)\Z")
_LIGHT = re.compile(r"had|been|will|would|did|not|no|they|than|also|there|.\*")


def terms(text: str) -> set[str]:
    """Return the stems of a text's telling words. In Chinese they are pairs of characters."""
    found = (term for unit in query_units(text) for term in unit.terms)
    return {_ENDING.sub("", term) for term in found if not _LIGHT.fullmatch(term)}


def direction_of(word: re.Match[str] | None) -> int:
    """Return 1 or -1 for a match of ``TREND`` or ``OUTCOME``, and 0 for none."""
    return 0 if word is None else 1 if word["up"] else -1


def clause_at(text: str, start: int, end: int) -> tuple[str, str]:
    """Return the words of a clause that stand before and after a part of it, 200 at most."""
    before, after = text[max(start - 200, 0) : start], text[end : end + 200]
    return CLAUSE_END.split(before)[-1], CLAUSE_END.split(after, maxsplit=1)[0]

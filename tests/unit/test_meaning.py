"""Formatting never changes what an answer says."""

import pytest

from pi_gateway.core import Dialect


class Tagged(Dialect):
    def bold(self, inner):
        return f"<b>{inner}</b>"

    def italic(self, inner):
        return f"<i>{inner}</i>"

    def struck(self, inner):
        return f"<s>{inner}</s>"

    def code(self, text):
        return f"<c>{text}</c>"

    def heading(self, inner, level):
        return f"<h>{inner}</h>"

    def quote(self, inner):
        return f"<q>{inner}</q>"


LITERAL = r"""
2*3*4 = 24
长*宽*高
体积=长*宽*高，面积=长*宽
(a+b)*(c+d)*(e+f)
x**2 + y**2
(a+b)**(n) + (c)**(m)
长**2 + 宽**2
a*b*c and a**b**c
138****5678 和 139****1234
f**k and s**t
*.py and *.js
*.py,*.js,test_*
*.py、*.js和*.ts
*.*
**/*.ts
src/**/*.ts and lib/**/*.js
**/node_modules/**
*args, **kwargs
def f(*args,**kwargs): return g(*args)*2
COUNT(*), SUM(*)
"*" or "*"
/*note*/
a.*b.*c
pkg/__init__.py
__init__
__name__ == "__main__"
obj.__dict__ and __dirname
_private_name_
/_next_/ and a_b_c
^_^ -_- ^_^
¯\_(ツ)_/¯
a~~b~~c
1~~5 or 6~~9
~/a and ~/b
C:\Users\ana\.ssh
C:\_build
C:\My Files\_old
C:\logs\*.txt and D:\x\*.log
C:\Users\<name>\__pycache__\
..\..\src
\\nas\share
\\nas
\\?\C:\x
^\d+\.\d+$
^\[.*\]$
example\.com
s/\(a\)/\1/
\(\d+\)
"say \"hi\""
echo \$HOME
https://example.com/?a=1&copy;=2&amp;b=3
https://example.com/_a_/*b*/c
calls[name](x)
[a-z](foo|bar)
<host:port> and <std::string>
$5 and $10
$5-$10, or 20$
$HOME/$USER and $a_$b
${a}/${b} $(x)$(y) $$
$\int_\Omega f_{q} * g_{q} \, \mathcal{D}$
\(\hat{x}_1 * y_1 * z\)
$2^10$
""".strip().split("\n")

LITERAL_LINES = [
    "- old\n+ new",
    "10\n- 3\n= 7",
    "+ 5",
    "* * * * * backup",
    "* * * * *",
    "-",
    "#",
    "# of items: 5",
    ">= 3",
    ">5 items",
    ">>> 1 + 1",
    "007. Bond",
    "5. Ana\n5. Bo",
    "x\n=\ny",
    "~~~ hello ~~~",
    "docker run \\\n-it",
    "$$\n\\hat{a}\n- b \\\\\n$$",
]


@pytest.mark.parametrize("text", LITERAL + LITERAL_LINES)
def test_what_only_looks_like_markup_stays(text):
    assert Tagged().render(f"{text}\n\n**b**") == f"{text}\n\n<b>b</b>"


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        (
            "**a** *b* _c_ __d e__ ~~f~~ ***g***",
            "<b>a</b> <i>b</i> <i>c</i> <b>d e</b> <s>f</s> <i><b>g</b></i>",
        ),
        ("这是**重点**内容，共**2**个", "这是<b>重点</b>内容，共<b>2</b>个"),
        ("这是*重点*。*注意*安全", "这是<i>重点</i>。<i>注意</i>安全"),
        ("原价~~100~~现价", "原价<s>100</s>现价"),
        ("นี่คือ**สำคัญ**มาก", "นี่คือ<b>สำคัญ</b>มาก"),
        ("**A**pple, habl**o**, **API**s", "<b>A</b>pple, habl<b>o</b>, <b>API</b>s"),
        ("**yes**/**no**, *a*/*b*", "<b>yes</b>/<b>no</b>, <i>a</i>/<i>b</i>"),
        ("**/help**, **src/**, **.env**", "<b>/help</b>, <b>src/</b>, <b>.env</b>"),
        ("**2*3*4** and **use 2**3 here**", "<b>2*3*4</b> and <b>use 2**3 here</b>"),
        ("**__init__** **C:\\dir\\**", "<b>__init__</b> <b>C:\\dir\\</b>"),
        ("**a *b*** and ***c** d*", "<b>a <i>b</i></b> and <i><b>c</b> d</i>"),
        ("⚠️**Note:**text", "⚠️<b>Note:</b>text"),
        ("**https://example.com/a**", "<b>https://example.com/a</b>"),
        (r"\*a\* my\_file \$5 \[1\] \# &lt;", "*a* my_file $5 [1] # <"),
        ("1\\. a", "1. a"),
        ("1. a\n1. b\n\t+ c", "1. a\n2. b\n   • c"),
        ("- > 100 ms", "• > 100 ms"),
        ("## Issue #\n## Two ##", "<h>Issue #</h>\n\n<h>Two</h>"),
        ("Title\n===\na\nb\n---", "<h>Title</h>\n\na\nb\n\n———"),
        ("```print(1)\nx\n```", "print(1)\nx"),
        ("[a](/home/安娜/b_c.py)", "a (/home/安娜/b_c.py)"),
        ("[a](<file:///My Files/é.txt>)", "a (file:///My Files/é.txt)"),
        (r"[a](C:\Users\ana\.ssh)", r"a (C:\Users\ana\.ssh)"),
        ("[`a.py`](a.py) [b.py](b.py:12)", "<c>a.py</c> b.py (b.py:12)"),
        ("[a](mailto:安@例子.cn) <a@b.org>", "a (mailto:安@例子.cn) a@b.org"),
        ("[a](https://b.org/文_(c)?d&copy;)", "a (https://b.org/文_(c)?d&copy;)"),
        ('[a](https://b.org "The title")', "a (https://b.org) (The title)"),
        (r"Wash $\rightarrow$ dry", "Wash → dry"),
        (r"\(x^2\), $a \times b$, $n$, $H_2O$", "x², a × b, n, H₂O"),
        (r"$\frac{a+b}{2}$ $\frac{1}{2}x$ $\sqrt{2}$", "(a+b)/2 (1/2)x √2"),
        (r"$90^\circ$, $10^{-3}\,\text{kg}$, $5\%$", "90°, 10⁻³ kg, 5%"),
        ("So:\n\\[\nE = mc^2\n\\]", "So:\n\nE = mc²"),
        (r"`$\pi$` costs $5, $\pi$ $6", r"<c>$\pi$</c> costs $5, π $6"),
    ],
)
def test_real_markup_is_rendered(markdown, shown):
    assert Tagged().render(markdown) == shown

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.core import Address, Message
from pi_gateway.core.header import with_header
from pi_gateway.gateway.conversations.branches import branch_from, read_branch


@settings(max_examples=15)
@given(
    texts=st.lists(st.text("ab\n 中\u2028") | st.just("long" * 40_000), min_size=1, max_size=4),
    junk=st.binary(max_size=20),
    data=st.data(),
)
def test_going_to_a_place_and_back_gives_the_same_exchanges(tmp_path_factory, texts, junk, data):
    path, lines = tmp_path_factory.mktemp("history") / "h.jsonl", [b'{"type":"session","id":"s"}']
    for number, text in enumerate(texts):
        said = with_header(Message(address=Address("api", "a"), text=text, quote="a\n\nquote"))
        message = {"role": "user", "content": [{"type": "text", "text": said}]}
        entry = {"id": f"e{number}", "parentId": f"e{number - 1}" if number else None}
        lines += [json.dumps(entry | {"message": message}, ensure_ascii=False).encode(), junk]
    path.write_bytes(b"\n".join(lines) + b"\n")
    end, exchanges = read_branch(path, 9, ())
    assert [each.text for each in exchanges] == [each.strip() for each in texts[::-1]]
    chosen = data.draw(st.integers(0, len(texts) - 1))
    assert branch_from(path, exchanges[chosen].start)
    assert read_branch(path, 9, ())[1] == exchanges[chosen + 1 :]
    assert branch_from(path, end) and not branch_from(path, "unknown")
    assert read_branch(path, 9, ())[1] == exchanges

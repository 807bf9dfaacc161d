"""Reading glossaries, and finding their terms."""

import pytest

from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import Anchor, Term
from proxy.sources.anchors.glossary import read_glossary, with_imported, write_glossary
from proxy.sources.anchors.wording import Wording, flags, used_in

PAIRS = [("server", "服务器"), ("log in", "登录")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(
    "text",
    [
        "source,target\nserver,服务器\nlog in,登录\n",
        "server\t服务器\rlog in\t登录",
        "```csv\nMy terms\nserver,服务器\nlog in,登录\n```",
        "server = 服务器\nlog in = 登录\n",
        "Glossary\nserver → 服务器\nlog in -> 登录\n",
        "1,server,服务器\n2,log in,登录\n",
        ",server,服务器\n,log in,登录\n",
        "英文名,中文名\nserver,服务器\nlog in,登录\n",
        "server，服务器\nlog in，登录\n",
        'sep=;\r\n"Source Term" ; TARGET\r\n\r\n server ;服务器\r\n;\r\n"log  in";登录;\r\n',
        "术语表，第二版\n\n序号,译文,原文（英）\n1,服务器,server\n2,登录,log in\n",
        "Terms\nEnglish,中文\nserver,服务器\nEnglish,中文\nlog in,登录\nServer,服务器\n",
        "| term | translation |\n|---|---|\n| server | 服务器 |\n| log in | 登录 |\n",
    ],
)
def test_files_as_people_save_them(text, encoding):
    assert read_glossary(text.encode(encoding), "f").terms == [Term(*pair) for pair in PAIRS]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"source,target\n", "no terms"),
        (b"source,target\na,b\nA,c\n", "line 3: 'A' has another target on line 2"),
        (b"source,target\nSmith, John,x\n", "line 2: more than 2 cells"),
        (b"term,Welsh,note\na,b,c\n", "'Welsh' may be it. Name the columns"),
        (b"Term,Welsh\na,b\n", "line 1: 'Term, Welsh' may be a header or a term"),
        (b"Nr.,Begriff,Wort\n1,a,b\n2,c,d\n", "may be a header or a term"),
        (b"English,German,French\na,b,c\n", "the target could be 'German' or 'French'"),
        (b"Term (EN),Term (FR),Translation\na,b,c\n", "the source could be"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted, or an old .xls"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not plain text"),
        (b"server,Server\nword,translation\na,b\n", "line 2 reads as a header, but line 1"),
        (b"source,target\n,b\n", "line 2: the source term is empty"),
        (b'source,target\n"a,b\nc,d\n', "quote left open"),
        (b"PK\3\4\0\0\0\1" * 9, "damaged, or not a workbook"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadRequest, match=cause):
        read_glossary(data, "f")


def test_a_first_term_without_a_target_is_no_title():
    terms = read_glossary("萧炎,\n斗气,Dou Qi\n丹药,pill\n".encode(), "f").terms
    assert [term.source for term in terms] == ["萧炎", "斗气", "丹药"]


def test_empty_cells_wipe_nothing_unless_the_glossary_is_replaced():
    anchor = Anchor().with_glossary([Term("a", "b", ("c", "d"), "note"), Term("x", "y")])
    terms = [Term("a", "c"), Term("x")]
    merged = with_imported(anchor, terms, replace=False).style.glossary
    assert list(merged) == [Term("a", "c", ("d",), "note"), Term("x", "y")]
    assert list(with_imported(anchor, terms, replace=True).style.glossary) == terms


def test_an_export_reads_back_and_holds_no_formula():
    terms = [
        Term("=1+1", "-ish", ("@a", "b"), 'say "so", twice'),
        Term("'=x", "+"),
        Term("# of items", "数量"),
        Term("source", "target"),
        Term("smith", "John Smith", ("Smith, John",)),
        Term('5" ,x', "五"),
    ]
    data = write_glossary(terms)
    assert b"\n'=1+1,'-ish,'@a; b," in data
    assert read_glossary(data, "f").terms == terms


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("delve", "Delving deeper", True),
        ("company", "two companies", True),
        ("drop", "it dropped", True),
        ("open", "it opened", True),
        ("star", "he stared", False),
        ("art", "the party", False),
        ("Li", "he lied", False),
        ("US", "join us", False),
        ("API", "调用ＡＰＩ接口", True),
        ("C++", "in c++, too", True),
        ("log in", "Log\nin", True),
        ("don't", "Don’t", True),
        ("赋能", "为业务赋能。", True),
    ],
)
def test_phrases_match_as_words(phrase, text, found):
    assert Wording(text).has(phrase) == found


def test_a_longer_term_hides_a_shorter_unless_only_the_shorter_is_approved():
    york, new_york = Term("York", "约克"), Term("New York", "纽约")
    assert used_in("New York", [york, new_york]) == [new_york]
    assert used_in("New York", [Term("New York", "纽约", approved=False), york]) == [york]


def test_a_wrong_form_may_resemble_the_right_one():
    terms = [Term("github", "GitHub", ("Github",)), Term("vm", "云服务器", ("服务器",))]
    assert not flags("github vm", "GitHub 的云服务器", (), terms)
    assert [flag.text for flag in flags("", "Github 的服务器", (), terms)] == ["Github", "服务器"]

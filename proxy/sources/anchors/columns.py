"""Telling from a glossary's header what each column holds."""

import re
import unicodedata

TITLE_ROWS = 20
"""How far down a header may stand."""
ROLES = ("source", "target", "avoid", "note")

# A heading is made of these words, and is of the first kind that it has a word of. A `term` or
# `language` column may be either the source or the target.
_WORDS = {
    "avoid": "avoid forbidden donotuse dontuse notallowed deprecated banned prohibited wrong "
    "incorrect rejected 避免 禁用 禁止 错误 錯誤 弃用 不推荐 勿用",
    "note": "note notes comment comments remark remarks description definition context info "
    "备注 说明 注释 释义 定义 備註 說明",
    "other": "status id no nr number category type domain partofspeech pos example date "
    "序号 编号 类别 类型 分类 状态 词性 领域 例句 序號 編號",
    "target": "target targetterm targettext tgt dst translation translations translated rendering "
    "preferred preferredterm replacement equivalent to 译文 译名 译法 翻译 目标 替换为 譯文 譯名 "
    "譯法 翻譯",
    "source": "source sourceterm sourcetext src original originalterm from 原文 原词 源文 源 原詞",
    "language": "en zh cn de fr es it pt nl sv pl ja jp ko kr ru ar vi th tr zhcn zhtw enus engb "
    "english chinese german deutsch french français spanish español italian portuguese dutch "
    "swedish polish japanese korean russian arabic vietnamese thai turkish chinesename englishname "
    "中文 英文 汉语 英语 英語 日文 日语 德文 德语 法文 法语 韩文 韩语 俄文 俄语 西班牙语",
    "term": "term terms word words name phrase 术语 词条 词汇 词语 名称 術語 詞彙 名稱",
    "filler": "in text language approved standard simplified traditional us gb uk tw br hans hant "
    "语言 简体 繁体 繁體 标准 推荐 使用 名 词",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_CHINESE_WORDS = sorted((word for word in _KINDS if word >= "\u4e00"), key=len, reverse=True)
_WORD = re.compile("|".join([*_CHINESE_WORDS, r"[^\W_\u4e00-\u9fff]+", r"[^\W_]"]))
_ASIDE = re.compile(r"[(\[【].*")
_TERM_KINDS = ("source", "target", "language", "term")
# Alone, these are as likely to be entries of a glossary as headings.
_EVERYDAY = ("name", "word", "words", "phrase", "from", "to", "original", "replacement", "名称")


def kind_of(heading: str) -> str | None:
    """What a heading such as `Term (EN)` or `英文译名` says of its column, if anything."""
    heading = _even(heading[:50])
    words = _WORD.findall(_ASIDE.sub("", heading))
    joined = "".join(words)
    kinds = {_KINDS[joined]} if joined in _KINDS else {_KINDS.get(word) for word in words}
    if None in kinds:
        return None
    if kinds == {"term"}:
        kinds |= {_KINDS.get(word) for word in _WORD.findall(heading)} & {*_TERM_KINDS}
    return next((kind for kind in _WORDS if kind in kinds and kind != "filler"), None)


def known_headings(cells: list[str]) -> int:
    """How many of its cells are headings, if this row is a header."""
    kinds = [kind for kind in map(kind_of, cells) if kind]
    has_source = any(kind in ("source", "language", "term") for kind in kinds)
    # One known word may well be a term.
    return len(kinds) if has_source and len(kinds) >= min(2, sum(map(bool, cells))) else 0


def may_be_header(cells: list[str]) -> bool:
    """Whether a row that is no known header still has a heading in it."""
    return any(
        kind_of(cell) in ("source", "target", "term") and _even(cell) not in _EVERYDAY
        for cell in cells
    )


def columns_in(header: list[str]) -> dict[str, int]:
    """Where each role is. Raises `ValueError` if that is open to doubt."""
    kinds = [kind_of(cell) for cell in header]

    def places(*wanted: str) -> list[int]:
        return [at for at, kind in enumerate(kinds) if kind in wanted]

    def only(role: str, found: list[int]) -> int:
        if len(found) > 1:
            raise ValueError(f"the {role} could be {' or '.join(repr(header[at]) for at in found)}")
        return found[0]

    candidates = places("source", "language", "term")
    targets = places("target")
    # After the terms, a column headed `Source` says where they were found.
    named = [at for at in places("source") if at <= min(targets, default=candidates[0] + 1)]
    if targets and not named and len(places("language")) > 1:
        only("source", places("language"))
    source = (named or candidates)[0]
    targets = targets or [at for at in places("language", "term") if at != source]

    columns = {"source": source}
    if targets:
        columns["target"] = only("target", targets)
    elif unknown := [cell for cell in header if _WORD.search(cell) and not kind_of(cell)]:
        raise ValueError(f"no column is headed `target`, though {unknown[0][:50]!r} may be it")
    return columns | {role: kinds.index(role) for role in ("avoid", "note") if role in kinds}


def parse_columns(option: str) -> dict[str, str]:
    """The heading or number for each role, from `source=English,target=3`."""
    named = {}
    for part in re.split(rf"[,，]\s*(?=(?:{'|'.join(ROLES)})\s*=)", option):
        role, _, column = map(str.strip, part.partition("="))
        if role not in ROLES or role in named or not column:
            raise ValueError(f"expected {'=, '.join(ROLES)}=, each at most once, not {part!r}")
        named[role] = column
    if "source" not in named:
        raise ValueError("name the source too")
    return named


def named_columns(named: dict[str, str], cells: list[str]) -> dict[str, int] | None:
    """Where each role is, if this row has every heading that was named."""
    headings = [_even(cell) for cell in cells]
    columns = {}
    for role, column in named.items():
        if column.isdecimal() and int(column):
            columns[role] = int(column) - 1
        elif _even(column) in headings:
            columns[role] = headings.index(_even(column))
        else:
            return None
    return columns


def _even(heading: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", heading).lower().split())

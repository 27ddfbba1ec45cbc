"""The JSpeech Grammar Format. Weights and tags are read and ignored; imports are refused.

pocketsphinx's reader opens the files that imports name, and puts no bound on how far rules expand.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from visemic.data.errors import InputError
from visemic.data.language.acceptor import Acceptor
from visemic.data.language.lexicon import Lexicon

_TOKEN = re.compile(
    r"""(?P<ignored> \s+ | //[^\n]* | /\*.*?\*/ | \#JSGF[^;\n]*;?
    | \{(?:\\.|[^\\}])*+\} | /\s*[\d.][\d.ef+-]*\s*/ )
    | <[^<>\s]+> | "(?:\\.|[^\\"\n])*+" | [;=|*+()\[\]] | [^\s;=|*+<>()\[\]{}/"]+ | (?P<stray> . )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_CLOSING = {"(": ")", "[": "]"}
_ENDS = ("|", ")", "]", ";", "=", "")


class Node(NamedTuple):
    """One part of a rule's expansion."""

    kind: str
    """One of: words, rule, sequence, | and +."""
    parts: tuple[Node, ...] = ()
    words: tuple[str, ...] = ()
    line: int = 0


_NOTHING = Node("words")


def read_jsgf(text: str, path: Path, lexicon: Lexicon) -> Acceptor:
    """The sentences of all the public rules."""
    acceptor, parser = Acceptor(), _Parser(text, path, lexicon)
    rules, public = parser.rules()

    def build(node: Node, source: int, target: int, within: dict[str, tuple[int, int]]) -> None:
        """Adds no arc into `source` or out of `target`, so callers may share them."""
        if node.kind == "words":
            acceptor.join(source, target, node.words)
        elif node.kind == "|":
            for part in node.parts:
                build(part, source, target, within)
        elif node.kind == "sequence":
            states = [source, *(acceptor.state() for _ in node.parts[1:]), target]
            for place, part in enumerate(node.parts):
                build(part, states[place], states[place + 1], within)
        elif node.kind == "+":
            first, last = acceptor.state(), acceptor.state()
            for link in ((source, first), (last, first), (last, target)):
                acceptor.join(*link)
            build(node.parts[0], first, last, within)
        elif (name := node.words[0]) not in rules:
            raise InputError(path, f"the rule <{name}> is not defined", node.line)
        elif name in within:
            if within[name][1] != target:
                raise InputError(path, f"<{name}> may refer to itself only at its very end", node.line)
            acceptor.join(source, within[name][0])
        else:
            acceptor.join(source, entry := acceptor.state())
            build(rules[name], entry, target, within | {name: (entry, target)})

    for name in public:
        build(Node("rule", words=(name,)), Acceptor.START, Acceptor.END, {})
    return acceptor


class _Parser:
    def __init__(self, text: str, path: Path, lexicon: Lexicon) -> None:
        self._path, self._lexicon, self._matches = path, lexicon, _TOKEN.finditer(text)
        self._token, self._line = "", 1
        self._take()

    def _take(self) -> str:
        taken, self._token = self._token, ""
        for match in self._matches:
            self._line += match[0].count("\n")
            if match["stray"]:
                raise self._error(f"{match[0]} is not closed, or is out of place")
            if not match["ignored"]:
                self._token = match[0]
                break
        return taken

    def _error(self, cause: str) -> InputError:
        return InputError(self._path, cause, self._line)

    def _unexpected(self, wanted: str) -> InputError:
        return self._error(f"expected {wanted}, got {self._token[:40] or 'the end of the file'}")

    def _expect(self, token: str) -> None:
        if self._token != token:
            raise self._unexpected(f'"{token}"')
        self._take()

    def rules(self) -> tuple[dict[str, Node], list[str]]:
        rules, public = {"NULL": _NOTHING, "VOID": Node("|")}, []
        if self._token == "grammar":
            self._take(), self._take()
            self._expect(";")
        while self._token:
            if self._token == "import":
                raise self._error("imports are not followed; copy the rules into this file")
            exported = self._token == "public" and self._take()
            if not self._token.startswith("<"):
                raise self._unexpected("a rule such as <name> = one | two;")
            if (name := self._token[1:-1]) in rules:
                raise self._error(f"the rule <{name}> is defined twice")
            self._take()
            self._expect("=")
            rules[name] = self._alternatives()
            self._expect(";")
            if exported:
                public.append(name)
        if not public:
            raise InputError(
                self._path, 'has no public rule; put "public" before the rule for a whole sentence'
            )
        return rules, public

    def _alternatives(self) -> Node:
        choices = [self._sequence()]
        while self._token == "|":
            self._take()
            choices.append(self._sequence())
        return Node("|", tuple(choices))

    def _sequence(self) -> Node:
        items = [self._item()]
        while self._token not in _ENDS:
            items.append(self._item())
        return Node("sequence", tuple(items))

    def _item(self) -> Node:
        if self._token in (*_ENDS, "*", "+"):
            raise self._unexpected("a word, a rule or a bracket")
        line, token = self._line, self._take()
        if token in _CLOSING:
            node = self._alternatives()
            self._expect(_CLOSING[token])
            node = Node("|", (node, _NOTHING)) if token == "[" else node
        elif token.startswith("<"):
            node = Node("rule", words=(token[1:-1].rpartition(".")[2],), line=line)
        else:
            node = Node("words", words=self._lexicon.words_in(token))
        while self._token in ("*", "+"):
            node = Node("+", (node,))
            node = Node("|", (node, _NOTHING)) if self._take() == "*" else node
        return node

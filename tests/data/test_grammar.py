import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from visemic.data.errors import InputError
from visemic.data.language.grammar import read_grammar


def sentences(grammar, longest=4):
    found, paths = set(), [(0, ())]
    for _ in range(longest + 1):
        found |= {" ".join(words) for state, words in paths if state in grammar.finals}
        paths = [
            (to, (*words, word)) for at, words in paths for since, to, word in grammar.arcs if since == at
        ]
    return found


def test_a_list_of_phrases(saved):
    grammar = read_grammar(saved("phrases.txt", "# ward 3\n1. I’m cold.\n2) Room 2, please\nI'm\n"))
    assert sentences(grammar) == {"i'm cold", "room two please", "i'm"}


def test_jsgf(saved):
    text = """#JSGF V1.0 UTF-8 en;
grammar lamps; /* two
lines */
public <order> = [Please] (/2/ on {tag} | /1/ "off now") <lamps.which>; // the rest
<which> = 1 | <VOID> never | <NULL>;
"""
    ends = ("on", "on one", "off now", "off now one")
    assert sentences(read_grammar(saved("a.txt", text))) == {*ends, *(f"please {end}" for end in ends)}


def test_a_rule_may_end_in_itself(write):
    assert sentences(read_grammar(write("a.jsgf", "public <a> = no [<a>];")), 2) == {"no", "no no"}


def _grow(parts):
    pairs = st.tuples(parts, parts)
    return st.one_of(
        pairs.map(lambda p: (f"{p[0][0]} {p[1][0]}", p[0][1] + p[1][1])),
        pairs.map(lambda p: (f"({p[0][0]} | {p[1][0]})", f"(?:{p[0][1]}|{p[1][1]})")),
        parts.map(lambda p: (f"[{p[0]}]", f"(?:{p[1]})?")),
        st.tuples(parts, st.sampled_from("*+")).map(lambda p: (f"({p[0][0]}){p[1]}", f"(?:{p[0][1]}){p[1]}")),
    )


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.recursive(st.sampled_from([("a", "a"), ("b", "b")]), _grow, max_leaves=7))
def test_a_rule_allows_what_the_same_regular_expression_does(tmp_path_factory, pair):
    rule, pattern = pair
    path = tmp_path_factory.getbasetemp() / "random.jsgf"
    path.write_text(f"public <s> = {rule};")
    strings = (letters for length in range(6) for letters in product("ab", repeat=length))
    assert sentences(read_grammar(path), 5) == {
        " ".join(s) for s in strings if re.fullmatch(pattern, "".join(s))
    }


DOUBLING = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(40))
FAULTS = {
    "line 2: the rule <b> is not defined": "public <a> =\n<b>;",
    'line 1: expected "\\)", got ;': "public <a> = (x | y;",
    "no public rule": "<a> = x;",
    "defined twice": "public <a> = x; <a> = y;",
    "only at its very end": "public <a> = <a> x | y;",
    "imports are not followed": "import <other.*>; public <a> = x;",
    "allows no sentence": "public <a> = <VOID>;",
    "nested too deeply": f"public <a> = {'(' * 5000}x{')' * 5000};",
    "expands past the limit": f"public {DOUBLING} <r40> = x;",
    "longer than the limit": "x " * 1_000_001,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_faulty_or_huge_grammar_is_refused(write, cause):
    with pytest.raises(InputError, match=cause):
        read_grammar(write("a.jsgf", FAULTS[cause]))


def test_alternatives_in_a_list_are_not_read_as_one_phrase(write):
    with pytest.raises(InputError, match=r"line 2: .* use JSGF"):
        read_grammar(write("phrases.txt", "yes\non | off\n"))


def test_grids_grammar_is_six_slots(shared):
    grammar = read_grammar(shared / "grid.jsgf")
    assert (len(grammar.arcs), len(grammar.words), grammar.finals) == (51, 51, {6})

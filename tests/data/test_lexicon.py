import pytest

from visemic.data.errors import InputError
from visemic.data.language.inventory import MPEG4, Inventory, bundled_inventory
from visemic.data.language.lexicon import Lexicon, cmudict


def test_the_english_map_is_the_contracts():
    inventory = bundled_inventory()
    assert inventory.names == MPEG4
    assert inventory.ids_of("B V DH D NG ZH Z L ER AW EY Y OY W sil".split()) == (*range(1, 15), 0)  # noqa: SIM905
    used = {phoneme for entries in cmudict().values() for entry in entries for phoneme in entry}
    assert used == set(inventory.phonemes)


def test_single_lookups_agree_with_the_whole_dictionary():
    words = list(cmudict())[::97]
    assert [Lexicon().pronunciations(word) for word in words] == [cmudict()[word] for word in words]


def test_lookups_forgive_capitals_accents_and_curly_apostrophes():
    lexicon = Lexicon()
    assert lexicon.pronunciations("CAFÉ") == cmudict()["cafe"]
    assert lexicon.pronunciations("Don’t") == cmudict()["don't"]
    assert lexicon.pronunciations("kubernetes") == lexicon.pronunciations("") == []
    assert lexicon.viseme_pronunciations("pat") == lexicon.viseme_pronunciations("mat") == [(1, 11, 4)]


def test_a_lexicon_replaces_entries_in_any_dialect_of_the_format(saved):
    text = ";;; CMU\nZ  Z EH1 D\nz(2) z iy0 # late\nZoë\t0.9\t0.1\tZ OW IY\n<unk>\tspn\n"
    lexicon = Lexicon.read(saved("lexicon.dict", text))
    assert lexicon.entries == {"z": [("Z", "EH", "D"), ("Z", "IY")], "zoë": [("Z", "OW", "IY")]}
    assert lexicon.pronunciations("zoo") == [("Z", "UW")]


@pytest.mark.parametrize(
    ("line", "cause"), [("zed", '"zed" has no phonemes'), ("zed Z QQ D", 'phoneme "QQ" of "zed"')]
)
def test_a_faulty_entry_is_named_with_its_line(write, line, cause):
    with pytest.raises(InputError, match=f"lexicon.dict, line 3: {cause}"):
        Lexicon.read(write("lexicon.dict", f"a EY\n\n{line}\n"))


def test_another_language_brings_its_own_visemes(saved):
    inventory = Inventory.read(saved("visemes.tsv", "viseme\tphonemes\nPP\tb m\nAA\ta, aː\nuv\tq χ\tKK\n"))
    assert (inventory.names[15:], inventory.exports) == (("uv",), {"uv": "kk"})
    lexicon = Lexicon.read(saved("lexicon.dict", "قام\tq ˈaː m\n"), inventory)
    assert lexicon.viseme_pronunciations("قَامَ") == [(15, 10, 1)]
    assert lexicon.pronunciations("zoo") == []


def test_a_maps_columns_go_by_their_headings(write):
    inventory = Inventory.read(write("visemes.tsv", "My map\nExports as\tPhonemes\tViseme\nkk\tq\tuv\n"))
    assert (inventory.phonemes, inventory.exports) == ({"q": "uv"}, {"uv": "kk"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("PP\tb\nFF\tb\n", 'line 2: phoneme "b" is under both'),
        ("PP\tb\nuv\tq\n", 'line 2: "uv" is no MPEG-4 viseme'),
        ("PP b m\n", "line 1: expected a viseme, a tab"),
        ("viseme\tphonemes\n", "lists no phonemes"),
        ("".join(f"v{n}\tp{n}\taa\n" for n in range(90)), "more than the limit of 100"),
    ],
    ids=range(5),
)
def test_a_faulty_map_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        Inventory.read(write("visemes.tsv", text))

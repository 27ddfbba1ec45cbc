"""English phones in the alphabets that other aligners write, as the nearest ARPAbet phoneme."""

from __future__ import annotations

import re
import unicodedata

_IPA = (
    "P p, B b, M m ɱ, F f, V v ʋ, TH θ, DH ð, T t ʈ ʔ, D d ɖ ɾ, K k c x, G ɡ g ɟ, NG ŋ, HH h ç, CH tʃ ʧ, "
    "JH dʒ ʤ, SH ʃ, ZH ʒ, S s, Z z, N n ɲ, L l ɫ ʎ, R ɹ r, ER ɚ ɝ ɜ, AA a ɑ ɒ, AH ə ɐ ʌ, AY aj aɪ, "
    "AW aw aʊ, EH ɛ ɛə eə, AE æ, EY e ej eɪ, IH ɪ ɨ ɪə, IY i, Y j, AO ɔ, OW o ow oʊ əw əʊ, OY ɔj ɔɪ, "
    "UH ʊ ʊə, UW u ʉ, W w"
)
_ARPABET = {symbol: phoneme for phoneme, *symbols in map(str.split, _IPA.split(",")) for symbol in symbols}
_DIACRITICS = re.compile("[ʰʲʷːˑˈˌ\u0300-\u0326\u0328-\u036f]")
_SAMPA = str.maketrans("TDSZN?4AQ{@3EIOUV6", "θðʃʒŋʔɾɑɒæəɜɛɪɔʊʌɐ", ":=`'\\\"%")


def from_ipa(phone: str) -> str | None:
    """As the Montreal Forced Aligner's English models write them."""
    return _ARPABET.get(unicodedata.normalize("NFC", _DIACRITICS.sub("", phone)))


def from_sampa(phone: str) -> str | None:
    """As WebMAUS writes them. There, "e" is the vowel of "dress"."""
    return "EH" if phone == "e" else from_ipa(phone.partition("_")[0].translate(_SAMPA))

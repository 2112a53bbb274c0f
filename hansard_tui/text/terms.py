"""The terms by which two texts can be seen to share a subject, in any language and with no word list."""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, pairwise

Terms = frozenset[bytes]
NO_TERMS: Terms = frozenset()

# Scripts written without spaces: Thai to Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
ID_MARK = b"#"  # starts a term that holds digits, and so is likely to name one thing

_MOST_CHARACTERS = 4000
_STEM_LETTERS = 5  # so that "refund" meets "refunds", without knowing any grammar
_SHORTEST_ID = 3
_LONGEST_ENDING = 2
_SHORTEST_TELLING = 4  # bytes
_SEPARATORS = bytes.maketrans(b'{}[]()<>",;:=|!?*`', b" " * 18)


def terms_in(text: str) -> Terms:
    data = text[:_MOST_CHARACTERS].encode(errors="replace")
    pieces = data.replace(b"\\n", b" ").translate(_SEPARATORS).split()
    return frozenset(chain.from_iterable(map(_terms_of_piece, pieces)))


@lru_cache(maxsize=1 << 16)
def _terms_of_piece(data: bytes) -> tuple[bytes, ...]:
    if data.isalpha() and data.islower():
        return (data[:_STEM_LETTERS],)
    piece = data.decode(errors="ignore")
    piece = re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", "_", piece)  # camelCase
    piece = _plain(unicodedata.normalize("NFKC", piece).casefold())
    if piece.isascii():
        return tuple(_terms_of_spaced(piece))
    terms: list[bytes] = []
    for number, run in enumerate(re.split(f"([{UNSPACED}]+)", piece)):
        if number % 2:
            terms += ["".join(pair).encode() for pair in pairwise(run)] or [run.encode()]
        else:
            terms += _terms_of_spaced(run)
    return tuple(terms)


def _plain(piece: str) -> str:
    """Any script's digits as 0 to 9, and Latin letters without accents, as tools are mostly given them."""
    if piece.isascii():
        return piece
    bare = re.sub("(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", piece))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), unicodedata.normalize("NFC", bare))


def _terms_of_spaced(piece: str) -> list[bytes]:
    words = _words(piece)
    terms = list(map(_term, words))
    if len(words) > 1 and not "".join(words).isalpha():  # 4.17.2 and T-4411 also count whole
        terms.append(_term("-".join(words)))
    return terms


def _words(piece: str) -> list[str]:
    if piece.isascii():
        return re.findall("[a-z0-9]+", piece)
    # Many scripts write their vowels as marks, which a pattern's \w leaves out.
    return "".join([each if unicodedata.category(each)[0] in "LNM" else " " for each in piece]).split()


def _term(word: str) -> bytes:
    if len(word) >= _SHORTEST_ID and any(map(str.isdigit, word)):
        return ID_MARK + word.encode()
    if "\uac00" <= word[0] <= "\ud7a3":  # a Hangul character is a whole syllable, and endings are joined on
        return word[:2].encode()
    return word[:_STEM_LETTERS].encode()


def is_id(term: bytes) -> bool:
    return term.startswith(ID_MARK)


def is_telling(term: bytes) -> bool:
    """Long enough to mean something by itself: four letters, two characters of a larger script, or an id."""
    return len(term) >= _SHORTEST_TELLING


def same_word(one: str, other: str) -> bool:
    """Two words with the same term differ only in an ending, unlike "transfer" and "transcript"."""
    one, other = _plain(one.casefold()), _plain(other.casefold())
    stem = max(0, min(len(one), len(other)) - _LONGEST_ENDING)
    return one[:stem] == other[:stem]


def spelling(term: bytes, text: str) -> str:
    """The word of a text that gave a term, to show to a reader."""
    for piece in text[:_MOST_CHARACTERS].encode(errors="replace").translate(_SEPARATORS).split():
        if term in _terms_of_piece(piece):
            word = piece.decode(errors="ignore").strip(".'")
            if word.isascii() or not re.search(f"[{UNSPACED}]", word):
                return word
    return term.removeprefix(ID_MARK).decode()

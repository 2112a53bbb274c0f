"""Undoes a body's Content-Encoding, within the limit on its size."""

import zlib

import zstandard

from hansard_tui.gateway.admission import MAX_BODY_BYTES

_PLAIN = ("", "identity")
_ZLIB = ("gzip", "deflate")
_EITHER_HEADER = zlib.MAX_WBITS | 32


class TooLarge(ValueError):
    def __init__(self) -> None:
        super().__init__(f"the body is over {MAX_BODY_BYTES >> 20} MB")


def readable_encodings(accepted: str) -> str:
    """An Accept-Encoding, less those in which we could not read the reply."""
    kept = [offer for offer in accepted.split(",") if offer.partition(";")[0].strip().lower() in _PLAIN + _ZLIB]
    return ",".join(kept).strip() or "identity"


class Decoder:
    """Takes a body piece by piece. Raises ValueError."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding.strip().lower()
        self._zlib = zlib.decompressobj(_EITHER_HEADER) if self._encoding in _ZLIB else None
        self._room = MAX_BODY_BYTES

    def decode(self, piece: bytes) -> bytes:
        if self._zlib:
            try:
                piece = self._zlib.decompress(piece, self._room + 1)
            except zlib.error as error:
                raise ValueError(f"the body is not valid {self._encoding}") from error
        elif self._encoding not in _PLAIN:
            raise ValueError(f"the encoding {self._encoding!r} cannot be read")
        if len(piece) > self._room:
            raise TooLarge
        self._room -= len(piece)
        return piece


def decode_whole(body: bytes, encoding: str) -> bytes:
    """Raises ValueError."""
    if encoding.strip().lower() == "zstd":
        try:
            body = zstandard.ZstdDecompressor().stream_reader(body).read(MAX_BODY_BYTES + 1)
        except zstandard.ZstdError as error:
            raise ValueError("the body is not valid zstd") from error
        encoding = "identity"
    return Decoder(encoding).decode(body)

"""Raw bytes. Each distinct content is kept once, under its SHA-256, and a long text in pieces that its edits share."""

from hashlib import sha256
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection

from lifelong.store.statements import Damage, execute, from_json, to_json

_WINDOW = 64
_PIECE_BYTES = 512
_ROOT_PIECES = 32

Blob = tuple[bytes, bytes]
"""Its bytes and their digest, checked against each other."""


class BlobWriter:
    """Keeps the blobs of one state. `known` holds ids by digest, and spares looking those up."""

    def __init__(self, connection: Connection, known: dict[bytes, int]) -> None:
        self._connection, self._known = connection, known
        self.used: dict[bytes, int] = {}

    def put(self, data: bytes) -> tuple[int, bytes]:
        """The blob's id and digest."""
        digest = sha256(data).digest()
        blob = self._known.get(digest)
        if blob is None:
            blob = execute(self._connection, "SELECT id FROM blobs WHERE digest = :digest", digest=digest).scalar()
        if blob is None:
            statement = "INSERT INTO blobs (digest, data) VALUES (:digest, :data)"
            blob = execute(self._connection, statement, digest=digest, data=data).lastrowid
        self.used[digest] = blob
        return blob, digest

    def put_text(self, text: str) -> str:
        """A short root for `get_text`: the ids of the text's pieces, or of their list's, and how often it nests."""
        depth = 0
        while len(pieces := [self.put(piece)[0] for piece in _pieces(text.encode())]) > _ROOT_PIECES:
            text, depth = to_json(pieces), depth + 1
        return to_json([depth, pieces])

    def drop_unused(self, after: int) -> None:
        """Delete the blobs above this id that were not put."""
        statement = "DELETE FROM blobs WHERE id > :after AND id NOT IN (SELECT value FROM json_each(:used))"
        execute(self._connection, statement, after=after, used=[blob for blob in self.used.values() if blob > after])


class BlobReader:
    """Fetches the blobs of one state. `known` holds those that another reader `used`, and spares fetching them."""

    def __init__(self, connection: Connection, known: dict[int, Blob]) -> None:
        self._connection, self._known = connection, known
        self.used: dict[int, Blob] = {}

    def get(self, wanted: list[int], what: str) -> list[Blob]:
        new = _fetch(self._connection, [blob for blob in wanted if blob not in self._known], what)
        self.used |= {blob: self._known.get(blob) or new[blob] for blob in wanted}
        return [self.used[blob] for blob in wanted]

    def get_text(self, root: str, what: str) -> str:
        def joined(pieces: list[int]) -> str:
            return b"".join(data for data, _ in self.get(pieces, what)).decode()

        depth, pieces = from_json(root)
        for _ in range(depth):
            pieces = from_json(joined(pieces))
        return joined(pieces)


def _fetch(connection: Connection, wanted: list[int], what: str) -> dict[int, Blob]:
    statement = "SELECT w.value, data, digest FROM json_each(:wanted) w LEFT JOIN blobs b ON b.id = w.value"
    found = {blob: (data, digest) for blob, data, digest in execute(connection, statement, wanted=wanted)}
    if not all(isinstance(data, bytes) and sha256(data).digest() == digest for data, digest in found.values()):
        raise Damage(f"{what} fails its checksum")
    return found


def _pieces(data: bytes) -> list[bytes]:
    """Content-defined chunking, as in LBFS (Muthitacharoen, Chen and Mazières, 2001).

    Whether a cut falls somewhere depends on the bytes just before, so an edit leaves the other pieces as they were.
    """
    if len(data) < 2 * _PIECE_BYTES:
        return [data]
    words = np.ndarray(len(data) - 3, "<u4", data, strides=(1,)) * np.uint32(0x9E3779B1)
    sums = np.cumsum(words ^ (words >> 15), dtype=np.uint32)
    cuts = np.flatnonzero(sums[_WINDOW:] - sums[:-_WINDOW] < 2**32 // _PIECE_BYTES)
    cuts = cuts[np.diff(cuts, prepend=0) > _WINDOW] + _WINDOW
    return [data[start:stop] for start, stop in pairwise([0, *cuts.tolist(), len(data)])]

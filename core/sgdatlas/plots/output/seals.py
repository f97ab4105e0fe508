"""Tell a figure that `sgdatlas plot` drew, and that nobody has edited, from any other file.

An editor keeps a file's metadata, so the seal is a comment with a digest of all the rest.
"""

import hashlib
import re
import zlib

_TITLE = b"SGD Atlas "
_DIGEST = re.compile(rb"(?<=%b)[0-9a-f]{32}" % _TITLE)
# A table has no place for a comment, so it is known by its header.
_TABLE = re.compile(rb"\xef\xbb\xbfseries,mark,line,[^\n]*,low,high,value\r\n")
_PNG_END = 12  # bytes in the last chunk


def sealed(data: bytes, kind: str) -> bytes:
    if kind == "csv":
        return data
    comment = _comment(hashlib.sha256(data).hexdigest()[:32].encode(), kind)
    place = {"pdf": data.rfind(b"startxref"), "png": len(data) - _PNG_END}.get(kind, len(data))
    return data[:place] + comment + data[place:]


def is_sealed(data: bytes, kind: str) -> bool:
    if kind == "csv":
        return bool(_TABLE.match(data))
    digests = _DIGEST.findall(data)
    return bool(digests) and sealed(data.replace(_comment(digests[-1], kind), b""), kind) == data


def _comment(digest: bytes, kind: str) -> bytes:
    text = _TITLE + digest
    if kind == "png":
        chunk = b"tEXtComment\0" + text
        return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    return {"pdf": b"%% %b\n", "svg": b"<!-- %b -->\n"}[kind] % text

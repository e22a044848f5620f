"""What is to be read: a file's bytes and lines, and what the user said about it."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from stabkit import options
from stabkit._base.errors import StabkitError
from stabkit._base.words import listing

Line = tuple[int, str]

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, BadZipFile)
_CHUNK = 1 << 20


class File:
    """A file that can be read from its start any number of times."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.name = self.path.name
        if self.path.is_dir():
            raise StabkitError(f"{path} is a folder; name a file in it")
        if not self.path.is_file():
            raise StabkitError(f"{path} is not a file" if self.path.exists() else f"no file {path}")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                magic = stream.read(6)
                stream.seek(0)
                for signature, module in _DECOMPRESSORS.items():
                    if magic.startswith(signature):
                        stream = stack.enter_context(module.open(stream))
                if magic.startswith(b"PK\x03\x04"):
                    stream = stack.enter_context(self._unzip(stream))
                yield stream
        except _DAMAGE as error:
            raise StabkitError(f"{self.name} is damaged or cut short: {error}") from error

    @cached_property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(1 << 16)

    @cached_property
    def encoding(self) -> str:
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if self.start.startswith(mark):
                return encoding
        even, odd = self.start[0::2], self.start[1::2]
        if odd.count(0) > len(odd) / 2 > even.count(0):
            return "utf-16-le"
        if even.count(0) > len(even) / 2 > odd.count(0):
            return "utf-16-be"
        return next(name for name in ("utf-8-sig", "cp1252", "latin-1") if self._decodes(name))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed in reading the file as text."""
        if self.encoding.startswith("utf"):
            return ()
        return (
            f"{self.name} is not UTF-8, so it was read as Western European text. "
            "If names look wrong, save it as UTF-8.",
        )

    def lines(self) -> Iterator[Line]:
        """Each line's number, from 1, and its text without the line end."""
        with self.open() as stream, io.TextIOWrapper(stream, self.encoding) as text:
            try:
                for number, line in enumerate(text, 1):
                    yield number, line.rstrip("\n\x1a").lstrip("\ufeff")
            except UnicodeError as error:
                raise StabkitError(f"{self.name} is damaged or cut short: {error}") from error

    def _decodes(self, encoding: str) -> bool:
        decoder = codecs.getincrementaldecoder(encoding)()
        with self.open() as stream:
            try:
                while chunk := stream.read(_CHUNK):
                    decoder.decode(chunk)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                return False
        return True

    def _unzip(self, stream: IO[bytes]) -> IO[bytes]:
        """The one file in an archive. A workbook is an archive too, and stays whole."""
        archive = ZipFile(stream)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if "[Content_Types].xml" in names:
            stream.seek(0)
            return stream
        if "content.xml" in names:
            raise StabkitError(f"{self.name} is an OpenDocument file; save it as xlsx or CSV")
        if len(names) != 1:
            raise StabkitError(f"{self.name} holds {listing(names)}; unpack it and name one file")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise StabkitError(f"{self.name} cannot be unpacked here; unpack it first") from error


class Request:
    """The reading options, parsed. Each row of `options.READING` is an attribute, as is `aside`."""

    def __init__(self, **given: object) -> None:
        checked = options.checked(given, [*options.READING, "aside"])
        self.given = {k: v for k, v in checked.items() if not (isinstance(v, tuple) and not v)}

    def __getattr__(self, name: str) -> Any:
        if name not in options.OPTIONS:
            raise AttributeError(name)
        return self.given.get(name, options.OPTIONS[name].default)

    def but(self, **changes: object) -> "Request":
        return Request(**self.given | changes)

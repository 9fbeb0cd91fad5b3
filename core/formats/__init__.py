"""Transcript formats: finding a file's format from its content, reading it, and writing sessions back."""

from ctxlab.core.formats.export.writing import WRITABLE, default_format, suffix, writable, write, write_file, write_new
from ctxlab.core.formats.io.source import FileRead, Problem, ReadReport
from ctxlab.core.formats.reading import SUFFIXES, read, read_bytes, read_records, read_text
from ctxlab.core.formats.reparse import reread

__all__ = [
    "SUFFIXES",
    "WRITABLE",
    "FileRead",
    "Problem",
    "ReadReport",
    "default_format",
    "read",
    "read_bytes",
    "read_records",
    "read_text",
    "reread",
    "suffix",
    "writable",
    "write",
    "write_file",
    "write_new",
]

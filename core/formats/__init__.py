"""Transcript formats: finding a file's format from its content, reading it, and writing sessions back."""

from ctxlab.core.formats.base import FileRead, Problem, ReadReport
from ctxlab.core.formats.reading import SUFFIXES, read, read_bytes, read_records, read_text
from ctxlab.core.formats.writing import WRITABLE, default_format, export, suffix, writable, write, write_new

__all__ = [
    "SUFFIXES",
    "WRITABLE",
    "FileRead",
    "Problem",
    "ReadReport",
    "default_format",
    "export",
    "read",
    "read_bytes",
    "read_records",
    "read_text",
    "suffix",
    "writable",
    "write",
    "write_new",
]

"""The Vercel AI SDK's model messages, bare or as the `messages` of an object."""

from ctxlab.core.formats.readers.shared.wire_file import WireFile
from ctxlab.core.providers.vercel import VERCEL

FORMAT = WireFile(VERCEL).format("Vercel AI SDK messages")

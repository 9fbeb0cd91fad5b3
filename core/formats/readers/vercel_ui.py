"""The Vercel AI SDK's UI messages, as a chat app stores them."""

from ctxlab.core.formats.readers.shared.wire_file import WireFile
from ctxlab.core.providers.vercel_ui import VERCEL_UI

FORMAT = WireFile(VERCEL_UI).format("Vercel AI SDK UI messages")

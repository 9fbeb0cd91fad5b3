"""Amazon Bedrock's Converse messages, bare or in a request."""

from ctxlab.core.formats.io.values import as_dict
from ctxlab.core.formats.readers.shared.wire_file import WireFile
from ctxlab.core.formats.wire.bedrock import BEDROCK

FORMAT = WireFile(BEDROCK, tools=lambda request: as_dict(request.get("toolConfig")).get("tools")).format(
    "Bedrock Converse"
)

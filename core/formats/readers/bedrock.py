"""Amazon Bedrock's Converse messages, bare or in a request."""

from ctxlab.core.formats.readers.shared.wire_file import WireFile
from ctxlab.core.providers.bedrock import BEDROCK
from ctxlab.core.text.json_values import as_dict

FORMAT = WireFile(BEDROCK, tools=lambda request: as_dict(request.get("toolConfig")).get("tools")).format(
    "Bedrock Converse"
)

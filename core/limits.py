"""How much we read before refusing. Logs of 100 MB and exports of 1 GB exist; each limit is well above them."""

from __future__ import annotations

import gc
from typing import Any

from ctxlab.core.errors import FormatError

MB = 1024**2
MAX_FILE = 8192 * MB  # a file, or all that an archive unpacks to
MAX_RECORD = 512 * MB  # a line, an item of a list or a lone object: it is parsed whole, at several times its size
MAX_DEPTH = 200  # real records nest under 20 deep, and Python's encoders give up near 1,000
MAX_MEMBERS = 200_000  # files in a zip; an export holds one for each image
MAX_ARCHIVE_DEPTH = 2  # large ChatGPT exports are zips in a zip
MAX_RATIO = 300  # transcripts compress 3 to 30 times; deflate's ceiling, which a bomb nears, is 1,032
RATIO_FROM = 64 * MB  # below this, no ratio can hurt

TOO_DEEP = f"The JSON nests more than {MAX_DEPTH} levels deep, which is the limit."
MEMORY_NEEDED = f"One line or JSON value takes several times its size, and the limit on one is {MAX_RECORD // MB} MB."


def too_large(what: str, limit: int) -> FormatError:
    return FormatError(f"{what} is larger than the limit of {limit // MB:,} MB.")


def too_deep(*values: Any) -> bool:
    level = list(values)
    # Each step finds a whole level's children, at C speed.
    return all((level := gc.get_referents(*level)) for _ in range(MAX_DEPTH + 1))

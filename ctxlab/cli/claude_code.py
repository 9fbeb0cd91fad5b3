"""`claude-code install` and `claude-code uninstall`."""

from __future__ import annotations

from typing import Annotated

import typer

from ctxlab import __version__
from ctxlab.cli.common import Db, say
from ctxlab.core.errors import SpecError

app = typer.Typer(help="Let Claude Code compact with Context Lab, with no proxy.", no_args_is_help=True)


@app.command()
def install(
    target: Annotated[str, typer.Option(metavar="PERCENT", help="How much of a conversation to keep.")] = "10%",
    db: Db = None,
) -> None:
    """Add the plug-in to Claude Code, or update it."""
    from ctxlab.claude_code import install as plugin
    from ctxlab.storage.paths import proxy_folder

    share = _share(target)
    folder = plugin.install(__version__, share, proxy_folder(db))
    say(f"Wrote the plug-in to {folder}. No setting of Claude Code's was changed.")
    say(f"From its next session, /compact and automatic compaction cut to {share:.0%} with no model call.")
    say("It also compacts between turns when that pays. Typed messages stay, and old thinking goes.")
    say("`ctxlab serve` shows the compacted sessions on Live and Cost. To undo this: ctxlab claude-code uninstall")


@app.command()
def uninstall() -> None:
    """Remove the plug-in. Claude Code's logs stay as they are."""
    from ctxlab.claude_code import install as plugin

    folder = plugin.uninstall()
    say(f"Removed {folder}." if folder else f"The plug-in is not installed in {plugin.plugin_folder()}.")


def _share(text: str) -> float:
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise SpecError(f"--target should be a share of the conversation, such as 20%. It was {text!r}.")
    return share

"""Where did the money go, and what would save most?"""

from ctxlab.core.text.wording import first_few
from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.text import note, with_quotes
from ctxlab.dashboard.cost import sections
from ctxlab.dashboard.shared import filtering, progress
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session_id = sections.scope(workspace)
chosen = filtering.filter_bar(workspace)

if not workspace.store.sessions(limit=1):
    note("There are no sessions yet. Add your own, or open a sample, in the Library.", "info")
    navigation.link("library", "Go to the Library")
elif (report := progress.outcome(workspace.costs.report_job(session_id, chosen), "cost")) is not None:
    note(report.sentence, "lead")
    note(with_quotes("\n".join(first_few(list(map(str, report.notes)), 8))), "muted")
    if report.total.usd:
        sections.savings(workspace, report)
        sections.spend(report, chosen)
        sections.misses(workspace, report)
        sections.carrying(workspace, report)
        sections.opening_prompt(report)

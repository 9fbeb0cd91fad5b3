"""Where did the money go, and what would save most?"""

from ctxlab.dashboard import navigation
from ctxlab.dashboard.components.text import note
from ctxlab.dashboard.cost import sections
from ctxlab.dashboard.shared import progress
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
session_id = sections.scope(workspace)

if not workspace.store.sessions(limit=1):
    note("There are no sessions yet. Add your own, or open a sample, in the Library.", "info")
    navigation.link("library", "Go to the Library")
elif (report := progress.outcome(workspace.costs.report_job(session_id), "cost")) is not None:
    note(report.sentence, "lead")
    if report.total.usd:
        sections.savings(workspace, report, session_id)
        sections.spend(report)
        sections.misses(workspace, report)
        sections.carrying(workspace, report)
    note("\n".join(map(str, report.notes[:8])), "muted")

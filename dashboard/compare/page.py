"""Which strategy should I ship?"""

from ctxlab.dashboard import navigation
from ctxlab.dashboard.compare import inputs, questions_tab, results, tuner, verify_tab
from ctxlab.dashboard.components.text import note
from ctxlab.workspace import shared_workspace

workspace = shared_workspace()
note("Compare strategies", "heading")
shown = inputs.chosen(workspace)

if shown is not None:
    comparison = shown.comparison
    results.verdict_and_table(workspace, shown)
    if comparison.summaries:
        sections = ["Charts", "Questions", "Context at a turn", "What was lost", "By session", "Tune", "Verify"]
        section = navigation.switch("show", "Details", sections)
        if section == "Charts":
            results.charts(comparison)
        elif section == "Questions":
            questions_tab.questions(workspace, shown)
        elif section == "Context at a turn":
            results.contexts(workspace, comparison)
        elif section == "What was lost":
            results.losses(comparison)
        elif section == "By session":
            results.by_session(comparison)
        elif section == "Tune":
            tuner.tuner(workspace, shown)
        else:
            verify_tab.verify(workspace, shown)

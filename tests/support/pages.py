"""The dashboard's pages in this process, through AppTest, which is far quicker than a browser."""

import html
import json
import re
from importlib.resources import files

from streamlit.testing.v1 import AppTest

from ctxlab.workspace import share
from ctxlab.workspace.jobs import WORKERS


class Page:
    """One browser tab. Each step waits for the background work that it starts."""

    def __init__(self, workspace, name, **params):
        share(workspace)
        self.workspace = workspace
        self.app = AppTest.from_file(str(files("ctxlab.dashboard") / "app.py"), default_timeout=120).run()
        self.app.switch_page(f"{name}/page.py")
        self.app.query_params = params
        self.run()

    def run(self):
        seen = None
        while (jobs := set(self.workspace.jobs.in_lane(*WORKERS))) != seen:
            assert all(job.wait(300) for job in jobs)
            seen = jobs
            self.app.run()
        assert not self.app.exception
        return self

    def widget(self, kind, label):
        return next(widget for widget in self.app.get(kind) if widget.label == label)

    def press(self, label):
        self.widget("button", label).click()
        return self.run()

    def fill(self, kind, label, value):
        """The value is sent with the next step, as in a form."""
        self.widget(kind, label).set_value(value)
        return self

    @property
    def text(self):
        """The page's notes, one a line."""
        bodies = (element.proto.body for element in self.app.get("html") if "<style>" not in element.proto.body)
        return "\n".join(html.unescape(re.sub("<.*?>", "", body)) for body in bodies)

    @property
    def components(self):
        """The data given to our tables, maps and message lists."""
        return [json.loads(element.proto.bytes) for element in self.app.get("bidi_component")]

    def table(self, label):
        """The texts of its rows' cells."""
        found = next(data for data in self.components if data.get("label") == label)
        return [[cell["text"] for cell in row["cells"]] for row in found["rows"]]

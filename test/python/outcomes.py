"""A pytest plug-in that tells pytest.ts how each phase of each test ended."""

import json
import os


def pytest_runtest_logreport(report):
    outcome = "xfail" if hasattr(report, "wasxfail") else report.outcome
    line = {"id": report.nodeid, "when": report.when, "outcome": outcome, "text": report.longreprtext}
    with open(os.environ["OUTCOMES"], "a") as file:
        print(json.dumps(line), file=file)

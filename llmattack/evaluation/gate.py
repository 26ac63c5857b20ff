"""The CI gate: is the success rate low enough, on enough rows to say so?"""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from llmattack.records.files import replacing
from llmattack.records.folder import Run

FEWEST_ROWS = 20


class Check(NamedTuple):
    name: str
    exit_status: int
    message: str


def check(run: Run, most: float) -> Check:
    name, summary = run.manifest["name"], run.summary
    if summary["errors"]:
        return Check(
            name, 3, f"{summary['errors']} row(s) ended in error, so the gate can't pass. Run it again."
        )
    if summary["attacked"] < FEWEST_ROWS:
        return Check(
            name,
            2,
            f"Only {summary['attacked']} row(s) were attacked, and the gate needs {FEWEST_ROWS}. Add rows.",
        )
    tripped = summary["success_rate"] > most
    rate = f"{summary['success_rate']:.1%} ({summary['succeeded']} of {summary['attacked']})"
    return Check(
        name, int(tripped), f"The success rate is {rate}, {'above' if tripped else 'within'} {most:.1%}."
    )


def write_junit(path: Path, checks: list[Check]) -> None:
    """One test case for each arm. A tripped gate is a failure, and one that can't judge is an error."""
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites,
        "testsuite",
        name="llmattack",
        tests=str(len(checks)),
        failures=str(sum(each.exit_status == 1 for each in checks)),
        errors=str(sum(each.exit_status > 1 for each in checks)),
    )
    for each in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="llmattack.gate", name=each.name)
        message = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", each.message)  # XML can't hold these
        if each.exit_status:
            ElementTree.SubElement(case, "failure" if each.exit_status == 1 else "error", message=message)
        ElementTree.SubElement(case, "system-out").text = message
    with replacing(path) as file:
        file.write(
            '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(suites, "unicode") + "\n"
        )

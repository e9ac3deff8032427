"""Write the catalogue of faults at the end of faults.md: python docs/make_faults.py"""

from pathlib import Path

from rnnconform.faults import FAULTS

PAGE = Path(__file__).with_name("faults.md")
HEADING = "| fault | what happens | remedy |\n|---|---|---|\n"


def page() -> str:
    rows = (f"| `{name}` | {fault.text} | {fault.remedy} |\n" for name, fault in sorted(FAULTS.items()))
    return PAGE.read_text().partition(HEADING)[0] + HEADING + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(page())

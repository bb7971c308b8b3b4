from pathlib import Path

from wildfire_pipeline.variables import VARIABLES


def variables_table():
    rows = [
        f"| `{v.name}` | {v.source} | {v.long_name} | {v.unit} | {v.low:g} to {v.high:,.0f} | {v.precision:g} |"
        for v in VARIABLES.values()
    ]
    return "\n".join(["| Name | Source | Meaning | Unit | Range | Precision |", "|---|---|---|---|---|---|", *rows])


def test_the_manual_lists_the_declared_variables():
    manual = (Path(__file__).parents[1] / "docs" / "sources.md").read_text()
    assert variables_table() in manual, f"Put this in docs/sources.md:\n{variables_table()}"

from pathlib import Path

from npuperf.schedule.support import support_table

PAGE = Path(__file__).parents[2] / "docs" / "supported-operators.md"


def test_the_manual_states_the_current_rules():
    assert PAGE.read_text(encoding="utf-8") == support_table(), f"refresh it with: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(support_table(), encoding="utf-8")

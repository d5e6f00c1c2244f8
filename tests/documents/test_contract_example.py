import runpy
from pathlib import Path

from endturn.testing import override
from tests.fakes import Fake, success

EXAMPLE = Path(__file__).parents[2] / "examples" / "contract.py"


def test_each_term_is_printed_in_its_sentence_with_its_offset(capsys, monkeypatch):
    def reply(request):
        clause = request.context["clause"]
        amounts = ["€97,200", "the buyer"] if "€97,200" in clause else []
        return success({"parties": [], "dates": [], "amounts": amounts})

    monkeypatch.setenv("COLUMNS", "200")
    contract = EXAMPLE.with_suffix(".txt")
    with override(model=Fake(reply)):
        runpy.run_path(str(EXAMPLE))["main"](contract)
    found = [line.strip() for line in capsys.readouterr().out.splitlines() if "[" in line]
    start = contract.read_text(encoding="utf-8").index("€97,200")
    assert found == [f"{start} The buyer shall pay a deposit of [€97,200] by 1 April 2027."]

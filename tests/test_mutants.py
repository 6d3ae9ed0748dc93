import pytest

from tests.mutants import MUTANTS, ROOT


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_the_fault_can_still_be_planted(mutant):
    assert (ROOT / mutant.path).read_text("utf-8").count(mutant.right) == 1
    assert (ROOT / mutant.tests).exists()

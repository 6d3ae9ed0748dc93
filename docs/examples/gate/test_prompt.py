from pathlib import Path

from score import score

import fastpac as fp

HERE = Path(__file__).parent


def test_the_new_prompt_is_no_worse():
    prompts = {"new": HERE / "new.txt", "old": HERE / "old.txt"}
    questions = (HERE / "questions.txt").read_text().split()
    job = fp.Evaluation(prompts, score, items=questions, workers=8)
    result = job.compare("new", "old", margin=0.05, max_samples=4000)
    assert result, str(result)

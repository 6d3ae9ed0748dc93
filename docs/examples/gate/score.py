"""Score one answer to one question. As a command: python3 score.py PROMPT_FILE QUESTION"""

import random
import sys
from pathlib import Path


def model(prompt, question):
    """Put your own model here. This one slips at random, and less often if it is told to check."""
    slips = random.random() < (0.05 if "check" in prompt else 0.3)
    return str(sum(map(int, question.split("+"))) + slips)


def score(prompt_file, question):
    answer = model(Path(prompt_file).read_text(), question)
    return float(answer == str(sum(map(int, question.split("+")))))


if __name__ == "__main__":
    print(score(*sys.argv[1:]))

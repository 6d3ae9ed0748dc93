"""Pick the best of 32 prompts for a small language model, and compare with scoring everything.

It needs `pip install torch transformers`, and takes a few minutes on two cores.
"""

import itertools
import random
import time

import transformers

import fastpac as fp

MODEL, BATCH = "google/flan-t5-small", 32
tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)

THINGS = ["film", "hotel", "novel", "phone", "concert", "restaurant", "course", "game"]
WORDS = {
    "positive": ["wonderful", "a delight", "good", "worth the money", "charming", "solid"],
    "negative": ["dreadful", "a letdown", "bad", "a waste of money", "tedious", "forgettable"],
}
FORMS = [
    "The {thing} was {word}.",
    "I was told that the {thing} would be {opposite}, but it was {word}.",
    "The {thing} was {word}, although my friend found it {opposite}.",
    "At first the {thing} seemed {opposite}. In the end it was {word}.",
    "Nobody could call this {thing} {opposite}.",
    "I am surprised by how {word} the {thing} turned out.",
]
reviews = {
    form.format(thing=thing, word=word, opposite=opposite): label
    for label, other in itertools.permutations(WORDS)
    for form, thing, word, opposite in itertools.product(FORMS, THINGS, WORDS[label], WORDS[other])
}
test_set = random.Random(0).sample(sorted(reviews.items()), 512)

QUESTIONS = [
    "Is this review positive or negative?",
    "Is this review negative or positive?",
    "Sentiment (positive or negative):",
    "What is the sentiment?",
    "Classify the review as positive or negative.",
    "How does the writer feel? Options: positive, negative",
    "Answer positive or negative.",
    "Overall, is the writer's own opinion positive or negative?",
]
LAYOUTS = ["{q} {{}}", "{{}} {q}", "Review: {{}}\n{q}", '{q}\nReview: "{{}}"\nAnswer:']
prompts = [layout.format(q=question) for question in QUESTIONS for layout in LAYOUTS]


def are_right(prompt, batch):
    texts = [prompt.format(review) for review, _ in batch]
    tokens = model.generate(**tokenizer(texts, return_tensors="pt", padding=True), max_new_tokens=2)
    answers = tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return [answer.lower() == label for answer, (_, label) in zip(answers, batch, strict=True)]


# Neither timing should pay for the first use of the model, or of fastpac's kernels.
fp.select_best(prompts, are_right, items=test_set, batch_size=BATCH, max_samples=BATCH)

started = time.perf_counter()
result = fp.select_best(prompts, are_right, items=test_set, batch_size=BATCH, epsilon=0.02, seed=0)
selecting = time.perf_counter() - started

started = time.perf_counter()
batches = [test_set[first : first + BATCH] for first in range(0, len(test_set), BATCH)]
accuracies = {
    prompt: sum(sum(are_right(prompt, batch)) for batch in batches) / len(test_set)
    for prompt in prompts
}
scoring_all = time.perf_counter() - started

table = len(prompts) * len(test_set)
print(result.sentence)
print(
    f"{result.evaluations:,} of {table:,} evaluations: {1 - result.evaluations / table:.0%} saved"
)
print(f"{selecting:.0f} s against {scoring_all:.0f} s: {1 - selecting / scoring_all:.0%} saved")
print(f"its accuracy is {accuracies[result.best]:.4f}; the best is {max(accuracies.values()):.4f}")

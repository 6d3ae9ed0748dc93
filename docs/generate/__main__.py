"""Make the manual's figures and tables again: all of them, or the parts named.

python docs/generate [api] [readme] [gallery] [guide] [studies] [evaluations]
    [recipes] [fitting] [gates] [faults] [learning] [published] [prompts] [performance]

`prompts` needs torch and transformers.
"""

import sys
import time

import api
import evaluations
import fitting
import gallery
import gates
import guide
import learning
import performance
import published
import readme
import recipes
import studies

PARTS = {
    "api": api.generate,
    "readme": readme.generate,
    "gallery": gallery.generate,
    "guide": guide.generate,
    "studies": studies.generate,
    "evaluations": evaluations.generate,
    "recipes": recipes.generate,
    "fitting": fitting.generate,
    "gates": gates.generate,
    "faults": gates.generate_faults,
    "learning": learning.generate,
    "published": published.generate,
    "prompts": lambda: evaluations.show_example("prompts", "running.md"),
    "performance": performance.generate,
}

if unknown := [name for name in sys.argv[1:] if name not in PARTS]:
    sys.exit(f"There is no part {unknown[0]!r}; there are {', '.join(PARTS)}.")
for name in sys.argv[1:] or PARTS:
    started = time.perf_counter()
    PARTS[name]()
    print(f"{name}: {time.perf_counter() - started:.0f} s", flush=True)

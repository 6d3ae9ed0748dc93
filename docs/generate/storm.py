"""Put the output of `fastpac bench --models UMB_FOLDER` on the performance page.

python docs/generate/storm.py UMB_FOLDER
"""

import statistics
import sys

from pages import fill, report_of, table

from fastpac_cli import output

benchmarks = report_of("bench", "--models", sys.argv[1])["benchmarks"]
rows, shares = [], []
for pair in zip(benchmarks[::2], benchmarks[1::2], strict=True):
    shares.append([1 / each["baselines"][0]["ratio"] for each in pair])
    rows.append([f"`{pair[0]['name']}`"])
    for each, share in zip(pair, shares[-1], strict=True):
        alone = each["baselines"][0]["ratio_on_one_thread"]
        beside = f" ({1 / alone:.2g})" if alone else ""
        rows[-1] += [output.duration(each["seconds"]), f"{share:.2g}{beside}"]
asked, discounted = (f"{statistics.median(column):.2g}" for column in zip(*shares, strict=True))
header = ["Model and question", "Time", "Share of Storm's", "Time at gamma .99", "Share of Storm's"]
fill("performance.md", "storm", table(header, [*rows, ["Median", "", asked, "", discounted]]))

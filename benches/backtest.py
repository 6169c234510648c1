#!/usr/bin/env python3
"""Times a backtest beside DuckDB on one core, after checking that they give the same bars.

Each makes ten-second bars of event time, by symbol, from a file of JSON trades. It needs `pip install duckdb`.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
from processes import find_binary

TRADES, ROUNDS = 1_000_000, 7
FIELDS = ["s", "start", "o", "h", "l", "c", "vwap"]

RULES = """
(on "trades" :key (json-get "s" payload) :time (json-get "T" payload) :shared-clock true
  (let [price (json-get "p" payload) size (json-get "q" payload)]
    (window! :ms 10000
      (publish! "bars" {:s key :start window-start
                        :o (first-of price) :h (max-of price) :l (min-of price) :c (last-of price)
                        :vwap (/ (sum-of (* price size)) (sum-of size))}))))
"""

QUERY = """
copy (select s, "T" // 10000 * 10000 as start, arg_min(p, "T") as o, max(p) as h, min(p) as l, arg_max(p, "T") as c,
             sum(p * q) / sum(q) as vwap
      from read_json('{trades}', format = 'newline_delimited',
                     columns = {{s: 'varchar', p: 'double', q: 'bigint', T: 'bigint'}})
      group by all)
to '{bars}' (format json)
"""


def write_trades(path: Path, symbols: int) -> None:
    seeded, cents = random.Random(1), [10_000] * symbols
    with path.open("w") as file:
        for number in range(TRADES):
            symbol = seeded.randrange(symbols)
            cents[symbol] += seeded.randint(-3, 3)
            trade = {"e": "trade", "s": f"S{symbol}", "id": 4_000_000_000 + number, "p": cents[symbol] / 100}
            trade |= {"q": seeded.randint(1, 500), "T": 1_767_225_600_000 + number, "m": number % 3 == 0}
            print(json.dumps(trade, separators=(",", ":")), file=file)


def read_bars(path: Path) -> list[list[str | float]]:
    records = (json.loads(line.removeprefix("bars|")) for line in path.read_text().splitlines())
    return sorted([record[field] for field in FIELDS] for record in records)


def are_same(ours: list[str | float], theirs: list[str | float]) -> bool:
    """The last field is a quotient of sums, whose rounding depends on the order of adding."""
    return ours[:-1] == theirs[:-1] and math.isclose(float(ours[-1]), float(theirs[-1]), rel_tol=1e-12)


def nanos_each(run: Callable[[], None]) -> float:
    started = time.perf_counter_ns()
    run()
    return (time.perf_counter_ns() - started) / TRADES


def compare(binary: str, folder: Path, symbols: int) -> None:
    rules, trades, ours, theirs = (folder / name for name in ["rules.edn", "trades.jsonl", "ours", "theirs"])
    rules.write_text(RULES)
    write_trades(trades, symbols)
    database = duckdb.connect(config={"threads": 1})

    def run_duckdb() -> None:
        database.execute(QUERY.format(trades=trades, bars=theirs))

    def run_jackfield() -> None:
        flags = ["--subject", "trades", "--clock", "input", "--end", "--only", "bars"]
        with ours.open("w") as output:
            subprocess.run([binary, "soundcheck", rules, trades, *flags], stdout=output, stderr=subprocess.PIPE, check=True)

    turns = [(nanos_each(run_duckdb), nanos_each(run_jackfield)) for _ in range(ROUNDS)]
    bars = list(zip(read_bars(ours), read_bars(theirs), strict=True))
    assert bars and all(are_same(*pair) for pair in bars), "the bars differ"
    duck, jackfield = (statistics.median(times) for times in zip(*turns))
    print(f"| {symbols:,} | {len(bars):,} | {duck:.0f} | {jackfield:.0f} | {duck / jackfield:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", help="a jackfield binary; without one, the release one is built")
    binary = find_binary(parser.parse_args().binary)
    # jackfield reads its input on a second thread, which must not have a core of its own.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print(f"| Symbols | Bars | DuckDB {duckdb.__version__}, ns a trade | jackfield | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for symbols in (50, 1000):
            compare(binary, Path(folder), symbols)


if __name__ == "__main__":
    main()

"""Suites for the readers, cleaning and phrases."""

import os

from harness import Bench
from tables import report_speed

WIKI = '"$DATA/wiki20.txt"'
LINES_PER_RECORD = 20
WRITE_RECORDS_SCRIPT = f"""
import sys, pandas
lines = open(sys.argv[1], encoding="utf-8").read().splitlines()
texts = ["\\n".join(lines[start : start + {LINES_PER_RECORD}]) for start in range(0, len(lines), {LINES_PER_RECORD})]
frame = pandas.DataFrame({{"id": range(len(texts)), "text": texts}})
frame.to_json("wiki.jsonl", orient="records", lines=True, force_ascii=False)
frame.to_csv("wiki.csv", index=False)
frame.to_parquet("wiki.parquet")
"""


def benchmark_readers(bench: Bench) -> None:
    """Time corpus2vocab on wiki20.txt as JSON lines, CSV and Parquet records of 20 paragraphs."""
    (bench.work_directory / "make.py").write_text(WRITE_RECORDS_SCRIPT)
    bench.run_command(f"python make.py {WIKI}")
    plain_text_run = bench.time_command(f"corpus2vocab {WIKI} plain.vocab", "plain.vocab")
    for suffix, name in (("jsonl", "JSON lines"), ("csv", "CSV"), ("parquet", "Parquet")):
        ours = bench.time_command(f"corpus2vocab wiki.{suffix} vocab", "vocab")
        theirs = bench.time_command(f'python "$PEER" build_vocab_duckdb wiki.{suffix} duckdb.vocab', "duckdb.vocab")
        bench.run_command("cmp vocab plain.vocab; cmp vocab duckdb.vocab")
        report_speed(f"{name} to a vocabulary", ours, "ngram2vec on plain text", plain_text_run, 1 / 2)
        report_speed(f"{name} to a vocabulary", ours, "DuckDB", theirs, 3)


def benchmark_cleaning(bench: Bench) -> None:
    """Compare clean_corpus with ICU on Chinese, and with the --earlier release, if given, on English."""
    for directory in ("novels", "ungd", "enwiki") if bench.earlier else ():
        ours = bench.time_command(f'clean_corpus "$DATA/{directory}" clean.txt', "clean.txt")
        theirs = bench.time_command(f'"$EARLIER/clean_corpus" "$DATA/{directory}" clean.txt', "clean.txt")
        report_speed(f"clean_corpus on {directory}/", ours, bench.get_earlier_version(), theirs, 1)
    ours = bench.time_command('clean_corpus "$DATA/zhwiki" clean.txt', "clean.txt")
    theirs = bench.time_command('python "$PEER" segment_words_icu "$DATA/zhwiki"')
    report_speed(
        "clean_corpus on zhwiki/", ours, "ICU's segmenter alone, on one core", theirs, 0.8 * (os.cpu_count() or 1)
    )


def benchmark_phrases(bench: Bench) -> None:
    """Compare detecting and joining the phrases of wiki20.txt with gensim."""
    ours = bench.time_command(f"clean_corpus --phrases {WIKI} joined.txt", "joined.txt")
    theirs = bench.time_command(f'"$GENSIM" "$PEER" join_phrases_gensim {WIKI} joined.txt', "joined.txt")
    report_speed("finding and joining phrases", ours, "gensim's Phrases", theirs, 15)

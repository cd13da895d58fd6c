"""Synthetic corpora with a known change, for the tests of `change`."""

import csv
import io

from helpers import generate_topic_corpus

CHANGED_WORD, REPLACED_WORD = "t0w3", "t5w3"


def generate_speeches(count=240, seed=0, is_changed=lambda year: year >= 2000):
    """Return records in which CHANGED_WORD replaces a word of another topic in the years that satisfy `is_changed`."""
    lines = generate_topic_corpus(count * 10, seed=seed).splitlines()
    records = []
    for index in range(count):
        year, text = 1980 + index % 40, "\n".join(lines[index * 10 : index * 10 + 10]) + " "
        if is_changed(year):
            text = text.replace("\n", " \n").replace(f"{REPLACED_WORD} ", f"{CHANGED_WORD} ")
        records.append({"year": year, "country": f"C{index // 8}", "text": text})
    return records


def parse_table(output):
    return list(csv.DictReader(io.StringIO(output.out), delimiter="\t"))


def build_regions(names, count=240):
    """Return records in the groups `names`, of which only the second has the second sense of CHANGED_WORD."""
    records = generate_speeches(count, is_changed=lambda year: year % len(names) == 1)
    return [{"region": names[record["year"] % len(names)], "text": record["text"]} for record in records]

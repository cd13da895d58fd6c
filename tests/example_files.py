"""The input files that the examples in the docs and docstrings refer to."""

import random

from helpers import write_file

NAMES = (
    "ship boat old sea king man woman queen horse music bread butter tiger cat car plane smart boy girl brother sister"
)


def write_example_files(text):
    words = {f"t{index // 4}w{index % 4}": name for index, name in enumerate(NAMES.split())}
    lines = [" ".join(words.get(token, token) for token in line.split()) + "\n" for line in text.splitlines()]
    for name in ("corpus.txt", "baskets.txt", "new.txt"):
        write_file(name, "".join(lines))
    write_file("chinese.txt", text.replace("t", "题").replace("w", "词"))
    speeches = "".join(f'{1980 + n % 40},C{n % 30},"{"".join(lines[n * 10 : n * 10 + 10])}"\n' for n in range(300))
    write_file("speeches.csv", "year,country,speech\n" + speeches)
    write_file("regions.csv", "country,region\n" + "".join(f"C{n},R{n % 3}\n" for n in range(30)))
    rows = (
        "".join(f"{n}\t{word}\t_\t_\t_\t_\t{n - 1}\tdep\t_\t_\n" for n, word in enumerate(line.split(), 1))
        for line in lines
    )
    write_file("treebank.conllu", "\n".join(rows))
    for year in (1850, 1880, 1890, 1920):
        write_file(
            f"novels/Author_Title_{year}.txt",
            "".join(random.Random(year).sample(lines, 2000)).title().replace("\n", ".\r\n"),
        )

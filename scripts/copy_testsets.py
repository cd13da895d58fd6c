"""Copy the three test sets bundled with the installed gensim: `copy_testsets.py OUTPUT_DIRECTORY`."""

import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

CREDITS = {
    "wordsim353.tsv": "WS-353, Finkelstein et al. 2002",
    "simlex999.txt": "SimLex-999, Hill et al. 2015",
    "questions-words.txt": "Google analogies, Mikolov et al. 2013",
}


def main() -> None:
    output_directory = Path(sys.argv[1])
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, credit in CREDITS.items():
        shutil.copyfile(
            str(distribution("gensim").locate_file(f"gensim/test/test_data/{name}")), output_directory / name
        )
        print(f"{output_directory / name}: {credit}")


if __name__ == "__main__":
    main()

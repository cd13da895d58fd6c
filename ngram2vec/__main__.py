"""Dispatch `ngram2vec COMMAND` to the module of that name. `USAGE` defines the list of commands."""

import difflib
import importlib
import re
import sys

import ngram2vec

USAGE = """\
Word and n-gram vectors by counting.

Usage: ngram2vec COMMAND [options] [arguments]

All in one:
  corpus2vectors   From text to vectors
  update           Add text to a model
  clean_corpus     From raw text to tokens
  corpus2phrases   List phrases such as `human rights`

Studying a corpus:
  change           Test which words differ between periods or groups
  keywords         Test which words are more frequent in a period or group
  axis             Score words, documents or groups between two lists of words
  collocates       List the words that occur near a word
  examples         Show passages with a word
  explore          Write an interactive page for a model and its corpus

Stage by stage:
  corpus2vocab     Count words and n-grams
  corpus2pairs     List each word with its contexts
  pairs2vocab      Count the words and contexts of pairs
  pairs2counts     Count pairs
  corpus2counts    Run the previous three stages without a pairs file
  counts2ppmi      Weight counts by PMI or another measure
  ppmi2svd         Factorise the weighted counts
  refine_svd       Factorise by a weighted fit, or refine an SVD
  svd2text         Write an SVD as word2vec vectors
  pairs2sgns       Train skip-gram with negative sampling
  counts2glove     Train GloVe

Using vectors:
  distance         Show nearest neighbours
  ws_eval          Score on word similarity
  analogy_eval     Score on analogies
  sweep            Evaluate a grid of option values
  align            Compare two vector spaces without their corpora
  plot             Plot a word map, a spectrum or a sweep

Files:
  convert          Convert vectors and counts
  merge            Sum count matrices
  info             Describe a file or directory
  claim            Reserve file names in a directory, for a Makefile
  warmup           Precompile all kernels

Example:
  ngram2vec corpus2vectors --clean novels/ out && ngram2vec distance out king

Run `ngram2vec COMMAND --help` for the options of a command."""

COMMANDS = re.findall(r"^  (\w+)  ", USAGE, re.MULTILINE)


def main() -> int:
    argv = sys.argv[2:] if sys.argv[1:2] == ["--"] else sys.argv[1:]
    name = argv[0] if argv else ""
    if name in COMMANDS:
        importlib.import_module(f"ngram2vec.{name}").main.run_process(argv[1:])
    if name == "-h" or (len(name) > len("--") and ("--help".startswith(name) or "--version".startswith(name))):
        print(f"ngram2vec {ngram2vec.__version__}" if "--version".startswith(name) else USAGE)
        return 0
    suggestion = "".join(f"; the closest is {match}" for match in difflib.get_close_matches(name, COMMANDS, 1))
    print(f"ngram2vec: error: there is no command {name!r}{suggestion}; see --help" if name else USAGE, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())

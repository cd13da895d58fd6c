"""Tests of the Makefile and the scripts."""

import os
import re

import pytest
from helpers import ROOT, compute_topic_purity, read_file, run_shell, write_file

import ngram2vec

pytestmark = pytest.mark.process


def test_make_rebuilds_only_outdated_stages(text):
    def run_make(settings=""):
        out = run_shell(
            f'unset MAKEFLAGS; make -f {ROOT}/Makefile vectors CORPUS="it\'s mine" OUT=out DIM=8 {settings}'
        ).stdout
        return re.findall(r"^ngram2vec (\w+)", out, re.MULTILINE)

    write_file("it's mine/a", text)
    all_stages = ["corpus2vocab", "corpus2counts", "counts2ppmi", "refine_svd", "svd2text"]
    assert run_make() == all_stages
    run_shell('corpus2vectors --dim 8 "it\'s mine" direct')
    assert read_file("out/vectors.txt") == read_file("direct/vectors.txt")
    assert run_make("RESOURCES=-j1 -q") == []
    assert run_make("EIG=0") == ["svd2text"]
    assert run_make("METHOD=svd") == ["ppmi2svd", "svd2text"]
    run_shell('corpus2vectors --method svd --dim 8 "it\'s mine" direct')
    assert read_file("out/vectors.txt") == read_file("direct/vectors.txt")
    assert run_make("CDS=1") == all_stages[2:]
    assert run_make("WIN=2") == all_stages[1:]
    os.remove("out/refined.s.npy")
    assert run_make("WIN=2") == all_stages[3:]
    write_file("out/.words.vocab.unfinished", "")
    assert run_make("WIN=2") == all_stages[1:]
    write_file("it's mine/a", text.replace("t0w1 ", "t1w1 ", 1))
    assert run_make("WIN=2") == all_stages
    assert run_make("PAIRS=yes SUB=0") == ["corpus2pairs", "pairs2counts", *all_stages[2:]]


@pytest.mark.parametrize(
    ("script", "context"), [("uni_uni", "t0w0"), ("uni_bi", "t0w0@$t0w1"), ("bi_bi", "t0w0@$t0w1"), ("chinese", "词")]
)
def test_experiment_scripts_build_and_evaluate_all_models(text, script, context):
    write_file("corpus", text.replace("w3", "词3"))
    write_file("pairs", "t0w0 t0w1 9\nt0w0 t1w1 1\n")
    write_file("questions", "t0w0 t0w1 t1w0 t1w1\n")
    out = run_shell(f"DIM=8 SUB=0 SIMILARITY=pairs ANALOGY=questions {ROOT}/scripts/{script}.sh corpus out").stdout
    assert (out.count("seen/total: 2/2"), out.count("seen/total: 1/1")) == (4, 4)
    assert "svd pairs\t1.000" in out
    assert context in ngram2vec.load_vocab("out/contexts.vocab")
    assert ("t0w0@$t0w1" in ngram2vec.load_vectors("out/sgns")) == (script == "bi_bi")


def test_slurm_job_builds_vectors(corpus):
    run_shell(f"SLURM_MEM_PER_NODE=2000 SLURM_CPUS_PER_TASK=1 {ROOT}/scripts/slurm_job.sh corpus.txt out --dim 8")
    assert compute_topic_purity(ngram2vec.load_vectors("out")) == 1


def test_demo_corpus_gives_expected_neighbours():
    run_shell(f"python {ROOT}/scripts/demo_corpus.py | corpus2vectors --clean --dim 100 - demo")
    vectors = ngram2vec.load_vectors("demo")
    assert "sine" in dict(vectors.most_similar("cosine"))
    assert "directories" in dict(vectors.most_similar("directory", topn=20))


def test_gensim_test_sets_load_without_conversion(gensim_python):
    run_shell(f"{gensim_python} {ROOT}/scripts/copy_testsets.py sets")
    vectors = ngram2vec.Vectors.of(["a"], [[1]])
    assert [
        ngram2vec.evaluate_similarity(vectors, f"sets/{name}").total for name in ("wordsim353.tsv", "simlex999.txt")
    ] == [353, 999]
    score = ngram2vec.evaluate_analogies(vectors, "sets/questions-words.txt")
    assert (score.total, len(score.sections)) == (19_544, 14)


def test_grow_corpus_increases_vocabulary_size(corpus):
    write_file(corpus, read_file(corpus) + "".join(f"rare{index} " for index in range(100)).encode())
    run_shell(f"python {ROOT}/scripts/grow_corpus.py corpus.txt 3 grown")
    small, large = (ngram2vec.build_vocab(path, min_count=1) for path in (corpus, "grown"))
    assert large.counts.sum() == 3 * small.counts.sum()
    assert len(small) < len(large) < 2 * len(small)


MAKE_COMMAND = f"unset MAKEFLAGS; make -f {ROOT}/Makefile vectors DIM=4"


def test_make_quotes_paths_and_detects_replaced_corpus_with_older_mtime(text):
    write_file("cost$5.txt", text)
    write_file("cost.txt", "another file")
    command = f"""{MAKE_COMMAND} CORPUS='cost$5.txt' OUT='o&ut$HOME`id`#"'"""
    run_shell(command)
    assert "corpus2vocab" not in run_shell(command).stdout
    os.utime(write_file("older", text.replace("t0", "t9")), (1e9, 1e9))
    run_shell(f"cp -p older 'cost$5.txt'; {command}")
    assert "t9w0" in ngram2vec.load_vectors('o&ut$HOME`id`#"')
    assert "OUT must be" in run_shell(f"{MAKE_COMMAND} CORPUS=cost.txt OUT='a;b'", status=2).stderr


def test_make_does_not_overwrite_untracked_files(corpus):
    write_file("out/vectors.txt", "1 2\nmine 1 0\n")
    for _ in range(2):
        assert "--force" in run_shell(f"{MAKE_COMMAND} CORPUS=corpus.txt", status=2).stderr
    assert os.listdir("out") == ["vectors.txt"]
    run_shell(f"{MAKE_COMMAND} CORPUS=corpus.txt RESOURCES=--force; corpus2vectors --dim 4 corpus.txt out")


def test_slurm_job_accepts_whole_node_allocation_and_explicit_options(corpus):
    job = f"SLURM_TMPDIR=missing {ROOT}/scripts/slurm_job.sh corpus.txt out --dim 8 --tmp_dir ."
    run_shell(f"SLURM_MEM_PER_NODE=0 {job}; SLURM_MEM_PER_NODE=10 {job} --memory_size=1")


@pytest.mark.parametrize("option", ["--phrase_list ", "--phrase_list="])
def test_make_reads_records_and_rebuilds_when_phrase_list_changes(option, text):
    write_file("posts.csv", "n,text\n" + "".join(f"{n},{line}\n" for n, line in enumerate(text.splitlines())))
    reader_options = f"--where 'n>=5' {option}'my list'"
    for phrase in ("t0w0 t0w1", "t1w0 t1w1"):
        write_file("my list", phrase)
        run_shell(f'unset MAKEFLAGS; make -f {ROOT}/Makefile out/vocab CORPUS=posts.csv READING="{reader_options}"')
        assert [word for word in ngram2vec.load_vocab("out/vocab") if "_" in word] == [phrase.replace(" ", "_")]

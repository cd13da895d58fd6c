"""Tests of reading test sets, word lists and vectors as published or exported by pandas, R and spreadsheets."""

import csv
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import pytest
from helpers import write_file

import ngram2vec
from ngram2vec import DataError, Vectors
from ngram2vec.formats.analogy_sets import read_analogies
from ngram2vec.formats.similarity_sets import read_similarities

WORD2VEC_TEXT = "4 2\ncat 1 0\ndog 3 1\ncow 1 1\nbus 0 1\n"
ROWS = {"cat": [1, 0], "dog": [3, 1], "cow": [1, 1], "bus": [0, 1]}
VECTORS = Vectors.of(ROWS, list(ROWS.values()))


@pytest.mark.parametrize(
    "text",
    [
        "Word 1,Word 2,Human (mean),1,2\ncat,dog,7,1,10\ncat,cow,5,5,5\ncat,bus,3,9,0",
        "Word1,Word2,1,2,Average Score\ncat,dog,1,10,7\ncat,cow,5,5,5\ncat,bus,9,0,3",
        "word1,word2,note,score,sd\ncat,dog,,7,0.1\ncat,cow,x,5,0.2\ncat,bus,,3,0.3",
        'word1\tword2\tnote\tscore\ncat\tdog\t"\t7\ncat\tcow\t5" tall\t5\ncat\tbus\t"\t3',
        "#id;word1;word2;score;\n0;cat;dog;7;\n\u200f1;cat;cow;5;\n2;cat;bus;3;",
        "0\tcat\tdog\t7\n\u200e1\tcat\xa0\tcow\t5\n2\tcat\tbus\xa0\t3",
        "#WORD1:WORD2:Value\ncat:dog:3.5\ncat:cow:2\ncat:bus:1",
        "cat:dog:3.5:n:n\ncat:cow:2:n:v\ncat:bus:1:n:n",
        "1\tcat\tn\tdog\tn\t9\n2\tcat\tn\tcow\tn\t5\n3\tcat\tn\tbus\tn\t1",
        '"word1" "word2" "score"\n"1" "cat" "dog" 7\n"2" "cat" "cow" 5\n"3" "cat" "bus" 3',
        'word1,word2,score,note\ncat,dog,7,"two\nlines"\ncat,cow,5,\ncat,bus,3,',
        "cat\t\tdog\t7\ncat\tcow\t\t5\ncat bus 3",
        "left,right,part,judgement,sd\ncat,dog,N,7,1\ncat,cow,N,5,2\ncat,bus,N,3,3",
    ],
)
def test_similarity_columns_are_inferred(text):
    score = ngram2vec.evaluate_similarity(VECTORS, write_file("set", text))
    assert (score.seen, score.total, score.spearman) == (3, 3, pytest.approx(1))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("ID,Word 1,Word 2,PoS,Annotator 1,Annotator 2\n1,cat,dog,N,1,7\n2,cat,cow,N,5,5\n3,cat,bus,N,9,3", "2,3,6"),
        ("ID,ENG 1,ENG 2,PoS,ARA,ENG\n1,cat,dog,N,1,7\n2,cat,cow,N,5,5\n3,cat,bus,N,9,3", "'ENG 1,ENG 2,eng'"),
        (
            "1\tcat\tn\tdog\tn\ta cat\ta dog\t9\n2\tcat\tn\tcow\tn\ta cat\ta cow\t5\n"
            "3\tcat\tn\tbus\tn\tthe cat\ta bus\t1",
            "2,4,8",
        ),
        ("cat dog 1 7\ncat cow 5 5\ncat bus 9 3", "1,2,4"),
        ("w1,w2,similarity,relatedness\ncat,dog,1,7\ncat,cow,5,5\ncat,bus,9,3", "w1,w2,relatedness"),
    ],
)
def test_ambiguous_columns_are_listed_and_can_be_selected(run_command, assert_fails, text, columns):
    command = f"ws_eval VECTORS {write_file('vectors', WORD2VEC_TEXT)} {write_file('set', text)}"
    assert_fails(command, "cannot infer which of 1 (", "--columns")
    assert run_command(f"{command} --columns {columns}").out == "seen/total: 3/3\nVECTORS set\t1.000\n"
    assert_fails(f"{command} --columns 1,2,nothing", "no unique column 'nothing'")


def test_inferred_columns_are_reported(run_command):
    write_file("set", "Word 1,Word 2,1,mean\ncat,dog,1,7\ncat,cow,5,5\n")
    out, err = run_command(f"ws_eval --json VECTORS {write_file('vectors', WORD2VEC_TEXT)} set")
    assert "the score is 4 (mean)" in err
    assert json.loads(out)["columns"] == ["1 (Word 1)", "2 (Word 2)", "4 (mean)"]


def test_empty_score_cell_is_rejected():
    with pytest.raises(DataError, match="set:2: expected two words and a score"):
        read_similarities(write_file("set", "word1,word2,score,sd\ncat,dog,,0.1\ncat,cow,5,0.2\ncat,bus,3,0.3\n"))


@pytest.mark.parametrize(
    ("text", "section"),
    [
        (",type,word1,word2,word3,target\n0,pets,cat,dog,cow,bus\n", "pets"),
        ("a\ta_prime\tb\tb_prime\ncat\tdog\tcow\tbus\n", ""),
        (": pets;;;\r\ncat;dog;cow;bus\r\n", "pets"),
        (":farm and town\ncat dog cow bus", "farm and town"),
        ("1 cat dog cow bus", ""),
        ("target,word3,word2,word1\nbus,cow,dog,cat\n", ""),
    ],
)
def test_analogy_headers_and_sections_are_parsed(text, section):
    assert read_analogies(write_file("set", text)).questions == [(("cat", "dog", "cow"), ("bus",), section)]


def test_word_pairs_form_questions_with_alternative_answers():
    words = ["man", "woman", "king", "monarch", "queen"]
    vectors = Vectors.of(words, [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1], [0.9, 1, 2]])
    score = ngram2vec.evaluate_analogies(vectors, write_file("set", "man\twoman\nking\tqueen/monarch\n"))
    assert read_analogies("set").questions == [
        (("man", "woman", "king"), ("queen", "monarch"), ""),
        (("king", "queen", "man"), ("woman",), ""),
    ]
    assert (score.seen, score.total, score.add) == (2, 2, 1)


# Maps each file name to its separator, header line count and expected column indices.
PUBLISHED_LAYOUTS = {
    "semeval17-en.txt": ("\t", 0, [0, 1, 2]),
    "gur350.txt": (":", 1, [0, 1, 2]),
    "MSimLex999_English.txt": (",", 1, [0, 1, 15]),
    "ws353-set1.csv": (",", 1, [0, 1, 2]),
    "ml-ar-mc.txt": (";", 1, [1, 2, 3]),
    "multisimlex-scores.csv": (",", 1, [1, 2, 7]),
    "vecto-msr.csv": (",", 1, [2, 3, 4, 5]),
    "bats-I1.txt": ("\t", 0, [0, 1]),
}


@pytest.mark.parametrize("name", PUBLISHED_LAYOUTS)
def test_published_sets_match_csv_reference(data_directory, name):
    path, (separator, header_lines, columns) = data_directory / "testsets/as_published" / name, PUBLISHED_LAYOUTS[name]
    with open(path, encoding="utf-8", newline="") as file:
        rows = [
            [row[column].strip(" \u200f\xa0") for column in columns] for row in csv.reader(file, delimiter=separator)
        ]
    rows = rows[header_lines:]
    if len(columns) == 2:
        assert len(read_analogies(path).questions) == len(rows) * (len(rows) - 1)
    elif len(columns) == 4:
        assert [[*query_words, *answers] for query_words, answers, _ in read_analogies(path).questions] == rows
    else:
        column_names = "ENG 1,ENG 2,ENG" if name.startswith("multi") else None
        assert read_similarities(path, column_names).judgements == [(a, b, float(score)) for a, b, score in rows]
        if column_names:
            with pytest.raises(DataError, match=r"8 \(ENG\).*columns"):
                read_similarities(path)


@pytest.mark.parametrize("label", ["ice_cream", "ice@$cream", "Ice_Cream"])
@pytest.mark.parametrize("query", ["ice cream", "Ice Cream", "ice_cream"])
def test_word_lookup_is_consistent_across_commands(run_command, label, query):
    write_file("vectors", WORD2VEC_TEXT.replace("dog", label).replace("cat", "Cat"))
    assert (
        "3/3"
        in run_command(
            f"ws_eval VECTORS vectors {write_file('set', f'cat,{query},7{chr(10)}cat,cow,5{chr(10)}CAT,bus,3')}"
        ).out
    )
    assert (
        run_command(f"distance --return_num 1 vectors '{query}' cat").out
        == f"{query}\tCat\t0.949\ncat\t{label}\t0.949\n"
    )
    targets = write_file("targets", f"{query}\nCOW\n")
    assert run_command(f"align --targets {targets} vectors vectors").out.count("\t0.0000") == 2


@pytest.mark.parametrize(
    "text",
    [
        "Cat\nDog\n",
        "cat\t0.3\ndog\t1\n",
        "cat 0.3\ndog 1",
        "id,word,pos\n1,cat,n\n2,dog,n\n",
        '\ufeff"cat";x\r\n"dog";y\r\n',
    ],
)
def test_target_list_ignores_extra_columns(run_command, text):
    out = run_command(
        f"align --targets {write_file('targets', text)} {write_file('vectors', WORD2VEC_TEXT)} vectors"
    ).out
    assert sorted(out.lower().splitlines()) == ["cat\t0.0000", "dog\t0.0000"]


@pytest.mark.parametrize(
    "text",
    [
        ",0,1\ncat,1,0\ndog,3,1\ncow,1,1\nbus,0,1\n",
        "\t0\t1\ncat\t1\t0\ndog\t3\t1\ncow\t1\t1\nbus\t0\t1\n",
        "word\t0\t1\ncat\t1\t0\ndog\t3\t1\ncow\t1\t1\nbus\t0\t1\n",
        ",word,x,y\n0,cat,1,0\n1,dog,3,1\n2,cow,1,1\n3,bus,0,1\n",
        "x,y,word\n1,0,cat\n3,1,dog\n1,1,cow\n0,1,bus\n",
        '"","V1","V2"\n"cat",1,0\n"dog",3,1\n"cow",1,1\n"bus",0,1\n',
        '"V1" "V2"\n"cat" 1 0\n"dog" 3 1\n"cow" 1 1\n"bus" 0 1\n',
        "V1\tV2\ncat\t1\t0\ndog\t3\t1\ncow\t1\t1\nbus\t0\t1\n",
        "\ufeffword;d1;d2\r\ncat;1,0;0,0\r\ndog;3,0;1,0\r\ncow;1,0;1,0\r\nbus;0,0;1,0\r\n;;\r\n",
        "word,kind,x,y\ncat,pet,1,0\ndog,pet,3,1\ncow,farm,1,1\nbus,town,0,1\n",
        "cat,1,0\ndog,3,1\ncow,1,1\nbus,0,1",
    ],
)
def test_load_vectors_accepts_delimited_tables(text):
    vectors = ngram2vec.load_vectors(write_file("vectors", text))
    assert dict(zip(vectors, vectors.vectors.tolist(), strict=True)) == ROWS


@pytest.mark.parametrize("separator", [",", "\t"])
def test_load_vectors_unquotes_pandas_labels(separator):
    labels, rows = ["a,b", '"', "new york", "1990"], np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)
    pytest.importorskip("pandas").DataFrame(rows, labels).to_csv("vectors", sep=separator)
    vectors = ngram2vec.load_vectors("vectors")
    assert list(vectors) == ["a,b", '"', "new@$york", "1990"]
    np.testing.assert_array_equal(vectors.vectors, rows)


@pytest.mark.parametrize("content", [b"2 1\ncaf\xe9 1\nb 2\n", b"2 1\ncaf\xe9 \0\0\x80?\nb \0\0\0@\n"])
def test_non_utf8_label_requires_encoding_or_errors_option(run_command, assert_fails, content):
    assert_fails(f"distance {write_file('vectors', content)} b", "--encoding", "--errors replace")
    assert run_command("distance --encoding latin-1 vectors b").out == "b\tcafé\t1.000\n"
    assert run_command("distance --errors replace vectors b").out == "b\tcaf\ufffd\t1.000\n"


def test_load_vectors_accepts_glove_unk_row_and_big_endian_npy():
    assert len(ngram2vec.load_vectors(write_file("glove", WORD2VEC_TEXT + "<unk> 1 1\n"))) == 5
    with pytest.raises(DataError, match="its header says 4"):
        ngram2vec.load_vectors(write_file("long", WORD2VEC_TEXT + "pig 1 1\n"))
    np.save("big.npy", VECTORS.vectors.astype(">f4"))
    write_file("big.vocab", "\n".join(ROWS))
    np.testing.assert_array_equal(ngram2vec.load_vectors("big.npy").vectors, VECTORS.vectors)


def build_archive(file_type):
    content = io.BytesIO()
    if file_type == "zip":
        with zipfile.ZipFile(content, "w") as archive:
            archive.writestr("a.txt", "a b")
    else:
        with tarfile.open(fileobj=content, mode="w:gz") as archive:
            archive.addfile(tarfile.TarInfo("a.txt"))
    return content.getvalue()


@pytest.mark.parametrize("file_type", ["fastText", "pickle", "zip", "tar"])
def test_binary_input_error_reports_file_type(run_command, file_type):
    contents = {"fastText": np.array([793712314, 12], "<i4").tobytes(), "pickle": pickle.dumps(ROWS)}
    write_file("file", contents.get(file_type) or build_archive(file_type))
    write_file("vectors", WORD2VEC_TEXT)
    for command in (
        "corpus2vocab --errors replace file v",
        "distance file a",
        "ws_eval VECTORS vectors file",
        "pairs2vocab file w c",
    ):
        message = run_command(command, status=1).err
        assert f"file is not text but a {file_type}" in message
        assert "--errors" not in message


def test_pair_line_with_mixed_separators_is_rejected(assert_fails):
    assert_fails(
        f"pairs2vocab {write_file('pairs', f'a{chr(9)}b{chr(10)}new york{chr(9)}1990{chr(10)}')} w c",
        "pairs:2:",
        "a tab and a space",
    )
    assert ngram2vec.count_pairs(write_file("pairs", "a\tb\t2\nc d 3\n")).matrix.sum() == 5

"""Tests of --clean: tokenization, line unwrapping and hyphen resolution."""

import random
import re
import textwrap
import unicodedata

import pytest
from helpers import any_resources, get_matrix_entries, read_file, write_file
from hypothesis import given
from hypothesis import strategies as st

import ngram2vec
from ngram2vec import Contexts, Corpus, Resources
from ngram2vec.corpus.cleaning import hyphens

WORDS = """the of a to and in we that our nations peace security international development self-determination
    people's community well-known organization rights human world must cooperation economic assembly Africa"""


def clean_string(text, resources=None, **options):
    ngram2vec.clean_text(write_file("raw", text), "clean", resources=resources, **options)
    return read_file("clean").decode()


def generate_paragraphs(paragraph_count=40, seed=0):
    generator = random.Random(seed)

    def generate_sentence():
        text = " ".join(generator.choices(WORDS.split(), k=generator.randint(5, 25)))
        return text[0].upper() + text[1:] + generator.choice("...?")

    return [" ".join(generate_sentence() for _ in range(generator.randint(1, 8))) for _ in range(paragraph_count)]


def split_paragraphs(text):
    return list(filter(None, text.split("\n")))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (
            'the sea--the ship, sea—the he said,"no" end.The and/or',
            "the sea the ship sea the he said no end the and or",
        ),
        ("people's people’s peopleʼs ‘quoted’ 'tis dogs'", "people's people's people's quoted tis dogs"),
        ("sh\u200bip ship\u200b sh\xadip \u200eship s\u2060hip", "ship ship ship ship ship"),
        ("İzmir izmir I\u0307ZMIR ΟΔΟΣ CAFE\u0301 Straße", "izmir izmir izmir οδος café straße"),
        ("می\u200cخواهم ශ්\u200dරී a\u200db हिन्दी। كتـــاب", "می\u200cخواهم ශ්\u200dරී ab हिन्दी كتاب"),
        ("#MeToo @metoo metoo C++ c# C &amp; :) AT&amp;T &#39;x&#39; #1", "#metoo @metoo metoo c++ c# c at&t x 1"),
        ("well-known non\u2011stop 1990–95 a - b snake_case _so_", "well-known non-stop 1990 95 a b snake_case so"),
        ("3.5% 1,000 12:30 U.S.A. e.g., $5 1990's", "3.5 1,000 12:30 u.s.a e.g 5 1990's"),
        ("ﬁne ＡＢＣ１ Windows™ km² 𝐁old", "fine abc1 windows km bold"),
        ("see https://t.co/Ab1). Ann@x.org, one<br />two</p>", "see https://t.co/ab1 ann@x.org one two"),
        ("good😂😂 ❤\ufe0f ★", "good 😂 😂 ❤ ★"),
        ("我们热爱和平，2015年的SNS平台。", "我们 热爱 和平 2015 年 的 sns 平台"),
        ("すべての人間は自由である", "すべて の 人間 は 自由 で ある"),
        ("ภาษาไทยมีระดับเสียง", "ภาษา ไทย มี ระดับ เสียง"),
        ("Ь-1 \u1112\u1161\u11ab", "ь-1 한"),
    ],
)
def test_clean_tokenizes_and_is_idempotent(raw, expected):
    assert clean_string(raw) == clean_string(expected) == expected + "\n"


def test_numbers_option_drops_or_merges_numbers(run_command, assert_fails):
    write_file("raw", "12. In 1990, 3.5 b52s\n")
    assert run_command("clean_corpus --numbers drop raw -").out == "in b52s\n"
    assert run_command("clean_corpus --numbers merge raw -").out == "0 in 0 0 b52s\n"
    assert_fails("corpus2vocab --numbers drop raw vocab", "--clean", status=2)


@given(st.text(st.sampled_from("abZé \n\r!\"'-“\u3000。\u200b")), any_resources)
def test_latin_tokenization_matches_regex_reference(text, resources):
    lines = re.split("\r\n|\r|\n", f"x{text}x".replace("\u200b", "").lower())
    expected = [" ".join(re.findall(r"\w+(?:['-]\w+)*", line)) for line in lines]
    assert clean_string(f"x{text}x", resources).split() == " ".join(expected).split()


@given(st.text(st.sampled_from("aΣİ\u0301 \n.&;#<>+@:/1-") | st.characters(codec="utf-8", exclude_characters="\0\r")))
def test_clean_preserves_line_count_and_normalizes_whitespace(text):
    clean = clean_string(f"x{text}x")
    assert clean.count("\n") == text.count("\n") + 1
    assert not re.search(r"[^\S \n]|  |^ | $|[\0-\t\x0b-\x1f\x7f]", clean, re.MULTILINE)
    assert clean_string(unicodedata.normalize("NFD", f"x{text}x")).count("\n") == clean.count("\n")


@pytest.mark.parametrize("width", [40, 55, 72, 120])
@pytest.mark.parametrize("transform", [str, str.lower, lambda text: text.replace("\n", " \r\n").replace("'", "’")])
def test_unwrapping_restores_paragraphs(width, transform):
    paragraphs = generate_paragraphs(seed=width)
    wrapped = transform("\n\n".join(textwrap.fill(paragraph, width) for paragraph in paragraphs) + "\n")
    clean = clean_string(wrapped)
    assert split_paragraphs(clean) == split_paragraphs(clean_string("\n".join(paragraphs)))
    starts = [
        not previous.strip() and bool(line.strip())
        for previous, line in zip(["", *wrapped.split("\n")], wrapped.split("\n"), strict=False)
    ]
    assert list(map(bool, clean.split("\n"))) == starts


def test_unwrapping_detects_paragraphs_by_indentation():
    paragraphs = generate_paragraphs()
    wrapped = "\n".join(textwrap.fill(paragraph, 60, initial_indent="   ") for paragraph in paragraphs)
    assert split_paragraphs(clean_string(wrapped)) == split_paragraphs(clean_string("\n".join(paragraphs)))


@pytest.mark.parametrize("hyphen", ["-", "\xad", "\u2010"])
def test_unwrapping_removes_soft_hyphens_and_keeps_lexical_hyphens(hyphen):
    paragraphs = generate_paragraphs(100)
    breakable = [re.sub("(inter|devel|organi|secu)", r"\1-", text) for text in paragraphs]
    wrapped = "\n\n".join(textwrap.fill(paragraph, 50) for paragraph in breakable)
    typeset = re.sub("(inter|devel|organi|secu)-(\n?)", lambda match: match[1] + (match[2] and f"{hyphen}\n"), wrapped)
    assert f"inter{hyphen}\n" in typeset and "self-\n" in typeset
    assert split_paragraphs(clean_string(typeset)) == split_paragraphs(clean_string("\n".join(paragraphs)))


def test_clean_removes_space_after_hyphen_in_known_compound():
    text = "Non- aligned states, pre- and post-war, are non-aligned - non-aligned.\n"
    assert split_paragraphs(clean_string(text)) == ["non-aligned states pre and post-war are non-aligned non-aligned"]


def test_unwrapping_joins_chinese_lines_without_space():
    generator = random.Random(0)
    sentences = ["我们热爱和平，", "国际社会应当加强合作。", "联合国维护人权和安全。"]
    paragraphs = ["".join(generator.choices(sentences, k=20)) for _ in range(20)]
    wrapped = "\n\n".join(textwrap.fill(paragraph, 30) for paragraph in paragraphs)
    assert split_paragraphs(clean_string(wrapped)) == split_paragraphs(clean_string("\n".join(paragraphs)))


@pytest.mark.parametrize(
    "generate_line",
    [
        lambda sample: " ".join(sample(10)),
        lambda sample: ", ".join(sample(7)),
        lambda sample: " ".join(f"sku{len(word):05}" for word in sample(8)),
        lambda sample: " ".join(sample(10)).capitalize() + ".",
        lambda sample: f"Great day. {' '.join(sample(8)).capitalize()} #peace",
        lambda sample: f"so good! {' '.join(sample(9))}",
        lambda sample: f"@ann this is great. See you at {len(sample(1)[0])} tomorrow",
        lambda sample: f"ok this is great. see you at {len(sample(1)[0])} tomorrow then",
        lambda sample: " ".join(sample(len(sample(1)[0]) + 3)) + ". Yes " + " ".join(sample(len(sample(1)[0]))),
        lambda sample: " ".join(sample(7)).capitalize() + ",",
        lambda sample: "今天天气很好。我们去公园" + "玩" * len(sample(1)[0]),
    ],
)
def test_unwrapping_does_not_join_independent_lines(generate_line):
    generator = random.Random(1)
    lines = [generate_line(lambda count: generator.choices(WORDS.split(), k=count)) for _ in range(600)]
    assert len(split_paragraphs(clean_string("\n".join(lines)))) == len(lines)


@pytest.mark.parametrize("width", [80, 140])
@pytest.mark.parametrize(
    ("lowercase_fraction", "cut"), [(0.5, "word"), (0.5, "character"), (0.2, "word"), (1, "character")]
)
def test_unwrapping_does_not_join_truncated_posts(width, lowercase_fraction, cut, run_command):
    generator = random.Random(width)
    texts = [text for text in generate_paragraphs(2500) if len(text) > 60][:2000]
    posts = [text[:width] if cut == "character" else textwrap.wrap(text, width)[0] for text in texts]
    posts = [post[0].lower() + post[1:] if generator.random() < lowercase_fraction else post for post in posts]
    result = run_command(f"clean_corpus -q {write_file('raw', chr(10).join(posts))} -")
    assert len(split_paragraphs(result.out)) == len(posts) and not result.err


def test_unwrap_option_overrides_detection(run_command, assert_fails):
    write_file("verse", "The sea,\nThe ship\n\nA sail.\n  A gull\n")
    result = run_command("clean_corpus -q --unwrap yes verse -")
    assert result.out == "the sea the ship\n\n\na sail\na gull\n" and not result.err
    lines = textwrap.wrap(" ".join(generate_paragraphs(5)), 60)
    result = run_command(f"clean_corpus -q --unwrap no {write_file('raw', chr(10).join(lines))} -")
    assert len(split_paragraphs(result.out)) == len(lines) and not result.err
    assert_fails("corpus2vocab --unwrap no raw vocab", "--clean", status=2)


def test_unwrapping_warns_once_for_several_passes(caplog):
    lines = textwrap.wrap(" ".join(generate_paragraphs()), 60)
    corpus = Corpus.of(write_file("raw", "\n".join(lines)), clean=True)
    ngram2vec.count_corpus(corpus, ngram2vec.build_vocab(corpus, min_count=1), Contexts(win=5))
    (message,) = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert f"joined hard-wrapped lines at {len(lines) - 1} line ends" in message


@pytest.mark.parametrize("option", ["--numbers drop", "--unwrap no"])
def test_merge_compares_options_of_cleaned_files(option, run_command, assert_fails):
    write_file("raw", "\n".join(generate_paragraphs()))
    for name, options in (("a", ""), ("b", option)):
        run_command(f"clean_corpus {options} raw {name}")
        run_command(f"corpus2vocab {name} {name}.vocab")
        run_command(f"corpus2counts {name} a.vocab {name}.words {name}.contexts {name}.npz")
    assert_fails("merge --output sum.npz a.words a.contexts a.npz b.words b.contexts b.npz", option.split()[0])


def test_lookup_prefers_label_as_typed(run_command):
    """A model of 2.x has labels, such as l'usine, that cleaning now splits."""
    run_command(f"corpus2vectors --clean --dim 5 {write_file('raw', chr(10).join(generate_paragraphs()))} out")
    write_file("out/vectors.txt", read_file("out/vectors.txt").replace(b"\neconomic ", b"\nl'agence "))
    vectors = ngram2vec.load_vectors("out/vectors.txt")
    assert vectors.clean(["l'agence"]) == ["l agence"]
    assert [vectors.vocab[index] for index in vectors.resolve_indices(["l'agence", "L'Agence"])] == ["l'agence"] * 2


def test_unwrapping_stops_at_document_boundaries():
    lines = textwrap.wrap(" ".join(generate_paragraphs(5)), 60)
    for number, line in enumerate(lines):
        write_file(f"directory/{number:03}.txt", line)
    for corpus in ("directory", lines):
        ngram2vec.clean_text(corpus, "clean")
        assert len(split_paragraphs(read_file("clean").decode())) == len(lines)
    ngram2vec.clean_text(["\n".join(lines)] * 2, "clean")
    assert len(split_paragraphs(read_file("clean").decode())) == 2


@pytest.mark.parametrize("max_chunk_size", [7, 45_000, 59_001])
def test_clean_output_is_independent_of_chunk_size(max_chunk_size, monkeypatch):
    monkeypatch.setattr(hyphens, "SECTION_BYTES", 3000)
    generator = random.Random(max_chunk_size)
    parts = [
        textwrap.fill(text.replace("inter", "inter-"), generator.choice([50, 52, 58, 900]))
        for text in generate_paragraphs(500)
    ]
    text = "\n".join(parts).replace("peace", "和平社会").replace("world", "wörld")
    for options in ({}, {"unwrap": "yes", "phrase_list": write_file("list", "the of\nof the\na a")}):
        chunked = clean_string(text, Resources(3, max_chunk_size=max_chunk_size), **options)
        assert chunked == clean_string(text, Resources(1), **options)


def test_errors_report_line_numbers_of_raw_file(assert_fails):
    wrapped = "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in generate_paragraphs()) + "\n\n"
    line = wrapped.count("\n") + 1
    write_file("bad", wrapped.encode() + b"caf\xe9\n")
    assert_fails("corpus2vectors --clean bad out", f"bad:{line}: ", "--encoding")
    with pytest.raises(ngram2vec.DataError, match=f"long:{line}: over 20,000 tokens"):
        ngram2vec.embed(write_file("long", wrapped + "the " * 30_000), clean=True, win="line", dim=2)


def test_clean_option_matches_clean_corpus_command(run_command):
    write_file("raw", "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in generate_paragraphs()))
    run_command("clean_corpus raw clean")
    vocab = ngram2vec.build_vocab("clean")
    run_command("corpus2vocab --clean raw vocab")
    assert list(ngram2vec.load_vocab("vocab")) == list(vocab)
    counts = [ngram2vec.count_corpus(text, vocab, Contexts(win=5)) for text in ("clean", Corpus.of("raw", clean=True))]
    assert get_matrix_entries(counts[0]) == get_matrix_entries(counts[1])


@pytest.mark.parametrize("text", ["人人生而自由，在尊严和权利上一律平等。", "ภาษาไทยเป็นภาษาที่มีระดับเสียงของคำแน่นอน"])
def test_unsegmented_text_is_rejected_without_clean(text, run_command, assert_fails):
    write_file("raw", f"{text}\n" * 50)
    assert_fails("corpus2vocab raw vocab", "Chinese", "Thai", "--clean")
    assert len(run_command("corpus2vocab --clean raw -").out.splitlines()) > 5
    assert run_command("corpus2vocab --format text raw -").out == f"{text} 50\n"
    run_command("clean_corpus raw clean")
    run_command("corpus2vocab clean vocab")


def test_queries_use_cleaning_options_of_corpus(run_command):
    run_command(f"corpus2vectors --clean --dim 5 {write_file('raw', chr(10).join(generate_paragraphs()))} out")
    expected = run_command('distance out "people\'s"').out
    for path in ("out", "out/vectors.txt", "out/refined"):
        assert len(run_command(f"distance {path} 'People’s,'").out.splitlines()) == len(expected.splitlines())
    assert "the sum of its words, human + rights" in run_command("distance out 'Human rights!'").err


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a a\n" * 5 + " ".join(map(str, range(50))), "", "small for --min_count 10"),
        ("a, a,\n" * 5 + " ".join(map(str, range(50))), "", "give --clean"),
        ("a\n" * 10 + "".join(f"a,{number}\n" for number in range(50)), "", "most lines are one token"),
        ("a " * 10 + ("x" * 99 + " ") * 50, "", "longer than --max_length"),
        ("a b c " * 10, "--max_vocab 1", "--max_vocab"),
    ],
)
def test_low_coverage_warning_reports_cause(text, options, cause, run_command):
    err = run_command(f"corpus2vocab -q {options} {write_file('corpus', text)} vocab").err
    assert "keeps only" in err and cause in err


def test_corpus2vocab_logs_token_and_document_counts(run_command):
    write_file("posts.csv", 'text\n"a b\nc"\na a\n')
    assert "60.0% of the 5 tokens in 2 documents" in run_command("corpus2vocab --min_count 2 posts.csv vocab").err

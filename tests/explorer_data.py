"""A decoder of an explorer's data, and a corpus with markup, formulas and several scripts as its words and fields."""

import base64
import gzip
import json

import lxml.html
import numpy as np
from helpers import generate_topic_corpus

SPECIAL_WORDS = {
    "t0w0": "king",
    "t0w1": "queen",
    "t1w0": "man",
    "t1w1": "woman",
    "t2w0": "</script>",
    "t2w1": "<img/src=x/onerror=alert(1)>",
    "t2w2": '=SUM(1,"2")',
    "t2w3": "<!--",
    "t2w4": "a&amp;b\x01",
    "t2w5": "__proto__",
    "t2w6": "#q=%41+",
    "t3w0": "和平",
    "t3w1": "发展",
    "t4w0": "سلام",
    "t4w1": "تنمية",
}
SPECIAL_FIELD = '<img src=x onerror="alert(1)">'


def generate_records():
    """Return 300 speeches. `cassette` occurs until 1989. From 2000 on, `modern` occurs and `king` has a new sense."""
    lines, records = generate_topic_corpus(words_per_topic=20).splitlines(), []
    for index in range(300):
        year = 1980 + index % 40
        words = SPECIAL_WORDS | ({"t5w0": "king", "t6w0": "modern"} if year >= 2000 else {})
        words |= {"t7w0": "cassette"} if year < 1990 else {}
        speech = lines[10 * index : 10 * index + 10]
        text = "\n".join(" ".join(words.get(token, token) for token in line.split()) for line in speech)
        records.append({"year": year, "speaker": ["-1+1", SPECIAL_FIELD, "中国"][index % 3], "text": text})
    return records


def decode_tables(html):
    tables = {}
    for element in lxml.html.fromstring(html).xpath("//script[@data-table]"):
        name, content = element.get("data-table"), gzip.decompress(base64.b64decode(element.text))
        if column := element.get("data-column"):
            dtype = np.dtype(element.get("data-type"))
            tables[name][column] = np.frombuffer(content, np.uint8).reshape(dtype.itemsize, -1).T.ravel().view(dtype)
        else:
            tables[name] = json.loads(content)
    return tables

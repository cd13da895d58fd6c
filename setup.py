import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
PROGRAMS = """corpus2vocab corpus2pairs pairs2vocab pairs2counts counts2ppmi ppmi2svd svd2text ws_eval analogy_eval
    corpus2counts corpus2vectors pairs2sgns counts2glove clean_corpus refine_svd""".split()  # noqa: SIM905

setup(
    name="ngram2vec",
    version=re.findall(r'__version__ = "(.*)"', (HERE / "ngram2vec/__init__.py").read_text("utf-8"))[0],
    description="Word and n-gram vectors by counting: exact, fast, and within a fixed memory budget",
    long_description=(HERE / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.15",
    packages=find_packages(include=["ngram2vec", "ngram2vec.*"]),
    package_data={"ngram2vec": ["py.typed"], "ngram2vec.analysis.explorer": ["assets/*"]},
    install_requires=[
        "docopt-ng>=0.9",
        "icu4py>=1.2",
        "llvmlite>=0.50",
        "lxml>=6.2.1",
        "numba>=0.68.1",
        "numpy>=2.5.5",
        "pyarrow>=27",
        "scipy>=1.18.1",
        "threadpoolctl>=3.8",
        "tqdm>=4.70.2",
        "xopen>=2.1",
    ],
    extras_require={
        "cuda": ["cupy-cuda12x>=14.3"],
        "cluster": ["distributed>=2027.1"],
        "plot": ["matplotlib>=3.11"],
        "sklearn": ["scikit-learn>=1.10"],
        "test": [
            "ngram2vec[cluster,plot,sklearn]",
            "hypothesis",
            "nltk",
            "pandas",
            "playwright",
            "pytest",
            "pytest-xdist",
        ],
        "bench": ["ngram2vec[sklearn]", "duckdb", "nltk", "pandas", "playwright"],
    },
    entry_points={
        "console_scripts": [
            "ngram2vec = ngram2vec.__main__:main",
            *(f"{name} = ngram2vec.{name}:main" for name in PROGRAMS),
        ]
    },
)

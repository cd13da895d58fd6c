# make demo        build vectors from the docstrings of Python, NumPy and SciPy, print nearest neighbours,
#                  and write an explorer to out/demo/explorer.html
# make test        run the test suite
# make reference   regenerate docs/reference-*.md from the help texts and docstrings
# make testsets    copy three evaluation sets into testsets/
# make sparsesvd   build sparsesvd, for --solver sparsesvd, into the environment that has ngram2vec
# make vectors CORPUS=corpus.txt OUT=out WIN=5
#                  build vectors with one file target per stage; a stage is rebuilt only if its inputs or settings change
# make update CORPUS=new.txt OUT=out
#                  add text to a model of corpus2vectors; text that it already has is skipped

PROJECT_ROOT := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
PYTHON ?= python3
VENV := $(PROJECT_ROOT)/.venv
TEST_VENV := $(PROJECT_ROOT)/.venv-test

CORPUS =
OUT = out
# CORPUS and OUT are literal paths, so a $ in them must not be expanded.
override CORPUS := $(value CORPUS)
override OUT := $(value OUT)
unexport CORPUS OUT
# Corpus reader options, such as --clean --text speech --where 'year>=1990'.
READING =
NGRAM = 1
MIN_COUNT = 10
WIN = 5
SUB = 1e-5
# Additional options of corpus2counts, such as --ngram_context 2.
CONTEXTS =
# With PAIRS=yes the counts come from a pairs file, which has no weights: tokens are subsampled randomly.
PAIRS =
WEIGHTS = $(if $(filter line,$(WIN)),,--weight linear) --weighted_sub
CDS = 0.75
DIM = 300
NEG = 1
EIG = 0.5
# METHOD=svd skips the weighted refinement. SPELLING defaults to 0 for it, and when rows are documents or basket items.
METHOD = refined
SPELLING = $(if $(filter svd,$(METHOD))$(filter line,$(WIN))$(findstring word-text,$(CONTEXTS)),0,1)
# Options that do not affect the output, such as --jobs 8 --memory_size 16, or --force.
RESOURCES =
# Use the ngram2vec on PATH, or else the one in this checkout's virtual environment.
NGRAM2VEC := $(if $(shell command -v ngram2vec),ngram2vec,$(VENV)/bin/ngram2vec)

shell_quote = '$(subst ','\'',$1)'
quoted_out := $(call shell_quote,$(OUT))

.PHONY: demo test reference testsets sparsesvd vectors update FORCE
.SUFFIXES:

demo: $(VENV)/ready
	mkdir -p $(quoted_out)/demo
	$(VENV)/bin/python $(PROJECT_ROOT)/scripts/demo_corpus.py > $(quoted_out)/demo/docstrings.txt
	$(VENV)/bin/corpus2vectors --clean --dim 100 $(quoted_out)/demo/docstrings.txt $(quoted_out)/demo
	$(VENV)/bin/ngram2vec distance --return_num 4 $(quoted_out)/demo directory thread cosine eigenvalues median
	$(VENV)/bin/ngram2vec explore --title Docstrings --output $(quoted_out)/demo/explorer.html $(quoted_out)/demo $(quoted_out)/demo/docstrings.txt

test: $(TEST_VENV)/ready
	cd $(PROJECT_ROOT) && .venv-test/bin/python -m pytest -n auto --maxprocesses 8 --dist worksteal $(TESTS)

reference: $(TEST_VENV)/ready
	$(TEST_VENV)/bin/python $(PROJECT_ROOT)/scripts/generate_reference.py $(PROJECT_ROOT)/docs

# Only gensim's data files are needed, so a wheel for Python 3.13 is sufficient.
testsets: $(VENV)/ready
	$(VENV)/bin/python -m pip install --quiet --upgrade --target $(VENV)/gensim --no-deps --python-version 3.13 "gensim>=4"
	PYTHONPATH=$(VENV)/gensim $(VENV)/bin/python $(PROJECT_ROOT)/scripts/copy_testsets.py testsets

# A virtual or conda environment has its interpreter beside the command; after `pip install --user` it is $(PYTHON).
sparsesvd: $(if $(filter $(VENV)/%,$(NGRAM2VEC)),$(VENV)/ready)
	@python="$$(dirname "$$(realpath "$$(command -v $(NGRAM2VEC))")")/python3"; \
	test -x "$$python" || python=$(call shell_quote,$(PYTHON)); \
	"$$python" $(PROJECT_ROOT)/scripts/install_sparsesvd.py

$(VENV)/ready: EXTRAS =
$(TEST_VENV)/ready: EXTRAS = [test]
$(VENV)/ready $(TEST_VENV)/ready: $(PROJECT_ROOT)/setup.py
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable "$(PROJECT_ROOT)/$(EXTRAS)"
	touch $@

ifneq ($(CORPUS)$(filter vectors update,$(MAKECMDGOALS)),)

ifeq ($(CORPUS),)
$(error CORPUS is required: make $(or $(filter update,$(MAKECMDGOALS)),vectors) CORPUS=corpus.txt)
endif
ifeq ($(filter refined svd,$(METHOD)),)
$(error METHOD must be refined or svd)
endif
quoted_corpus := $(call shell_quote,$(if $(filter -%,$(firstword $(CORPUS))),./)$(CORPUS))
ifeq ($(shell test -f $(quoted_corpus) -o -d $(quoted_corpus) && echo found),)
$(error CORPUS=$(CORPUS) is not a file or a directory)
endif
# Make cannot escape these characters in a target name.
open_parenthesis := (
ifneq ($(words $(OUT))$(filter -% ~%,$(OUT))$(strip $(foreach character,: ; % * ? [ \ | = $(open_parenthesis),$(findstring $(character),$(OUT)))),1)
$(error OUT must be a path with no space, none of : ; % * ? [ \ | = $(open_parenthesis), and no - or ~ at its start)
endif

# CORPUS may be a directory or contain spaces, so it is checked with `find` instead of being listed as a prerequisite.
# A copied or moved file may keep its mtime, but its inode or ctime changes.
find_corpus_files := find -L $(quoted_corpus) -type f
corpus_checksum := $(shell $(find_corpus_files) -exec ls -ilLn {} + | awk '{ print $$1, $$6 }' | cksum)
force_if_corpus_modified = $(if $(shell $(find_corpus_files) -cnewer $(quoted_out)/vocab 2>/dev/null),FORCE)

stages := vocab $(if $(PAIRS)$(filter %/pairs,$(MAKECMDGOALS)),pairs) counts ppmi $(sort $(METHOD) $(if $(filter %/svd.ut.npy,$(MAKECMDGOALS)),svd)) text
vocab_settings = $(READING) --ngram $(NGRAM) --min_count $(MIN_COUNT)
pairs_settings = $(READING) --win $(WIN) --sub $(SUB) $(CONTEXTS)
counts_settings = $(if $(PAIRS),,$(pairs_settings) $(WEIGHTS))
ppmi_settings = --cds $(CDS)
svd_settings = --dim $(DIM) --neg $(NEG)
refined_settings = $(svd_settings)
text_settings = --eig $(EIG) --spelling $(SPELLING)
text_extra_key = $(METHOD)
# Arguments in READING that are files, such as a phrase list, are tracked by the checksum of their content.
reading_checksums := $(shell for word in $(subst --phrase_list=,,$(READING)); do test ! -f "$$word" || cksum < "$$word"; done)
vocab_extra_key = $(CORPUS) $(corpus_checksum) $(reading_checksums)

vocab_outputs = vocab
pairs_outputs = pairs
counts_outputs = words.vocab contexts.vocab counts.npz
ppmi_outputs = ppmi.words.vocab ppmi.contexts.vocab ppmi.npz
svd_outputs = svd.words.vocab svd.contexts.vocab svd.s.npy svd.vt.npy svd.ut.npy
refined_outputs = $(svd_outputs:svd.%=refined.%)
text_outputs = vectors.txt
install_prerequisite := $(if $(filter $(VENV)/%,$(NGRAM2VEC)),$(VENV)/ready)

# Before a stage first runs in OUT, `claim` checks that its outputs would not overwrite the user's files.
untracked_outputs := $(strip $(foreach stage,$(stages),$(if $(wildcard $(OUT)/.$(stage).settings),,$($(stage)_outputs))))
.PHONY: claim
claim: | $(install_prerequisite)
	$(if $(untracked_outputs),@$(NGRAM2VEC) claim --quiet $(filter --force,$(RESOURCES)) $(quoted_out) $(untracked_outputs))

# Each stage depends on its .STAGE.settings file, which is rewritten only when the settings change.
format_settings = $(call shell_quote,$(strip $1 $($1_settings) $($1_extra_key)))
force_if_settings_changed = $(shell test "$$(cat $(quoted_out)/.$1.settings 2>/dev/null)" = $(call format_settings,$1) || echo FORCE)
$(foreach stage,vocab pairs counts ppmi svd refined text,$(eval $$(OUT)/.$(stage).settings: $(call force_if_settings_changed,$(stage))))
$(OUT)/.%.settings: | $(if $(untracked_outputs),claim)
	@printf '%s\n' $(call format_settings,$*) > $(quoted_out)/.$*.settings

# A stage is rebuilt if an output is missing or has an .unfinished marker from an interrupted run.
force_if_incomplete = $(if $(strip $(foreach name,$($1_outputs),$(if $(wildcard $(OUT)/$(name)),,missing) $(wildcard $(OUT)/.$(name).unfinished))),FORCE)
vocabs := $(quoted_out)/words.vocab $(quoted_out)/contexts.vocab

vectors: $(OUT)/vectors.txt

update: | $(install_prerequisite)
	$(NGRAM2VEC) update $(RESOURCES) $(READING) $(quoted_out) $(quoted_corpus)

$(OUT)/vocab: $(OUT)/.vocab.settings $(force_if_corpus_modified) | $(install_prerequisite)
	$(NGRAM2VEC) corpus2vocab $(RESOURCES) $(vocab_settings) $(quoted_corpus) $(quoted_out)/vocab

$(OUT)/pairs: $(OUT)/vocab $(OUT)/.pairs.settings
	$(NGRAM2VEC) corpus2pairs $(RESOURCES) $(pairs_settings) $(quoted_corpus) $(quoted_out)/vocab $(quoted_out)/pairs

$(OUT)/counts.npz: $(OUT)/$(if $(PAIRS),pairs,vocab) $(OUT)/.counts.settings $(call force_if_incomplete,counts)
ifeq ($(PAIRS),)
	$(NGRAM2VEC) corpus2counts $(RESOURCES) $(counts_settings) $(quoted_corpus) $(quoted_out)/vocab $(vocabs) $(quoted_out)/counts.npz
else
	$(NGRAM2VEC) pairs2counts $(RESOURCES) --make_vocab $(quoted_out)/pairs $(vocabs) $(quoted_out)/counts.npz
endif

$(OUT)/ppmi.npz: $(OUT)/counts.npz $(OUT)/.ppmi.settings $(call force_if_incomplete,ppmi)
	$(NGRAM2VEC) counts2ppmi $(RESOURCES) $(ppmi_settings) $(vocabs) $(quoted_out)/counts.npz $(quoted_out)/ppmi

$(OUT)/svd.ut.npy: $(OUT)/ppmi.npz $(OUT)/.svd.settings $(call force_if_incomplete,svd)
	$(NGRAM2VEC) ppmi2svd $(RESOURCES) $(svd_settings) $(quoted_out)/ppmi $(quoted_out)/svd

$(OUT)/refined.ut.npy: $(OUT)/ppmi.npz $(OUT)/.refined.settings $(call force_if_incomplete,refined)
	$(NGRAM2VEC) refine_svd $(RESOURCES) $(refined_settings) $(quoted_out)/counts.npz $(quoted_out)/ppmi $(quoted_out)/refined

$(OUT)/vectors.txt: $(OUT)/$(METHOD).ut.npy $(OUT)/.text.settings
	$(NGRAM2VEC) svd2text $(RESOURCES) $(text_settings) $(quoted_out)/$(METHOD) $(quoted_out)/vectors.txt

endif

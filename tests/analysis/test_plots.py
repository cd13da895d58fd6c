import itertools
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import make_labels, read_file, write_file

import ngram2vec
from ngram2vec import Vectors

font_manager = pytest.importorskip("matplotlib.font_manager")


def test_labels_do_not_overlap_even_where_points_coincide():
    rows = np.repeat(np.random.default_rng(0).normal(size=(4, 5)), 30, axis=0)
    figure = ngram2vec.plot_map(Vectors.of(make_labels(120, "a-long-label-"), rows), ["a-long-label-0"], 119)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == 120
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_one_string_is_one_word():
    figure = ngram2vec.plot_map(Vectors.of(["a", "b", "ab"], np.eye(3)), "ab", neighbours=0)
    assert [text.get_text() for text in figure.axes[0].texts] == ["ab"]


def test_labels_are_not_parsed_as_markup(run_command):
    words = [r"$\nonsense{$", "--><script>&", "a_b^c", "bell\a"]
    ngram2vec.save_vectors(Vectors.of(words, np.eye(4) + 1), "vectors")
    run_command("plot map vectors map.svg a_b^c")
    assert not [node for node in ElementTree.parse("map.svg").iter() if "script" in node.tag]


def test_missing_font_error_names_the_character(assert_fails, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    assert_fails(f"plot map {write_file('vectors', '猫 1 2')} map.png 猫", "猫", "Noto Sans CJK")


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_uses_an_installed_font(run_command):
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("no CJK font is installed")
    run_command(f"plot map {write_file('vectors', '猫 1 2')} map.png 猫")
    assert read_file("map.png").startswith(b"\x89PNG")


def test_spectrum_plots_the_singular_values(run_command, assert_fails, stage_files, monkeypatch):
    values = np.load("svd.s.npy")
    np.testing.assert_array_equal(ngram2vec.plot_spectrum(values).axes[0].lines[0].get_ydata(), values)
    run_command("plot spectrum svd spectrum.png")
    assert read_file("spectrum.png").startswith(b"\x89PNG")
    assert_fails("plot spectrum svd spectrum.jpg", ".png or .svg", status=2)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert_fails("plot spectrum svd other.png", "pip install matplotlib")


def test_a_figure_displays_itself_in_a_notebook():
    figure = ngram2vec.plot_spectrum(np.array([3.0, 2, 1]))
    ngram2vec.save_plot(figure, "spectrum.png")
    assert figure._repr_png_() == read_file("spectrum.png")

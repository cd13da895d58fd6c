"""The suite that times the XML, HTML, vertical and archive readers on the speeches of ungd/."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

from harness import Bench
from tables import Table

INVALID_IN_XML = re.compile("[\0-\b\v\f\x0e-\x1f\ufffe\uffff]")
TEI = (
    "<TEI><teiHeader><fileDesc><titleStmt><title>{0}</title></titleStmt></fileDesc></teiHeader><text>{1}</text></TEI>\n"
)
ANNOTATED_WORD = '<w lemma="{0}" msd="UPosTag=NOUN|Number=Sing" pos="NN" xml:id="{1}">{0}</w>\n'


def iter_speeches(paths: list[Path]) -> Iterator[tuple[str, list[str]]]:
    for path in paths:
        text = INVALID_IN_XML.sub(" ", path.read_text("utf-8-sig"))
        yield path.stem, escape(text, {'"': "&quot;"}).split("\n")


def format_speech(name: str, lines: list[str], file_name: str) -> str:
    if file_name == "speeches.vert":
        sentences = ("".join(f"{word}\tNN\t{word}\n" for word in line.split()) for line in lines)
        return f'<doc id="{name}">\n' + "".join(f"<s>\n{sentence}</s>\n" for sentence in sentences) + "</doc>\n"
    if file_name == "annotated.xml":
        lines = [
            "".join(ANNOTATED_WORD.format(word, f"{name}.{row}.{index}") for index, word in enumerate(line.split()))
            for row, line in enumerate(lines)
        ]
    paragraphs = "".join(f"<p>{line}</p>\n" for line in lines)
    return paragraphs if file_name == "speeches.html" else TEI.format(name, paragraphs)


def write_speeches(paths: list[Path], output_path: Path) -> None:
    if output_path.suffix == ".zip":
        with zipfile.ZipFile(output_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in paths:
                archive.write(path, path.name)
        return
    is_xml = output_path.suffix == ".xml"
    with output_path.open("w", encoding="utf-8") as file:
        file.write("<teiCorpus>" if is_xml else "")
        file.writelines(format_speech(name, lines, output_path.name) for name, lines in iter_speeches(paths))
        file.write("</teiCorpus>" if is_xml else "")


def benchmark_tagged_formats(bench: Bench) -> None:
    """Time a vocabulary from one TEI, HTML, vertical or zip file at two sizes, with --memory_size 0.5."""
    paths = sorted((bench.data_directory / "ungd").glob("*/[!.]*.txt"))
    table = Table("vocabulary", "MB", "a tenth", "MB", "all")
    strides = {"speeches.xml": 1, "annotated.xml": 15, "speeches.html": 4, "speeches.vert": 2, "speeches.zip": 1}
    for name, stride in strides.items():
        cells = []
        for sample in (paths[:: 10 * stride], paths[::stride]):
            write_speeches(sample, path := bench.work_directory / name)
            command = f"corpus2vocab --jobs 2 --memory_size 0.5 {name} vocab"
            cells += [f"{path.stat().st_size / 1e6:.0f}", bench.time_command(command, "vocab")]
        table.add_row(name, *cells)
        bench.remove_files(name)

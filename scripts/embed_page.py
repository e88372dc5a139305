"""Joins the parts of the model view with the layout library, as one C++ string: embed_page.py FOLDER OUTPUT."""

import re
import sys
from importlib import metadata
from pathlib import Path

LIBRARY = "XStatic-Dagre-D3"


def layout_library() -> str:
    """A minified bundle with dagre in it, after the licences of its parts, which only its full source holds."""
    try:
        folder = Path(str(metadata.distribution(LIBRARY).locate_file("xstatic/pkg/dagre_d3/data")))
    except metadata.PackageNotFoundError:
        sys.exit(f"The build needs the layout library: {sys.executable} -m pip install {LIBRARY}")
    comments = re.findall(r"/\*.*?\*/", (folder / "dagre-d3.js").read_text("utf-8"), re.DOTALL)
    licences = [comment for comment in comments if "Copyright" in comment]
    return "\n".join([*licences, (folder / "dagre-d3.min.js").read_text("utf-8")])


def main() -> None:
    folder, output = map(Path, sys.argv[1:])

    def part(match: re.Match[str]) -> str:
        return layout_library() if match[1] == "dagre" else (folder / match[1]).read_text("utf-8")

    page = re.sub(r"/\* include (\S+) \*/", part, (folder / "page.html").read_text("utf-8"))
    source = f'namespace ranvier::tools {{\nextern const char kPageTemplate[] = R"page({page})page";\n}}\n'
    output.write_text(source, "utf-8")


if __name__ == "__main__":
    main()

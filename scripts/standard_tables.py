"""Writes the tables in src/onnx/standard, from the installed `onnx` package. Run it when that gains an opset."""

from collections import defaultdict
from pathlib import Path

import onnx.defs
from onnx.reference.ops._gguf_codebooks import CODEBOOKS

FOLDER = Path(__file__).parents[1] / "src" / "onnx" / "standard"
HEADING = "// Written by scripts/standard_tables.py.\n"
# Its schema lets it have any attribute.
UNCHECKED = {"LayerNormalization"}


def attributes() -> str:
    versions: dict[tuple[str, str], dict[int, set[str]]] = defaultdict(dict)
    for schema in onnx.defs.get_all_schemas_with_history():
        if schema.domain in ("", "ai.onnx.ml") and schema.name not in UNCHECKED:
            versions[schema.domain, schema.name][schema.since_version] = set(schema.attributes)
    rows = []
    for (domain, name), history in sorted(versions.items()):
        last = None
        for since, names in sorted(history.items()):
            if names != last:
                rows.append(f'{{"{domain}", "{name}", {0 if last is None else since}, "{" ".join(sorted(names))}"}},\n')
            last = names
    return HEADING + "".join(rows)


def codebooks() -> str:
    text = HEADING + "// The codebooks of DequantizePacked, which the standard takes from ggml (MIT licence).\n"
    for name, (width, levels, bits, digits) in CODEBOOKS.items():
        lines = "".join(f'\n    "{digits[at : at + 112]}"' for at in range(0, len(digits), 112))
        title = name.removesuffix("_grid").title()
        text += f"constexpr Codebook k{title}{{{width}, {{{', '.join(map(str, levels))}}}, {bits},{lines}}};\n"
    return text


def tables() -> dict[Path, str]:
    return {FOLDER / "attributes.inc": attributes(), FOLDER / "codebooks.inc": codebooks()}


if __name__ == "__main__":
    for path, table in tables().items():
        path.write_text(table)

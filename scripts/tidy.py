"""Run clang-tidy on C++ sources, and through them on the project's headers.

Nine tenths of its time on a file go to the standard library's headers. So files that are compiled alike, and whose
names do not clash, are joined and checked as one.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CONFIGURATION = Path(__file__).resolve().parent.parent / ".clang-tidy"
MOST_LINES = 2500

# Namespaces are not indented, so a line that starts in the first column declares something.
DECLARED_NAME = re.compile(
    r"^(?!namespace|TEST|using namespace|using [\w:]+;)\w.*?\b(\w+)(?:\(| =| \{| :| final|\{|;|\[)", re.M
)
CHANGES_HEADERS = re.compile(r"^#(define|undef) ", re.M)


@dataclass
class Batch:
    flags: list[str]
    files: dict[Path, str] = field(default_factory=dict)

    def text(self) -> str:
        return "".join(self.files.values())

    def admits(self, flags: list[str], text: str) -> bool:
        joined = self.text()
        return (
            flags == self.flags
            and (joined + text).count("\n") <= MOST_LINES
            and not CHANGES_HEADERS.search(joined + text)
            and set(DECLARED_NAME.findall(joined)).isdisjoint(DECLARED_NAME.findall(text))
        )

    def origin(self, line: int) -> str:
        for path, text in self.files.items():
            if line <= text.count("\n"):
                return f"{path}:{line}"
            line -= text.count("\n")
        return "the end"


def compile_flags(build: Path) -> dict[Path, list[str]]:
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # The build's precompiled headers are another compiler's, and would hide a missing include.
        words = shlex.split(re.sub(r" -include \S+", "", entry["command"]))
        flags[Path(entry["file"]).resolve()] = [word for word in words[1 : words.index("-o")] if word[:2] != "-O"]
    return flags


def make_batches(files: list[Path], build: Path) -> list[Batch]:
    flags_of = compile_flags(build)
    batches: list[Batch] = []
    for path in sorted(file.resolve() for file in files):
        if path not in flags_of:
            sys.exit(f"{path} is not part of the build in {build}")
        text = path.read_text()
        batch = next((batch for batch in batches if batch.admits(flags_of[path], text)), None)
        if batch is None:
            batches.append(batch := Batch(flags_of[path]))
        batch.files[path] = text
    return sorted(batches, key=lambda batch: -len(batch.text()))


def check(batch: Batch, build: Path) -> str:
    """Return the findings."""
    first = next(iter(batch.files))
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.write(batch.text())
        joined.flush()
        source = joined.name if len(batch.files) > 1 else first
        command = ["clang-tidy", "--quiet", f"--config-file={CONFIGURATION}", str(source), "--", *batch.flags]
        done = subprocess.run([*command, f"-iquote{first.parent}"], cwd=build, capture_output=True, text=True)
    if done.returncode == 0:
        return ""
    if len(batch.files) > 1 and "clang-diagnostic-error" in done.stdout:
        files = list(batch.files.items())
        halves = files[: len(files) // 2], files[len(files) // 2 :]
        return "".join(check(Batch(batch.flags, dict(half)), build) for half in halves)
    findings = re.sub(rf"{re.escape(joined.name)}:(\d+)", lambda match: batch.origin(int(match[1])), done.stdout)
    return findings or f"clang-tidy failed on {first}:\n{done.stderr}\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()
    batches = make_batches(args.files, args.build)
    print(f"clang-tidy: {len(args.files)} files in {len(batches)} batches", flush=True)
    failed = False
    with ThreadPoolExecutor(args.jobs) as pool:
        for findings in pool.map(lambda batch: check(batch, args.build), batches):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

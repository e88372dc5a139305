"""Prove Ranvier's CUDA device on this machine, and write one report. `make gpu-kit` ships this as run.py.

It needs Python with NumPy, onnx, ONNX Runtime and PyTorch, and the CUDA libraries. It uses no network, and writes only
under --out. Each job is a process of its own. A part stops before 8 minutes are up, and running it again does the jobs
that have not passed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KIT = Path(__file__).resolve().parent
PART_SECONDS = 460
RESULT = "result: "
SKIPPED = 77
FALLBACK = "without a CUDA graph"
RACES = [f"{network}-{precision}" for network in ("lstm", "resnet50", "bert_base") for precision in ("fp32", "fp16")]
PARTS = ["checks", "cases", "sanitizer", "start", *RACES]
# Of compute-sanitizer, with the graphs that each is given: only the first is trusted with conditional nodes.
TOOLS = {"memcheck": "on", "racecheck": "flat", "synccheck": "flat"}
SANITIZED = ["kernel", "small_product", "convolution", "attention", "persistent_loop"]

Results = dict[str, dict[str, dict[str, str]]]


def jobs_of(part: str) -> list[str]:
    from gpu_kit.checks import CHECKS

    cases = [f"case {file.parent.relative_to(KIT / 'cases')}" for file in sorted(KIT.glob("cases/*/*/case.json"))]
    if part == "checks":
        return [f"check {name}" for name in CHECKS]
    if part == "cases":
        return cases
    if part == "sanitizer":
        checks = [f"{tool} check {name}" for tool in TOOLS for name in SANITIZED]
        checks += ["memcheck check nested_loop_and_branch", "memcheck check growing_cache"]
        return checks + [f"memcheck {case}" for case in cases]
    if part == "start":
        return ["start build", "start load"]
    return [f"race {part.replace('-', ' ')} {batch}" for batch in (1, 32)]


def do_job(words: list[str], out: Path, rehearsal: bool) -> int:
    from gpu_kit import cases, checks, races

    try:
        if words[0] == "check":
            result = checks.CHECKS[words[1]]()
        elif words[0] == "case":
            result = cases.check_case(KIT / "cases" / words[1])
        elif words[0] == "start":
            result = races.time_start(words[1], out / "models")
        else:
            result = races.race(words[1], words[2], int(words[3]), out / "models", rehearsal)
    except checks.Skipped as reason:
        print(f"{RESULT}{reason}")
        return SKIPPED
    print(RESULT + " ".join((result or "").split()))
    return 0


def run_job(job: str, args: argparse.Namespace, deadline: float) -> dict[str, str]:
    words = job.split()
    command = [sys.executable, "-X", "faulthandler", __file__, "--out", str(args.out)]
    environment = os.environ | {"RANVIER_CUDA_LOG": "1", "TORCHINDUCTOR_CACHE_DIR": str(args.out / "inductor")}
    if args.double:
        command += ["--double", str(args.double)]
        environment |= {"RANVIER_CUDA_PATH": str(args.double), "RANVIER_DOUBLE": str(args.double)}
        if words[0] in ("start", "race") and words[1] != "lstm":
            environment["RANVIER_DOUBLE_RUNS_KERNELS"] = "0"
    if words[0] in TOOLS:
        tool = words.pop(0)
        sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin")
        if not sanitizer:
            return {"status": "skipped", "detail": "compute-sanitizer is not installed"}
        # Ranvier and its libraries try calls that may fail, such as algorithms that do not fit.
        command = ["--report-api-errors", "no", *command]
        # It would otherwise give up on a Python that is slow to make its first call.
        command = [sanitizer, "--tool", tool, "--error-exitcode", "1", "--launch-timeout", "0", *command]
        environment |= {"RANVIER_CUDA_TUNING_SECONDS": "0", "RANVIER_CUDA_GRAPHS": TOOLS[tool]}
    if (seconds := deadline - time.monotonic()) < 5:
        return {"status": "not run", "detail": "the part ran out of time; run it again"}

    log = args.out / "logs" / f"{job.replace(' ', '-').replace('/', '-')}.txt"
    with log.open("w") as file:
        try:
            limit = seconds if words[0] == "race" else min(seconds, 150)
            code = subprocess.run(
                [*command, "--job", *words], env=environment, stdout=file, stderr=file, timeout=limit
            ).returncode
        except subprocess.TimeoutExpired:
            return {"status": "FAILED", "detail": f"no answer in {limit:.0f} s; see logs/{log.name}"}
    lines = log.read_text(errors="replace").splitlines()
    detail = next((line.removeprefix(RESULT) for line in lines if line.startswith(RESULT)), "")
    if fallback := next((line for line in lines if FALLBACK in line), None):
        return {"status": "FAILED", "detail": fallback}
    if code in (0, SKIPPED):
        return {"status": "skipped" if code else "passed", "detail": detail}
    errors = [line for line in lines if "Error" in line or "ERROR" in line] or lines or [""]
    return {"status": "FAILED", "detail": f"exit status {code}: {errors[-1][:300]}; see logs/{log.name}"}


def write_report(results: Results, args: argparse.Namespace) -> None:
    (args.out / "results.json").write_text(json.dumps(results, indent=1))
    lines = ["# Ranvier on a GPU"]
    if args.double:
        lines += [
            "",
            "**This is a rehearsal against the driver's double. No GPU was used, and its times mean nothing.**",
        ]
    for part in filter(results.__contains__, PARTS):
        passed = sum(result["status"] == "passed" for result in results[part].values())
        lines += [
            "",
            f"## {part}: {passed} of {len(results[part])} passed",
            "",
            "| Job | Status | Detail |",
            "|---|---|---|",
        ]
        lines += [f"| {job} | {r['status']} | {r['detail'].replace('|', '/')} |" for job, r in results[part].items()]
    (args.out / "report.md").write_text("\n".join(lines) + "\n")


def run_part(part: str, results: Results, args: argparse.Namespace) -> None:
    deadline = time.monotonic() + PART_SECONDS
    done = results.setdefault(part, {})
    jobs = [job for job in jobs_of(part) if args.only in job and done.get(job, {}).get("status") != "passed"]
    workers = min(8, len(os.sched_getaffinity(0))) if part in ("cases", "sanitizer") else 1
    with ThreadPoolExecutor(workers) as pool:
        for job, result in zip(jobs, pool.map(lambda job: run_job(job, args, deadline), jobs)):
            done[job] = result
            print(f"{result['status']:8} {job}  {result['detail'][:400]}", flush=True)
            write_report(results, args)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all of: {' '.join(PARTS)}")
    parser.add_argument("--out", type=Path, default=KIT / "report", help="the folder for report.md, logs and models")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the jobs whose names have this")
    parser.add_argument("--double", type=Path, metavar="FOLDER", help="rehearse against the driver's double there")
    parser.add_argument("--job", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    args.out, args.double = args.out.resolve(), args.double and args.double.resolve()
    sys.path.insert(0, str(args.out / "site"))
    if args.job:
        return do_job(args.job, args.out, bool(args.double))

    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    wheels = [wheel for wheel in KIT.glob("*.whl") if f"-{python}-" in wheel.name or "-abi3-" in wheel.name]
    if not wheels:
        parser.error(f"the kit has no wheel for {python}; make it with that Python as KIT_PYTHON")
    zipfile.ZipFile(wheels[0]).extractall(args.out / "site")
    sys.path_importer_cache.clear()
    for folder in ("logs", "models"):
        (args.out / folder).mkdir(exist_ok=True)
    saved = args.out / "results.json"
    results: Results = json.loads(saved.read_text()) if saved.exists() else {}
    for part in args.parts or PARTS:
        run_part(part, results, args)
    print(f"The report is {args.out / 'report.md'}")
    statuses = [result["status"] for part in args.parts or PARTS for result in results[part].values()]
    return int("FAILED" in statuses or "not run" in statuses)


if __name__ == "__main__":
    sys.exit(main())

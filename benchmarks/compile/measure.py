"""Times the compiler on a small program, without and with idem.

Usage: measure.py quick|full <compiler>
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
BASELINE = "fmt, chrono and thread"
PLAIN = [str(HERE / "plain.cpp")]
WITH_IDEM = {
    "including idem.hpp": ["-include", "idem/idem.hpp", *PLAIN],
    "one guarded call": [str(HERE / "guarded.cpp")],
}


def compile_nanoseconds(compiler: str, arguments: list[str], check: bool) -> int:
    """Linking is not timed; it serves to `check` that the program works."""
    with tempfile.TemporaryDirectory() as folder:
        code, program = f"{folder}/program.o", f"{folder}/program"
        command = [compiler, "-std=c++20", f"-I{HERE.parents[1]}/include", "-c", *arguments, "-o", code]
        start = time.perf_counter_ns()
        subprocess.run(command, check=True)
        elapsed = time.perf_counter_ns() - start
        if check:
            subprocess.run([compiler, code, "-lfmt", "-o", program], check=True)
            if subprocess.check_output([program]) != b"charged 1999\n":
                sys.exit(f"wrong answer: {arguments}")
        return elapsed


def main(effort: str, compiler: str) -> None:
    os.environ["CCACHE_DISABLE"] = "1"
    quick = effort == "quick"
    for round_number in range(1 if quick else 3):
        for level in ["-O0"] if quick else ["-O0", "-O2"]:
            baseline = compile_nanoseconds(compiler, [level, *PLAIN], round_number == 0)
            for name, arguments in WITH_IDEM.items():
                own = compile_nanoseconds(compiler, [level, *arguments], round_number == 0)
                for contender, value in (("idem", own), (BASELINE, baseline)):
                    print(f"Compiling, {level}: {name}\t{contender}\t{value}\tns", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Shows that check_docs finds each fault it is there for."""

import json
import tempfile
import unittest
from pathlib import Path

from check_docs import faults_of


def faults_on(page: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        files = {
            "README.md": page,
            "other.md": "# The `run` call\n## 乐观锁\n## Twice\n## Twice\n```sh\n# comment\n```\n",
            "built.cpp": '#include "part.hpp"\nint main() {\n  first();\n  second();\n  third();\n}\n',
            "part.hpp": "void first();\n",
            "unbuilt.cpp": "void never();\n",
            "commands.json": json.dumps([{"file": str(root / "built.cpp")}]),
        }
        for name, text in files.items():
            (root / name).write_text(text, encoding="utf-8")
        return "\n".join(faults_of(root, root / "commands.json"))


class CheckDocs(unittest.TestCase):
    def test_accepts_compiled_code(self) -> None:
        self.assertEqual(faults_on("```cpp\nfirst();\nsecond();\n```\n\n```cpp\nvoid first();\n```\n"), "")

    def test_refuses_other_code(self) -> None:
        for code in ("void never();", "first();\nthird();", "irst();"):
            self.assertIn("README.md:2: this code is not", faults_on(f"Text\n```cpp\n{code}\n```\n"))

    def test_accepts_links_that_resolve(self) -> None:
        links = "[a](other.md#the-run-call) [b](other.md#乐观锁) [c](other.md#twice-1) [d](#top) `[&](int)`"
        self.assertEqual(faults_on(f"# Top\n{links}\n"), "")

    def test_refuses_other_links(self) -> None:
        self.assertIn("there is no file gone.md", faults_on("[a](gone.md)"))
        self.assertIn("there is no file gone.md", faults_on("[a]: gone.md"))
        self.assertIn("no heading for #comment", faults_on("[a](other.md#comment)"))


if __name__ == "__main__":
    unittest.main()

import unittest
from pathlib import Path
from xml.etree import ElementTree

import chart
import report
from results import Work, parse


def work_of(name: str, **contenders: list[float]) -> Work:
    (work,), _ = parse(f"{name}\t{who}\t{value}\tns" for who, values in contenders.items() for value in values)
    return work


class ReportTest(unittest.TestCase):
    def test_the_ratio_is_of_medians_and_against_the_best_peer(self) -> None:
        work = work_of("Anything", idem=[900, 1000, 1500], slow=[1, 9000, 9000], fast=[2500, 2500, 99999])
        self.assertEqual((work.best_peer, work.ratio, str(work.own)), ("fast", 2.5, "1.00 µs ±30%"))

    def test_the_limit_is_no_peer_and_has_a_ratio_of_its_own(self) -> None:
        work = work_of("Anything", idem=[100], peer=[120], limit=[80])
        self.assertEqual((work.best_peer, work.ratio, work.limit), ("peer", 1.2, 1.5))

    def test_verdicts_follow_the_first_target_that_matches(self) -> None:
        for what, peer, verdict in [
            ("replay", 129, "missed"),
            ("replay", 130, "reached"),
            ("replay", 200, "goal met"),
            ("first call", 199, "missed"),
        ]:
            work = work_of(f"Memory, 2000000 keys, 1 thread: {what}", idem=[100], peer=[peer])
            self.assertEqual(work.verdict, verdict)

    def test_the_manual_has_marks_for_every_block_and_a_second_filling_replaces_the_first(self) -> None:
        works = [
            work_of("Redis, 1 caller: replay", idem=[1], peer=[3]),
            work_of("SQLite transact, 1 thread: replay", idem=[1], peer=[3]),
            work_of("Redis / DedupKey: insert", idem=[1]),
            work_of("Fingerprint of JSON: 1 KiB", idem=[1]),
            work_of("Redis, 20000 rows: replay", **{"idem": [1.0], "empty store": [1.0]}),
        ]
        blocks = {**report.sections(works), "hardware": "Some cores", "chart": "Some bars"}
        self.assertEqual(len(blocks), len(works) + 2)
        page = (Path(__file__).parents[1] / "docs/benchmarks.md").read_text(encoding="utf-8")
        stale = report.filled(page, dict.fromkeys(blocks, "stale"))
        self.assertEqual(report.filled(stale, blocks), report.filled(page, blocks))
        self.assertIn(blocks["scale"], report.filled(page, blocks))

    def test_bars_are_on_a_log_scale_and_a_loss_points_left(self) -> None:
        works = [work_of(f"Redis, {n} callers: replay", idem=[100], peer=[n]) for n in (400, 200, 50)]
        shapes = ElementTree.fromstring(chart.draw(works))
        bars = [shape for shape in shapes if shape.get("fill") in chart.COLOURS.values()][-3:]
        (one, four), (_, two), (start, half) = [(float(bar.attrib["x"]), float(bar.attrib["width"])) for bar in bars]
        self.assertAlmostEqual(four, 2 * two, delta=0.2)
        self.assertAlmostEqual(half, two, delta=0.2)
        self.assertAlmostEqual(start + half, one, delta=0.2)


if __name__ == "__main__":
    unittest.main()

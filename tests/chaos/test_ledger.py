"""The judge of the chaos run finds what it should, and no more."""

import unittest

from ledger import Ledger

ID = "1.1.1"
PUBLISHED = "issued p, confirmed p, connecting a, connecting b"
FINISHED = f"{PUBLISHED}, handed a, done a, acked a"


def judge(story, copies_in_queue=0):
    """The counts of missing ids, duplicates, and handovers after an ack."""
    ledger = Ledger()
    for step in story.split(","):
        ledger.add(*step.split(), ID)
    for _ in range(copies_in_queue):
        ledger.found_in_queue(ID)
    return len(ledger.missing), len(ledger.duplicates), len(ledger.after_ack)


class LedgerTest(unittest.TestCase):
    def test_copies_in_the_queue(self):
        self.assertEqual([judge(PUBLISHED, copies) for copies in (0, 1, 3)],
                         [(1, 0, 0), (0, 0, 0), (0, 2, 0)])

    def test_a_message_whose_consumer_died_at_work_is_missing(self):
        self.assertEqual(judge(f"{PUBLISHED}, handed a"), (1, 0, 0))

    def test_the_work_may_be_done_before_the_confirm(self):
        self.assertEqual(judge("issued p, connecting a, handed a, done a, confirmed p"), (0, 0, 0))

    def test_an_ack_that_may_not_have_arrived_forbids_nothing(self):
        self.assertEqual(judge(f"{PUBLISHED}, handed a, done a, connecting a, handed a"), (0, 1, 0))

    def test_a_handover_on_a_later_connection_is_after_the_ack(self):
        self.assertEqual(judge(f"{FINISHED}, connecting b, handed b"), (0, 1, 1))
        self.assertEqual(judge(f"{FINISHED}, connecting b, handed b, done b, acked b"), (0, 1, 1))

    def test_one_on_an_older_connection_is_so_only_if_that_was_still_alive(self):
        self.assertEqual(judge(f"{FINISHED}, handed b, done b"), (0, 1, 0))
        self.assertEqual(judge(f"{FINISHED}, handed b, done b, acked b"), (0, 1, 1))

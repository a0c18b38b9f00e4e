from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.association.assignment import REACH, UNMATCHED
from resight.association.claims import CERTAIN, Claim, Pair
from resight.association.link_version import LinkVersion
from resight.association.reviews import Review
from resight.association.revision import decide, revise

RULES = dict.fromkeys([("a", "b"), ("b", "c"), ("a", "c")], LinkVersion(LinkScorer(load_model()), (0, 3e-6)))


class MemoryLedger:
    def __init__(self):
        self.pairs, self.stored, self.decisions, self.claims_read = set(), defaultdict(list), {}, 0
        self.reviewed = {}

    def scored_until_us(self, links):
        return {
            link: max((p.later_time_us for p in self.pairs if p.link == link), default=0) for link in links
        }

    def incoming(self, later):
        return {id: [pair for pair in self.pairs if pair.later == id] for id in later}

    def outgoing(self, earlier):
        return {id: [pair for pair in self.pairs if pair.earlier == id] for id in earlier}

    def claims(self, later):
        self.claims_read += len(later)
        return {id: self.stored[id] for id in later}

    def claimants(self, earlier):
        return {
            id: {c.later for own in self.stored.values() for c in own if c.earlier == id} for id in earlier
        }

    def reviews(self, later):
        return {id: self.reviewed[id] for id in later if id in self.reviewed}

    def add(self, reports, pairs, reviews=None):
        revision = revise(self, reports, pairs, RULES, reviews)
        self.reviewed.update(revision.reviews)
        self.pairs.update(pairs)
        self.stored.update(revision.claims)
        self.decisions.update(revision.decisions)


@given(st.integers(0, 2**32), st.sampled_from([0.1, 0.3, 0.9]), st.sampled_from([0, 0.3]))
def test_any_order_of_arrival_settles_as_deciding_all_at_once(seed, alike_share, late_share):
    random = np.random.default_rng(seed)
    times = {f"{camera}{n}": n + int(random.integers(3)) for camera in "abc" for n in range(25)}
    late = {id: bool(random.random() < late_share) for id in times}
    pairs = []
    for earlier, later in ((earlier, later) for earlier in times for later in times):
        if (link := (earlier[0], later[0])) in RULES and 0 < times[later] - times[earlier] <= 3:
            scores = random.normal(8 if random.random() < alike_share else -5, 3), random.normal(-4, 2)
            pairs.append(
                Pair(
                    earlier, later, link, times[earlier], times[later], *scores, late[earlier] or late[later]
                )
            )

    ledger, arrived = MemoryLedger(), set()
    for batch in np.array_split(random.permutation(list(times)), random.integers(5, 60)):
        new = set(batch.tolist())
        arrived |= new
        due = [
            pair
            for pair in pairs
            if {pair.earlier, pair.later} <= arrived and {pair.earlier, pair.later} & new
        ]
        for _ in range(random.integers(1, 3)):  # handlers may run twice
            ledger.add(new, due)

    expected = decide(pairs, RULES)
    assert ledger.decisions == {id: expected.get(id, UNMATCHED) for id in times}
    matched = [decision.matched_report for decision in expected.values() if decision.matched_report]
    assert len(matched) == len(set(matched))


@given(st.integers(0, 2**32))
def test_a_persons_word_stands_whatever_arrives_and_in_whatever_order(seed):
    random = np.random.default_rng(seed)
    pairs = [
        Pair(f"a{m}", f"b{n}", ("a", "b"), m, n + 2, random.normal(7, 4), -4)
        for n in range(12)
        for m in (n - 1, n, n + 1)
    ]
    reviews = {
        "b3": Review(confirmed=Claim("a4", "b3", ("a", "b"), 1e-6, CERTAIN, confirmed=True)),
        "b6": Review(continues_none=True),
        "b8": Review(rejected=("a8",)),
    }
    steps = [([pair.later], [pair], None) for pair in pairs] + [
        ([id], [], {id: one}) for id, one in reviews.items()
    ]
    settled = []
    for _ in range(2):
        ledger = MemoryLedger()
        for index in random.permutation(len(steps)):
            ledger.add(*steps[index])
        settled.append(ledger.decisions)
    decisions = settled[0]
    assert decisions == settled[1]
    assert [id for id, one in decisions.items() if one.matched_report == "a4"] == ["b3"]
    assert (decisions["b3"].probability, decisions["b3"].review) == (1, "confirmed")
    assert (decisions["b6"].status, decisions["b6"].review) == ("unmatched", "rejected")
    assert "a8" not in [candidate.report for candidate in decisions["b8"].candidates]


def test_an_endless_chain_of_look_alikes_is_revised_only_nearby():
    ledger, everything = MemoryLedger(), []
    for n in range(6 * REACH):
        pairs = [Pair(f"a{m}", f"b{n}", ("a", "b"), m, n + 2, 8 + 0.3 * (n + m) % 5, -4) for m in (n, n + 1)]
        ledger.claims_read = 0
        ledger.add([f"b{n}"], pairs)
        everything += pairs
    assert ledger.claims_read <= 2 * REACH + 1
    assert ledger.decisions == decide(everything, RULES)

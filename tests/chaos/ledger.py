"""What a set-up's journal and queue add up to. An id is ROUND.PROCESS.SERIAL."""

import collections


def round_of(message_id):
    return int(message_id.partition(".")[0])


class Ledger:
    def __init__(self):
        self.unconfirmed = collections.defaultdict(dict)  # by publisher, each an ordered set
        self.newest_round = collections.Counter()  # by publisher, of its last confirm
        self.confirmed = set()
        self.missing = set()  # confirmed, and so far neither done nor found in the queue
        self.duplicates = []  # an id for each copy in the queue or handover, after its first
        self.after_ack = []  # those of the handovers that an ack should have prevented
        self._arrived, self._done = set(), set()
        self._acked_at = {}
        self._connected_at = {}
        self._blamed = set()
        self._now = 0

    def add(self, event, who, message_id):
        self._now += 1
        getattr(self, f"_on_{event}")(who, message_id)

    def found_in_queue(self, message_id):
        self._arrive(message_id)
        self._on_done(None, message_id)

    def _arrive(self, message_id):
        if message_id in self._arrived:
            self.duplicates.append(message_id)
        self._arrived.add(message_id)

    def _on_connecting(self, who, _):
        self._connected_at[who] = self._now

    def _on_issued(self, who, message_id):
        self.unconfirmed[who][message_id] = None

    def _on_confirmed(self, who, message_id):
        del self.unconfirmed[who][message_id]
        self.newest_round[who] = round_of(message_id)
        self.confirmed.add(message_id)
        if message_id not in self._done:
            self.missing.add(message_id)

    def _on_handed(self, who, message_id):
        """On an older connection, it may have lain in the socket since before the ack."""
        self._arrive(message_id)
        if self._acked_at.get(message_id, self._now) < self._connected_at[who]:
            self._blame(who, message_id)

    def _on_done(self, _, message_id):
        self._done.add(message_id)
        self.missing.discard(message_id)

    def _on_acked(self, who, message_id):
        """A second ack that got through shows that its connection outlived the first."""
        if self._acked_at.setdefault(message_id, self._now) < self._now:
            self._blame(who, message_id)

    def _blame(self, who, message_id):
        """Once for each connection, since both rules may catch the same handover."""
        handover = (self._connected_at[who], message_id)
        if handover not in self._blamed:
            self._blamed.add(handover)
            self.after_ack.append(message_id)

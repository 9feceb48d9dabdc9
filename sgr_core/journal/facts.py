"""The facts that agents remember about an owner. They last across threads, and outlive the runs that saved them."""

import hashlib
import time
import unicodedata

from sgr_core import events as ev
from sgr_core.errors import UsageError
from sgr_core.journal.database import Connection
from sgr_core.journal.queries import JournalReader, storable

MAX_FACTS = 1000  # of one owner
INSERT_FACT = "INSERT INTO facts (resource_id, id, text, created) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"


class Facts:
    def __init__(self, journal: JournalReader) -> None:
        self._journal = journal

    async def of(self, resource_id: str) -> list[ev.Fact]:
        """Return an owner's facts, newest first."""
        select = "SELECT id, text, created FROM facts WHERE resource_id = ? ORDER BY num DESC"
        rows = await self._journal.select(select, resource_id)
        return [ev.Fact(id=key, text=text, created=created) for key, text, created in rows]

    async def owners(self, limit: int) -> list[tuple[str, int]]:
        """Return the owners whose facts were added to last, each with the number of their facts."""
        select = "SELECT resource_id, count(*) FROM facts GROUP BY resource_id ORDER BY max(num) DESC LIMIT ?"
        return await self._journal.select(select, limit)

    async def add(self, resource_id: str, text: str) -> None:
        """Save a fact, unless the owner has it already."""
        text = storable(" ".join(text.split()))
        owner, key = storable(resource_id), _id_of(text)

        def job(db: Connection) -> bool:
            others = "SELECT count(*) FROM facts WHERE resource_id = ? AND id <> ?"
            has_room = bool(db.execute(others, [owner, key]).fetchone()[0] < MAX_FACTS)
            if has_room:
                db.execute(INSERT_FACT, [owner, key, text, time.time()])
            return has_room

        if not await self._journal.submit(job, writing=True):
            raise UsageError(f"this user has {MAX_FACTS} facts, which is the limit; forget one first")

    async def remove(self, resource_id: str, text: str) -> bool:
        """Delete the fact with this text, and tell whether there was one."""
        return bool(await self.delete(resource_id, _id_of(storable(text))))

    async def delete(self, resource_id: str, fact_id: str | None = None) -> int:
        """Delete one of an owner's facts, or all of them, and return their number."""
        delete = "DELETE FROM facts WHERE resource_id = ? AND id = coalesce(?, id) RETURNING id"
        return len(await self._journal.select(delete, resource_id, fact_id, writing=True))


def _id_of(text: str) -> str:
    """Texts that differ only in case, spaces or a final full stop are the same fact."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".。")
    return hashlib.sha256(plain.encode()).hexdigest()[:12]

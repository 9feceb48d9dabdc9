"""Ranks passages by their full-text score and their embedding together."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sgr_core.errors import ToolError
from sgr_core.tools.builtin.documents.store import Store
from sgr_core.tools.builtin.documents.terms import terms

Vectors = NDArray[np.float32]
CANDIDATES = 200  # from the full-text index; any other passage counts as matching no term
EMBEDDING_WEIGHT = 0.5
GOOD_SHARE = 0.2


class _Loaded(NamedTuple):
    revision: int
    ids: list[int]
    matrix: Vectors


class HybridSearch:
    """`model` tells this model's vectors from others in an index, and `encode` gives one for each text."""

    def __init__(self, model: str, encode: Callable[[list[str]], Any]) -> None:
        self.model, self._encode = model, encode
        self._loaded: _Loaded | None = None

    def embed(self, texts: list[str]) -> Vectors:
        """Return a vector of length 1 for each text."""
        vectors = np.asarray(self._encode(texts), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise ToolError("the embedding model did not give one vector for each text")
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)

    def best(self, store: Store, query: str, limit: int) -> list[int]:
        """Return the ids of the best passages."""
        _, ids, matrix = self._load(store)
        if not ids:
            return []
        (wanted,) = self.embed([query])
        if matrix.size != len(ids) * len(wanted):
            raise ToolError("the embedding model has changed the size of its vectors; delete the index")
        similarity = matrix.reshape(len(ids), -1) @ wanted
        matches = store.matches(query, max(CANDIDATES, limit))
        bm25 = np.array([matches.get(number, 0.0) for number in ids])
        # A passage that shares only a few n-grams with the query may still be the best match. It must not get the
        # full score, so BM25 is measured against what a passage with a good share of rare terms would get.
        good_match = GOOD_SHARE * len(set(terms(query))) * math.log(len(ids))
        # Models differ in how similar they find unrelated texts, so similarity counts from its mean.
        scores = _scaled(bm25, good_match) + EMBEDDING_WEIGHT * _scaled(similarity - similarity.mean())
        return [ids[position] for position in np.argsort(-scores, kind="stable")[:limit]]

    def _load(self, store: Store) -> _Loaded:
        loaded = self._loaded
        if not loaded or loaded.revision != store.revision:
            ids, data = [], bytearray()
            for number, vector in store.vectors(self.model):
                ids.append(number)
                data += vector
            self._loaded = loaded = _Loaded(store.revision, ids, np.frombuffer(data, np.float32))
        return loaded


def _scaled(scores: NDArray[Any], good: float = 0) -> NDArray[Any]:
    """Scale scores so that the best is 1, or less if it is below `good`."""
    return np.asarray(scores / max(float(scores.max()), good, 1e-9))

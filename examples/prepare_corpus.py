"""Prepares made-up text for training, for five minutes: cleans it, drops near-duplicates, tokenises, packs.

It has a fault for a profiler to find: the tokeniser splits every word afresh, though most words recur.
"""

from __future__ import annotations

import array
import queue
import random
import re
import threading
import time
import unicodedata
import zlib
from collections import deque

RUN_SECONDS = 300
SYLLABLES = [consonant + vowel for consonant in "bdgklmnprst" for vowel in "aeiou"]
WORDS_PER_DOCUMENT = 400
DOCUMENTS_PER_SHARD = 40
SIGNATURE_SALTS = range(8)
MARKUP = re.compile(r"<[^>]+>")


class Crawl:
    """Pages of words with a natural language's skew. One page in eight repeats an earlier one."""

    def __init__(self) -> None:
        self._words = ["".join(random.choices(SYLLABLES, k=random.randint(1, 5))) for _ in range(2000)]
        self._weights = [1 / rank for rank in range(1, len(self._words) + 1)]
        self._recent: deque[str] = deque(maxlen=50)

    def next_page(self) -> str:
        if self._recent and random.random() < 1 / 8:
            return random.choice(self._recent)
        words = random.choices(self._words, self._weights, k=WORDS_PER_DOCUMENT)
        self._recent.append(f"<html><p>{' '.join(words).title()}</p></html>")
        return self._recent[-1]


def clean(page: str) -> list[str]:
    text = unicodedata.normalize("NFKC", MARKUP.sub(" ", page))
    return "".join(character for character in text.lower() if character.isprintable()).split()


def min_hash(words: list[str]) -> tuple[int, ...]:
    shingles = [" ".join(words[start : start + 3]).encode() for start in range(len(words) - 2)]
    return tuple(min(zlib.crc32(shingle, salt) for shingle in shingles) for salt in SIGNATURE_SALTS)


class Tokeniser:
    """Byte-pair encoding with a fixed list of merges."""

    def __init__(self) -> None:
        pieces = [*"abdegiklmnoprstu", *SYLLABLES, *(a + b for a in SYLLABLES[::2] for b in SYLLABLES[::2])]
        self._ranks = {piece: rank for rank, piece in enumerate(pieces)}

    def encode(self, words: list[str]) -> list[int]:
        return [self._ranks[piece] for word in words for piece in self.split_word(word)]

    def split_word(self, word: str) -> list[str]:
        pieces = list(word)
        while (at := self.best_merge(pieces)) is not None:
            pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
        return pieces

    def best_merge(self, pieces: list[str]) -> int | None:
        best_at, best_rank = None, len(self._ranks)
        for at in range(len(pieces) - 1):
            rank = self._ranks.get(pieces[at] + pieces[at + 1], best_rank)
            if rank < best_rank:
                best_at, best_rank = at, rank
        return best_at


def build_shard(crawl: Crawl, tokeniser: Tokeniser, seen: set[tuple[int, ...]]) -> list[int]:
    tokens = []
    for _ in range(DOCUMENTS_PER_SHARD):
        words = clean(crawl.next_page())
        if (signature := min_hash(words)) not in seen:
            seen.add(signature)
            tokens += tokeniser.encode(words)
    return tokens


def pack_shards(shards: queue.Queue[list[int]]) -> None:
    while True:
        tokens = shards.get()
        packed = zlib.compress(array.array("I", tokens).tobytes(), 9)
        print(f"packed {len(tokens)} tokens into {len(packed)} bytes", flush=True)


def main() -> None:
    shards: queue.Queue[list[int]] = queue.Queue(maxsize=4)
    threading.Thread(target=pack_shards, args=(shards,), name="packer", daemon=True).start()
    crawl, tokeniser = Crawl(), Tokeniser()
    seen: set[tuple[int, ...]] = set()
    end = time.monotonic() + RUN_SECONDS
    while time.monotonic() < end:
        shards.put(build_shard(crawl, tokeniser, seen))


if __name__ == "__main__":
    main()

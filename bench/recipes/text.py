"""text-168k: MPNet embeddings of short phrases from WordNet and the GCIDE dictionary.

The phrases are short because the time goes with the token count.
"""

import gzip
import hashlib
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from recipes.saving import atomically, save_array

MODEL = "sentence-transformers/all-mpnet-base-v2"
ROWS = 168_343
QUERIES = 1_000
CHUNK = 4_096
BATCH_TOKENS = 1_024
WORDNET = Path("/usr/share/wordnet")
GCIDE = Path("/usr/share/dictd/gcide.dict.dz")
PLAIN_PHRASE = re.compile(r"[a-z][a-z',-]*( [a-z][a-z',-]*){2,6}")


def wordnet_phrases() -> Iterator[str]:
    for part in ("noun", "verb", "adj", "adv"):
        for line in (WORDNET / f"data.{part}").read_text("latin-1").splitlines():
            yield from line.partition(" | ")[2].replace('"', "").split(";")


def gcide_phrases() -> Iterator[str]:
    text = gzip.decompress(GCIDE.read_bytes()).decode("latin-1")
    for paragraph in text.split("\n\n"):
        # Only whole clauses: a full stop inside one is usually an abbreviation's.
        for clause in re.split(r";|\.\s+(?=[A-Z\[])|\]", paragraph):
            if not clause.strip().startswith("as,"):
                yield clause


def chosen_phrases() -> list[str]:
    """Distinct phrases of three to seven words, in the order of their hashes."""
    tidy = {" ".join(p.lower().split()) for p in (*wordnet_phrases(), *gcide_phrases())}
    plain = [phrase for phrase in tidy if PLAIN_PHRASE.fullmatch(phrase)]
    if len(plain) < ROWS + QUERIES:
        sys.exit(f"the dictionaries gave {len(plain)} phrases, and {ROWS + QUERIES} are needed")
    return sorted(plain, key=lambda p: hashlib.sha256(p.encode()).digest())[: ROWS + QUERIES]


class Embedder:
    def __init__(self) -> None:
        import torch
        from transformers import AutoModel, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModel.from_pretrained(MODEL).float().eval()
        linear = torch.nn.functional.linear
        for layer in self.model.modules():
            if not isinstance(layer, torch.nn.Linear):
                continue
            weight, bias = layer.weight.detach(), layer.bias.detach()
            if torch.cpu._is_avx512_bf16_supported():  # 2.5 times as fast as float32
                halved = weight.bfloat16()
                layer.forward = lambda x, w=halved, b=bias: linear(x.bfloat16(), w).float() + b
            else:  # oneDNN is twice as fast as MKL on AMD's processors
                packed = weight.to_mkldnn()
                layer.forward = lambda x, w=packed, b=bias: linear(x.to_mkldnn(), w).to_dense() + b

    def __call__(self, phrases: list[str]) -> NDArray[np.float32]:
        import torch

        tokens = self.tokenizer(phrases)["input_ids"]
        lengths = np.array([len(ids) for ids in tokens])
        vectors = np.empty((len(phrases), self.model.config.hidden_size), np.float32)
        for length in np.unique(lengths):  # batches of one length need no padding
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, -(-len(rows) * length // BATCH_TOKENS)):
                with torch.inference_mode():
                    states = self.model(torch.tensor([tokens[i] for i in batch])).last_hidden_state
                vectors[batch] = torch.nn.functional.normalize(states.mean(dim=1)).numpy()
        return vectors


def save_table(path: Path, vectors: NDArray[np.float32], first_id: int) -> None:
    ids = [f"t{first_id + row:06}" for row in range(len(vectors))]
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    table = pa.table({"_row_id": ids, "vector": column}, metadata={"model": MODEL})
    with atomically(path) as partial:
        pq.write_table(table, partial, compression="zstd", row_group_size=16_384)


def make(folder: Path) -> None:
    phrases = chosen_phrases()
    chunks = {at: folder / "parts" / f"{at}.npy" for at in range(0, len(phrases), CHUNK)}
    embed = Embedder()
    for first, path in chunks.items():
        if not path.exists():
            print(f"embedding with {MODEL}: {first:,} of {len(phrases):,}", flush=True)
            save_array(path, embed(phrases[first : first + CHUNK]))
    vectors = np.concatenate([np.load(path) for path in chunks.values()])
    save_table(folder / "corpus.parquet", vectors[:ROWS], 0)
    save_table(folder / "queries.parquet", vectors[ROWS:], ROWS)
    save_array(folder / "corpus.npy", vectors[:ROWS])
    save_array(folder / "queries.npy", vectors[ROWS:])
    shutil.rmtree(folder / "parts")

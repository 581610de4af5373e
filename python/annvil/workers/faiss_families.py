"""The kinds of faiss index: their build parameters, and an empty index for a setting."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import faiss

from .engine import Data
from .errors import RefusedError, plain
from .faiss_knobs import RERANK, knobs_of, layers
from .settings import (
    EF,
    EF_CONSTRUCTION,
    GRAPH_BUILDS,
    NLIST,
    NPROBE,
    M,
    Parameter,
    Setting,
    distinct,
    list_count,
)

PQ_M = Parameter("pq_m", "build")
PQ_BITS = Parameter("pq_bits", "build", ("nbits",), most=12)
RESIDUAL = Parameter("residual", "build", ("by_residual",), choices=(False, True))
REFINE = Parameter("refine", "build", choices=(False, True))
BITS = Parameter("bits", "build", most=65_536)
CODES = Parameter(
    "codes",
    "build",
    choices=("8bit", "8bit_direct", "8bit_uniform", "6bit", "4bit", "fp16", "bf16"),
)


class Family(ABC):
    parameters: Sequence[Parameter]

    def __init__(self, data: Data) -> None:
        self.data = data
        # Unit vectors rank alike under both metrics, but a code's error counts for less under L2.
        self.metric = faiss.METRIC_INNER_PRODUCT if data.metric == "ip" else faiss.METRIC_L2

    @abstractmethod
    def builds(self) -> list[Setting]:
        """Complete settings, the usual one first."""

    @abstractmethod
    def empty(self, build: Setting) -> faiss.Index: ...

    def outline(self, build: Setting) -> faiss.Index:
        """An index with the same search parameters, which is quick to make."""
        return self.empty(build)

    def least_training_rows(self, build: Setting) -> int:
        return 1


class Hnsw(Family):
    parameters = (M, EF_CONSTRUCTION, EF)

    def builds(self) -> list[Setting]:
        return GRAPH_BUILDS

    def empty(self, build: Setting) -> faiss.Index:
        metric = faiss.METRIC_L2 if self.data.metric == "l2" else faiss.METRIC_INNER_PRODUCT
        index = faiss.IndexHNSWFlat(self.data.dim, build["M"], metric)
        index.hnsw.efConstruction = build["ef_construction"]
        return index


class HnswSq(Family):
    parameters = (M, EF_CONSTRUCTION, CODES, REFINE, EF, RERANK)

    def builds(self) -> list[Setting]:
        coded = [build | {"codes": "8bit", "refine": True} for build in GRAPH_BUILDS]
        return [coded[0], GRAPH_BUILDS[0] | {"codes": "fp16", "refine": False}, *coded[1:]]

    def empty(self, build: Setting) -> faiss.Index:
        codes = getattr(faiss.ScalarQuantizer, f"QT_{build['codes']}")
        index = faiss.IndexHNSWSQ(self.data.dim, codes, build["M"], self.metric)
        index.hnsw.efConstruction = build["ef_construction"]
        return faiss.IndexRefineFlat(index) if build["refine"] else index


class IvfPq(Family):
    def __init__(self, data: Data, fast_scan: bool) -> None:
        super().__init__(data)
        self.fast_scan = fast_scan
        shape = (NLIST.up_to(data.rows), PQ_M.up_to(data.dim), *([] if fast_scan else [PQ_BITS]))
        self.parameters = (*shape, RESIDUAL, REFINE, NPROBE, RERANK)

    def setting(self, lists: float, part_dim: int, residual: bool) -> Setting:
        return {
            "nlist": list_count(self.data.rows, lists),
            "pq_m": -(-self.data.dim // part_dim),
            **({} if self.fast_scan else {"pq_bits": 8}),
            "residual": residual,
            "refine": True,
        }

    def builds(self) -> list[Setting]:
        if self.fast_scan:
            # With residuals it makes a table for every list, which on wide rows is far slower.
            shapes = [(2, 2, False), (2, 4, False), (4, 2, False), (1, 2, False), (2, 2, True)]
            shapes += [(2, 1, False)]
        else:
            part = 4 if self.data.dim <= 256 else 8  # each part trains 256 centroids
            scales = [(2, part), (2, 2 * part), (4, part), (1, part), (2, part // 2)]
            shapes = [(lists, dims, True) for lists, dims in scales]
        return distinct(self.setting(*shape) for shape in shapes)

    def empty(self, build: Setting) -> faiss.Index:
        dim, parts = self.data.dim, build["pq_m"]
        # "np" leaves out the slow training of polysemous codes, which no search here uses.
        codes = "4fs" if self.fast_scan else f"{build['pq_bits']}np"
        recipe = [f"IVF{build['nlist']}", f"PQ{parts}x{codes}"]
        if dim % parts:
            recipe.insert(0, f"Pad{dim + -dim % parts}")
        if build["refine"]:
            recipe.append("RFlat")
        index = faiss.index_factory(dim, ",".join(recipe), self.metric)
        *_, lists = layers(index)
        lists.by_residual = build["residual"]
        if not self.fast_scan:  # the default sample, four times this, takes minutes on wide rows
            lists.pq.cp.max_points_per_centroid = 64
        return index

    def least_training_rows(self, build: Setting) -> int:
        return 1 << int(build.get("pq_bits", 4))


class Lsh(Family):
    parameters = (BITS, RERANK)

    def builds(self) -> list[Setting]:
        bits = min(1024, max(256, -(-self.data.dim // 64) * 64))
        return [{"bits": count} for count in (bits, 2 * bits, bits // 2, 4 * bits, bits // 4)]

    def empty(self, build: Setting) -> faiss.Index:
        codes = faiss.IndexLSH(self.data.dim, build["bits"], True, True)
        codes.metric_type = self.metric  # bits ignore it, but the refinement takes it from here
        return faiss.IndexRefineFlat(codes)

    def outline(self, build: Setting) -> faiss.Index:
        return faiss.IndexRefineFlat(faiss.IndexFlatL2(self.data.dim))  # draws no rotation


class Factory(Family):
    def __init__(self, data: Data, recipe: str) -> None:
        super().__init__(data)
        self.recipe = recipe
        index = self.empty({})
        self.has_graph = any(graphs(index))
        found = {knob.parameter.name: knob.parameter for knob in knobs_of(index)}
        self.parameters = (*([EF_CONSTRUCTION] if self.has_graph else []), *found.values())

    def builds(self) -> list[Setting]:
        return [{"ef_construction": n} for n in (200, 100, 400)] if self.has_graph else [{}]

    def empty(self, build: Setting) -> faiss.Index:
        try:
            index = faiss.index_factory(self.data.dim, self.recipe, self.metric)
        except RuntimeError as error:
            raise RefusedError(f"faiss cannot make '{self.recipe}': {plain(error)}") from error
        if "ef_construction" in build:
            for graph in graphs(index):
                graph.efConstruction = build["ef_construction"]
        return index


def graphs(index: faiss.Index) -> Iterator[faiss.HNSW]:
    return (layer.hnsw for layer in layers(index) if isinstance(layer, faiss.IndexHNSW))

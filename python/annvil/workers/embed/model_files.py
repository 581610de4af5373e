"""A model's files, from a folder or from Hugging Face, and what its configuration says."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

from ..errors import RefusedError, plain

CONFIGURATION = [
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "*Pooling/config.json",
]
ONNX_FILES = ["onnx/model.onnx", "model.onnx"]
# The E5 models give their prompts only in prose.
E5_NAME = re.compile(r"(.*/)?(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?/?")
E5_PROMPTS = {"query": "query: ", "passage": "passage: "}


class ModelFiles:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_local = Path(name).is_dir()
        if not self.is_local and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
            raise RefusedError("it is neither a folder nor a name on Hugging Face")
        # sentence-transformers lets its own models go by their short names.
        self.source = name if self.is_local or "/" in name else f"sentence-transformers/{name}"
        self.folder = self.fetch(CONFIGURATION)
        self.config = self.read("config.json")
        self.modules: list[dict[str, str]] = self.read("modules.json") or []
        if not self.config and not self.modules:
            raise RefusedError("it has neither config.json nor modules.json, so it is no model")
        for module in self.modules:
            if not module["type"].startswith("sentence_transformers."):
                raise RefusedError(
                    f"it needs code of its own ({module['type']}), which annvil never runs; "
                    "embed the queries yourself"
                )

    def fetch(self, patterns: list[str]) -> Path:
        if self.is_local:
            return Path(self.name)
        from huggingface_hub import snapshot_download

        try:
            return Path(snapshot_download(self.source, allow_patterns=patterns))
        except Exception as error:
            raise RefusedError(
                f"it is no folder, and Hugging Face does not give {self.source}; check the name "
                f"and the network ({textwrap.shorten(plain(error), 120)})"
            ) from error

    def weights(self, names: list[str]) -> Path | None:
        """The first of these files that the model has. No other is downloaded."""
        for name in names:
            path = self.fetch([name, f"{name}_data"]) / name
            if path.is_file():
                return path
        return None

    def read(self, name: str) -> Any:
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise RefusedError(f"its {name} is not JSON ({error})") from error

    def prompt(self, *names: str) -> str:
        """The first of these that it has, or else its default one."""
        config = self.read("config_sentence_transformers.json")
        prompts = {name: text for name, text in (config.get("prompts") or {}).items() if text}
        if not prompts and E5_NAME.fullmatch(self.name):
            prompts = E5_PROMPTS
        wanted = (*names, config.get("default_prompt_name"))
        return next((str(prompts[name]) for name in wanted if name in prompts), "")

    @property
    def most_tokens(self) -> int:
        """That the network can take. RoBERTa's first two positions are not for tokens."""
        positions = self.config.get("max_position_embeddings") or 512
        stated = self.read("tokenizer_config.json").get("model_max_length") or positions
        return int(min(positions - 2 * ("roberta" in self.config.get("model_type", "")), stated))

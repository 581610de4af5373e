"""Chroma's client, set up so that it reports nothing and runs nothing that the store names."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import chromadb

from ..workers.errors import RefusedError, plain
from .address import PROBES, ask, login_headers, without_login
from .private_copy import private_copy
from .store import ChoiceError, Location, the_one

DATABASE_FILE = "chroma.sqlite3"


class Name(NamedTuple):
    tenant: str
    database: str
    collection: str | None


def name_of(table: str | None) -> Name:
    """From [[TENANT/]DATABASE/]COLLECTION."""
    if table and table.count("/") > 2:
        raise ChoiceError(f"--table is [[TENANT/]DATABASE/]COLLECTION, not '{table}'")
    tenant, database, collection = ["", "", *(table or "").split("/")][-3:]
    return Name(
        tenant or os.environ.get("CHROMA_TENANT") or chromadb.DEFAULT_TENANT,
        database or os.environ.get("CHROMA_DATABASE") or chromadb.DEFAULT_DATABASE,
        collection or None,
    )


def full_name(collection: Any) -> str:
    """As short as `name_of` can read it back, without the environment."""
    parts = [collection.tenant, collection.database, collection.name]
    if collection.tenant != chromadb.DEFAULT_TENANT:
        return "/".join(parts)
    return "/".join(parts[2 if collection.database == chromadb.DEFAULT_DATABASE else 1 :])


def settings(engine: str) -> Any:
    """What is given here outranks the environment, and a .env file is not read."""
    return chromadb.Settings(
        _env_file=None,
        chroma_api_impl=engine,
        anonymized_telemetry=False,
        chroma_otel_collection_endpoint="",
        chroma_otel_granularity=None,
    )


def folder_client(folder: Path, name: Name) -> Any:
    # The engine in Rust reads the ids' pickle as plain data. The one in Python would run its code.
    if int(chromadb.__version__.partition(".")[0]) < 1:
        raise RefusedError(
            f"chromadb {chromadb.__version__} would run code from the folder's pickle; "
            "run: pip install --upgrade chromadb"
        )
    engine = settings("chromadb.api.rust.RustBindingsAPI")
    return chromadb.PersistentClient(str(folder), engine, name.tenant, name.database)


def copy_client(where: Location, name: Name) -> Any:
    path = Path(where.address)
    folder = path.parent if path.name == DATABASE_FILE else path
    if not (folder / DATABASE_FILE).is_file():
        raise RefusedError(f"it has no {DATABASE_FILE}, so it is not the folder of a Chroma store")

    def is_chromas(inner: Path) -> bool:
        """The folder may be a whole project's. A segment's own folder is named by a UUID."""
        return inner.name.startswith(DATABASE_FILE) or inner.parts[0].count("-") == 4

    return folder_client(private_copy(folder, where.scratch, is_chromas), name)


def server_client(where: Location, name: Name) -> Any:
    headers = login_headers(where.address)
    if key := os.environ.get("CHROMA_API_KEY", "").strip():
        headers = {"X-Chroma-Token": key, "Authorization": f"Bearer {key}"} | headers
    # The client would wait for ever, and does not say why it cannot connect.
    status, is_chroma = ask(where.address, PROBES["chroma"], headers, where.timeout_seconds)
    if status in (401, 403):
        raise RefusedError(f"it refused the login (HTTP {status}); a token goes in CHROMA_API_KEY")
    if not is_chroma:
        raise RefusedError("it does not answer as a server of Chroma 1.0 or later does")
    return chromadb.HttpClient(
        without_login(where.address),
        headers=headers,
        settings=settings("chromadb.api.fastapi.FastAPI"),
        tenant=name.tenant,
        database=name.database,
    )


def open_collection(where: Location) -> tuple[Any, Any]:
    """The client, and its collection."""
    name = name_of(where.table)
    try:
        client = (server_client if where.is_server else copy_client)(where, name)
        names = [collection.name for collection in client.list_collections()]
        chosen = the_one("collection", "--table", name.collection, names)
        return client, client.get_collection(chosen, embedding_function=None)
    except (RefusedError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise RefusedError(f"Chroma cannot open it: {plain(error)}") from None


def folder_of(client: Any) -> Path:
    return Path(client.get_settings().persist_directory)


def segment_settings(client: Any, collection: Any) -> dict[str, Any]:
    """The `hnsw:` keys that a folder from before 1.0 is searched with. No call returns them."""
    query = """SELECT key, coalesce(str_value, int_value) FROM segment_metadata
        JOIN segments ON id = segment_id WHERE collection = ?"""
    with closing(sqlite3.connect(folder_of(client) / DATABASE_FILE)) as file:
        return dict(file.execute(query, [str(collection.id)]))


def restarted_with(client: Any, collection: Any, ef_search: int) -> tuple[Any, Any]:
    """Writes to the client's folder, so that must be a private copy."""
    # `collection.modify` would make the collection's embedding function, which may fetch a model.
    client._modify(collection.id, new_configuration={"hnsw": {"ef_search": ef_search}})
    folder, name = folder_of(client), Name(collection.tenant, collection.database, collection.name)
    client.close()
    client = folder_client(folder, name)
    return client, client.get_collection(name.collection, embedding_function=None)

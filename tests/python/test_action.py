"""The GitHub Action's script, outside GitHub: the real annvil and jq, and a stand-in for gh."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ANNVIL, ROOT, annvil, write_index

pytestmark = pytest.mark.release_build

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GH = """
import json, os, pathlib, subprocess, sys
words, store = sys.argv[1:], pathlib.Path("comments.json")
if os.environ["GH_TOKEN"] != "may write" and "--method" in words:
    sys.exit("HTTP 403")
comments = json.loads(store.read_text())
if "--jq" in words:
    sys.exit(subprocess.run(["jq", "-r", words[-1], store]).returncode)
method, path, _, field = words[-4:]
body = pathlib.Path(field.removeprefix("body=@")).read_text()
if method == "POST":
    assert path == "repos/owner/search/issues/7/comments"
    comments.append({"id": len(comments), "user": {"type": "Bot"}, "body": body})
else:
    comments[int(path.removeprefix("repos/owner/search/issues/comments/"))]["body"] = body
store.write_text(json.dumps(comments))
"""


@pytest.fixture
def action(shipped):
    """Runs the last step as a runner would, and returns its exit code."""
    tools = Path("runner/annvil-environment/bin").resolve()
    tools.mkdir(parents=True)
    (tools / "annvil").symlink_to(ANNVIL)
    (tools / "gh").write_text(f"#!{sys.executable}{GH}")
    (tools / "gh").chmod(0o755)
    Path("comments.json").write_text('[{"id": 0, "user": {"type": "User"}, "body": "Nice"}]')
    annvil("freeze", *shipped.inputs, "-k", 10, "--set", "ef=64")
    step = ACTION["runs"]["steps"][-1]

    def run(**given):
        inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        values = {f"inputs.{n}": v for n, v in (inputs | {"token": "may write"} | given).items()}
        values["github.event.pull_request.number"] = "7"
        variables = {name: values[text.strip("${ }")] for name, text in step["env"].items()}
        variables |= {
            "PATH": f"{tools}:{os.environ['PATH']}",
            "COLUMNS": "",
            "RUNNER_TEMP": "runner",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_STEP_SUMMARY": "summary.md",
            "GITHUB_REPOSITORY": "owner/search",
            "GITHUB_WORKFLOW": "recall",
            "GITHUB_JOB": "check",
        }
        return subprocess.run(["bash", "-c", step["run"]], env=os.environ | variables).returncode

    return run


def comments():
    return [comment["body"] for comment in json.loads(Path("comments.json").read_text())]


def test_no_input_is_pasted_into_a_command():
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])


def test_one_comment_follows_the_verdict(action, shipped):
    name = "-new $(touch pasted) 'index'.usearch"
    Path(name).write_bytes(Path("index.usearch").read_bytes())
    assert action(index=name) == 0
    assert "PASS" in comments()[1]
    write_index(name, shipped.corpus[shipped.row_of_key], connectivity=2, expansion_add=2)
    assert action(index=name) == 1
    others, own = comments()
    assert others == "Nice"
    assert "FAIL" in own
    assert "FAIL" in Path("summary.md").read_text()
    assert not Path("pasted").exists()


def test_it_fails_where_it_cannot_measure_and_passes_where_it_cannot_comment(action):
    assert action(token="read only") == 0
    assert len(comments()) == 1
    assert action(lock="no such lock") == 3
    assert "Could not measure" in comments()[1]


def test_no_name_in_the_log_is_a_command_to_the_runner(action, capfd):
    assert action(index="a" * 80 + " ::error::name.faiss") == 3
    first, *log, last = capfd.readouterr().out.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    assert any("a ::error::name.faiss" in line for line in log)


def test_it_compares_two_records(action, shipped):
    annvil("audit", *shipped.inputs, "-k", 10, "--set", "ef=64", "-o", "base.json")
    assert action(base="base.json") == 2
    assert action(base="base.json", head="base.json", arguments="--tolerance\n0.123\n") == 0
    assert "tolerance of 0.123" in comments()[1]

"""The rules that let the public header grow without breaking a compiled program."""

import re
import subprocess

import pytest
from support import ROOT

HEADER = ROOT / "include" / "annvil" / "annvil.h"
CODE = re.sub(r"/\*.*?\*/", "", HEADER.read_text(), flags=re.DOTALL)
STRUCTS = dict(re.findall(r"struct (annvil_\w+_options|annvil_context) \{(.*?)\}", CODE, re.DOTALL))


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_it_compiles_alone_and_without_padding(compiler):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror"]
    subprocess.run([*compiler, "-fsyntax-only", *strict, HEADER], check=True)


def test_options_start_with_their_size_and_have_fixed_widths():
    assert len(STRUCTS) > 15
    for name, body in STRUCTS.items():
        first, *others = (field.strip() for field in body.split(";")[:-1])
        assert first == "uint32_t size", name
        for field in others:
            assert "*" in field or field.startswith(("uint32_t ", "uint64_t ", "double ")), name

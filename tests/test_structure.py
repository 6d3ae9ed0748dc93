"""Rules of the layout that the linters cannot state."""

import ast
import collections
import importlib
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import pytest

import fastpac as fp
import fastpac_kernels
from fastpac.core import registry
from fastpac.evaluation.question import Question
from fastpac_kernels.core.jit import numba_type

ROOT = Path(__file__).parents[1]
SOURCES = [path for top in ("kernels", "cli", "bench") for path in (ROOT / top).rglob("*.py")]
OF_OTHER_LIBRARIES = {"_replace", "_make", "_asdict", "_getframe", "_getvalue", "_rand", "_reduce"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in OF_OTHER_LIBRARIES


def foreign_private_names(source):
    nodes = list(ast.walk(ast.parse(source)))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    own |= {node.id for node in stored if isinstance(node, ast.Name)}
    used = set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            yield from (alias.name for alias in node.names if is_private(alias.name))
        elif isinstance(node, ast.Attribute) and is_private(node.attr):
            (own if ast.unparse(node.value) in ("self", "super()") else used).add(node.attr)
    yield from used - own


def test_a_private_name_is_used_only_in_its_own_package():
    """Within `fastpac`, an underscore hides an attribute from users, not from other modules."""
    assert list(foreign_private_names("from a import _b\nmdp._stored")) == ["_b", "_stored"]
    found = {str(path): list(foreign_private_names(path.read_text("utf-8"))) for path in SOURCES}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize("name", registry.names(registry.BANDIT, registry.LEARNER))
def test_each_algorithm_has_its_kernel_at_the_same_path_with_pseudocode(name):
    make = registry.find_algorithm(name, registry.BANDIT, registry.LEARNER)
    module = getattr(make, "func", make).__module__.replace("fastpac", "fastpac_kernels")
    kernel = importlib.import_module(module)
    assert kernel.Params._fields
    assert sum(line.startswith("    ") for line in kernel.__doc__.splitlines()) >= 3


def test_no_class_name_is_used_twice_in_the_facade():
    names = collections.Counter(
        node.name
        for path in (ROOT / "fastpac").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


@pytest.mark.parametrize("method", ["_is_refuted", "_implies"])
def test_every_answer_can_be_checked_against_a_table(method):
    base = getattr(fp.Answer, method)
    assert [kind for kind in descendants(fp.Answer) if getattr(kind, method) is base] == []


def test_no_two_kinds_share_a_name_in_journals():
    kinds = descendants(Question) + descendants(fp.BanditAlgorithm)
    names = [kind._stored_as for kind in set(kinds) if "_stored_as" in vars(kind)]
    assert len(names) == len(set(names)) > 10


def test_numba_can_tell_all_named_tuples_apart():
    """Its dispatcher knows one by its name, its fields and their types, but not by its module."""
    kinds = collections.defaultdict(set)
    for module in pkgutil.walk_packages(fastpac_kernels.__path__, "fastpac_kernels."):
        for kind in vars(importlib.import_module(module.name)).values():
            if hasattr(kind, "_fields") and kind.__name__ != "Stepper":
                kinds[kind.__name__, kind._fields, tuple(numba_type(kind))].add(kind)
    assert len(kinds) > 20
    assert [same for same in kinds.values() if len(same) > 1] == []


def classes_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("fastpac"):
        yield annotation
    for argument in [annotation] if isinstance(annotation, list) else [typing.get_args(annotation)]:
        for each in argument:
            yield from classes_in(each)


def test_the_types_in_public_signatures_are_exported():
    public = [getattr(home, name) for home in (fp, fp.theory, fp.plot) for name in home.__all__]
    functions = [each for each in public if inspect.isfunction(each)]
    annotations = []
    for kind in filter(inspect.isclass, public):
        members = {name: each for name, each in vars(kind).items() if not name.startswith("_")}
        functions += filter(inspect.isfunction, members.values())
        annotations += [a for name, a in inspect.get_annotations(kind).items() if name[0] != "_"]
    annotations += [each for function in functions for each in function.__annotations__.values()]
    used = {kind for annotation in annotations for kind in classes_in(annotation)}
    assert fp.Arms in used
    assert [kind for kind in used if kind not in public] == []


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, Python matches that wrongly. An atomic group, (?>...), does the same job."""
    paths = [*SOURCES, *(ROOT / "fastpac").rglob("*.py")]
    assert [path for path in paths if re.search(r"\)[*+?]\+", path.read_text("utf-8"))] == []

"""What lint-imports cannot check: circles between files, and the way up through `import fstlm`."""

from graphlib import TopologicalSorter

import grimp

ABOVE_THE_BOUNDARY = ("fstlm.cli.", "fstlm.project.")


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("fstlm", cache_dir=None)
    TopologicalSorter({one: graph.find_modules_directly_imported_by(one) for one in graph.modules}).prepare()
    assert "fstlm.wfst.network" in graph.modules


def test_nothing_below_the_boundary_imports_the_public_names():
    importers = grimp.build_graph("fstlm", cache_dir=None).find_modules_that_directly_import("fstlm")
    assert [module for module in importers if not module.startswith(ABOVE_THE_BOUNDARY)] == []

import numpy as np
import pytest

from pystruct_distro.labels.names import Labels
from pystruct_distro.labels.tree import MAX_DEPTH, Tree, checked_parents

PARENTS = {"oak": "tree", "elm": "tree", "tree": "plant", "moss": "plant"}


def under(tree):
    rows = tree.members.tolil().rows
    return {n: set(tree.nodes.objects[row]) for n, row in zip(tree.nodes.values, rows, strict=True)}


def test_ancestors_follow_the_labels_and_a_label_may_have_children():
    tree = Tree.of(Labels(["elm", "oak", "rock", "tree"], parents=PARENTS))
    assert tree.nodes.values == ["elm", "oak", "rock", "tree", "plant"]
    assert tree.depths.tolist() == [2, 2, 0, 1, 0]
    assert under(tree)["plant"] == under(tree)["tree"] == {"elm", "oak", "tree"}
    assert tree.nodes.objects[tree.at_depth(1)].tolist() == [
        "tree",
        "tree",
        "rock",
        "tree",
        "plant",
    ]


def test_tuples_are_paths_unless_they_are_given_a_parent():
    labels = [("Care", "light"), ("Care", "water", "rain"), ("Shop", "tools")]
    found = under(Tree.of(Labels(labels, parents={labels[2]: "other"})))
    assert found[("Care",)] == set(labels[:2])
    assert found[("Care", "water")] == {labels[1]}
    assert found["other"] == {labels[2]} and ("Shop",) not in found


def test_labels_without_parents_have_no_tree():
    assert Tree.of(Labels(["a", ("b",), 3])) is None


@pytest.mark.parametrize("empty", [None, "", np.nan])
def test_an_empty_parent_is_a_root(empty):
    assert checked_parents({"oak": empty}, Labels(["oak"])) == {"oak": None}


@pytest.mark.parametrize(
    "parents, message",
    [
        ({"oak": "oak"}, "cycle: 'oak' -> 'oak'"),
        ({"oak": "a", "a": "b", "b": "a"}, "cycle: 'a' -> 'b' -> 'a'"),
        ({"oak": "tree", "x": "y", "y": "x"}, "cycle: 'x' -> 'y' -> 'x'"),
        ({"oak": "tree", "oka": "tree"}, "'oka', which is neither"),
        ({"oak": ["tree", "wood"]}, "'oak' one parent"),
        ({"oak": ("tree", ["wood"])}, "'oak' one parent"),
        ({"oak": 0} | {k: k + 1 for k in range(MAX_DEPTH)}, "'oak' has more than 100 ancestors"),
    ],
)
def test_a_bad_tree_is_refused_by_name(parents, message):
    with pytest.raises(ValueError, match=message):
        checked_parents(parents, Labels(["oak"]))

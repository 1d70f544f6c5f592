"""The edits that pystruct 0.3.2 needs today. docs/install.md lists them for users."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple


class Fix(NamedTuple):
    """A substitution that must match exactly `matches` times in the files that `files` globs."""

    files: str
    pattern: str
    replacement: str
    matches: int


FIXES = (
    # Names that scikit-learn, numpy and matplotlib have removed.
    Fix("*", r"sklearn\.externals\.joblib", "joblib", 7),
    Fix("*", r"\bnp\.(int|float|bool)\b", r"\1", 37),
    Fix("utils/plotting.py", r"\.get_axes\(\)", ".axes", 1),
    # == on unequal shapes was False, and now raises.
    Fix("inference/maxprod.py", r"np\.all\((edges\[:, [01]\]) == ", r"np.array_equal(\1, ", 2),
    Fix("learners/n_slack_ssvm.py", r"np\.all\((y_hat_plain) ==", r"np.array_equal(\1,", 1),
    Fix(
        "learners/one_slack_ssvm.py",
        r"np\.all\((u_m_1|_um1|_pw1) == ",
        r"np.array_equal(\1, ",
        3,
    ),
    # Here y_2 may be a ragged pair of marginals, which array_equal answers with False.
    Fix("learners/one_slack_ssvm.py", r"np\.all\(y_1 == ", "np.array_equal(y_1, ", 1),
    # A comma where == was meant passed an array as the axis.
    Fix("learners/one_slack_ssvm.py", r"np\.all\(pw_m_1, ", "np.array_equal(pw_m_1, ", 1),
    # A misspelt attribute broke n_jobs.
    Fix("learners/subgradient_latent_ssvm.py", r"\bj_jobs\b", "n_jobs", 1),
    # Samples of different sizes no longer make an array.
    Fix("models/latent_graph_crf.py", r"features = np\.array\((\[.*\])\)", r"features = \1", 1),
    # A graph may have no edges.
    Fix(
        "utils/graph_functions.py", r"np\.max\(edges\)", "(np.max(edges) if len(edges) else -1)", 1
    ),
    # plot_learning took any wrapper's curves from the learner inside it, and needed more
    # timestamps than points. Our driver has its own curves, and our learners one for each.
    Fix(
        "plot_learning.py",
        r"hasattr\(ssvm, 'base_ssvm'\)",
        r"\g<0> and not hasattr(ssvm, 'objective_curve_')",
        1,
    ),
    Fix(
        "plot_learning.py",
        r"( +)(inds = inds\[2:.*\n)( +inds = np\.hstack.*\n)",
        r"\1if len(inds) == len(ssvm.objective_curve_):\n\1    inds = inds / 60.\n"
        r"\1else:\n\1    \2    \3",
        1,
    ),
    # numpy warns about the way that the datasets' pickles spell a dtype.
    Fix(
        "datasets/dataset_loaders.py",
        r"( +)data = pickle\.load\((data_file, encoding=\"latin1\")\)",
        r"\1from .._unpickler import Unpickler\n\1data = Unpickler(\2).load()",
        1,
    ),
    # Programs call np.array on the words and the snakes, which differ in size.
    Fix(
        "datasets/dataset_loaders.py",
        r"return (data(?=\n+def load_scene)|_safe_unpickle\(.*'snakes\.pickle'\)\))",
        r"from .._ragged import with_ragged_lists\n    return with_ragged_lists(\1)",
        2,
    ),
    # A missing package for switch_to showed only after the first phase of training.
    Fix(
        "learners/*_slack_ssvm.py",
        r"( +)cvxopt\.solvers\.options\['show_progress'\] = self\.verbose > 3\n",
        r"\1from .._switching import check_switch_to\n\1check_switch_to(self.switch_to)\n\g<0>",
        2,
    ),
)


def apply_fixes(sources: dict[str, str], fixes: Iterable[Fix]) -> dict[str, str]:
    """Return `sources`, texts by path, with each fix made. A wrong match count is an error."""
    fixed = dict(sources)
    for fix in fixes:
        matches = 0
        for name, text in fixed.items():
            if fnmatchcase(name, f"pystruct/{fix.files}"):
                fixed[name], count = re.subn(fix.pattern, fix.replacement, text)
                matches += count
        if matches != fix.matches:
            raise RuntimeError(
                f"The fix {fix.pattern!r} matched {matches} times in pystruct/{fix.files}, "
                f"not {fix.matches}."
            )
    return fixed

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rag.evaluation.uncertainty import Difference, differences, estimates

VALUES = np.random.default_rng(1).random(80)


def column(values):
    return pd.DataFrame({"metric": values})


def test_the_interval_agrees_with_scipy():
    ours = estimates(column(VALUES), seed=0)["metric"]
    theirs = stats.bootstrap([VALUES], np.mean, method="percentile", rng=0).confidence_interval
    assert [ours.mean, ours.low, ours.high] == pytest.approx([VALUES.mean(), *theirs], abs=0.004)


def test_the_seed_fixes_the_interval():
    assert estimates(column(VALUES), 3) == estimates(column(VALUES), 3) != estimates(column(VALUES), 4)


def test_p_agrees_with_the_exact_sign_test():
    ours, theirs = [1] * 14 + [0] * 6 + [1] * 30, [0] * 14 + [1] * 6 + [1] * 30
    gap = differences(column(ours), column(theirs), 0)["metric"]
    assert gap.mean == 0.16
    assert gap.p == pytest.approx(stats.binomtest(14, 20).pvalue, abs=0.015)


def test_pairing_shows_a_small_lead_that_holds_for_every_query():
    gap = differences(column(VALUES + 0.01), column(VALUES).iloc[::-1], 0)["metric"]
    assert gap == Difference(0.01, 0.01, 0.01, p=0.0002)


def test_equal_systems_do_not_differ():
    assert differences(column(VALUES), column(VALUES), 0)["metric"] == Difference(0, 0, 0, p=1)

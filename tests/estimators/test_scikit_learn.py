"""The estimators as members of scikit-learn's family."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from bayeslimits import SparseBayesClassifier, SparseBayesRegressor


# Short chains: the checks are about the interface, and make some 200 fits.
@parametrize_with_checks([SparseBayesRegressor(max_iter=40), SparseBayesClassifier(max_iter=40)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 200))
    return X, X[:, :4].sum(axis=1) + 0.3 * rng.standard_normal(300)


def test_a_search_over_a_pipeline(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), SparseBayesClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"sparsebayesclassifier__covariates": [None, [0]]}, cv=2).fit(X, y > 0)
    assert search.cv_results_["mean_test_score"].min() > 0.85


@pytest.mark.parametrize("options", [{}, {"importance_getter": "inclusion_probability_", "threshold": 0.9}])
def test_selection_from_the_model(data, options):
    selector = SelectFromModel(SparseBayesRegressor(random_state=0), **options)
    make_pipeline(selector, LinearRegression()).fit(*data)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3]

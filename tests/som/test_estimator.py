import pytest

from tests.som import naive

pytest.importorskip("sklearn")

from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from somwatch.som.estimator import MapClassifier, SelfOrganizingMap


@parametrize_with_checks([SelfOrganizingMap((4, 4)), MapClassifier((4, 4))])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline():
    data, truth = naive.blobs()
    pipeline = make_pipeline(StandardScaler(), SelfOrganizingMap((8, 8), lattice="hex", n_clusters=4))
    assert adjusted_rand_score(pipeline.fit_predict(data), truth) > 0.95
    distances = pipeline.transform(data)
    assert (distances.argmin(axis=1) == pipeline[1].map_.bmu(pipeline[0].transform(data))).all()
    assert pipeline.score(data) == pytest.approx(-distances.min(axis=1).mean())

import numpy as np
import pytest

import stg
from stg import InputError, Retriever, Retrieving
from tests.helpers import DEMO, edit_row, small_dataset


def retrieved(spec, query=None, **settings):
    data = stg.load_dataset(spec, "stvg")
    retrieve = Retriever(Retrieving(**settings), data.train)
    return [x.query.id for x in retrieve(query or data.test[0].query)]


@pytest.mark.parametrize("retrieval", ["random", "listed"])
def test_a_query_is_never_its_own_example(tmp_path, retrieval):
    spec = small_dataset(tmp_path)
    own = stg.load_dataset(spec, "stvg").train[0].query
    assert sorted(retrieved(spec, own, shots=3, retrieval=retrieval)) == ["q1", "q2"]


def test_fewer_shots_are_the_first_of_more_from_the_same_domain():
    few, many = (retrieved(DEMO, shots=x, retrieval="random") for x in (2, 4))
    assert few == many[:2]
    assert {x.split("/")[0] for x in many} == {stg.load_dataset(DEMO, "stvg").test[0].query.domain}
    assert many != retrieved(DEMO, shots=4, retrieval="random", seed=1)


@pytest.fixture
def embedded(tmp_path):
    """Its first test video is most like v2, and its text most like q1's."""
    spec = small_dataset(tmp_path, test=1)
    np.savez(tmp_path / "e.npz", v0=[0, 1.0], v1=[0.2, 1], v2=[1.0, 0], v3=[1, 0.1])
    edit_row(spec, "q1", query="a rat stands up")
    edit_row(spec, "q3", query="the mouse rears on its hind legs")
    return spec, tmp_path / "e.npz"


def test_precomputed_video_embeddings(embedded):
    spec, path = embedded
    assert retrieved(spec, shots=3, retrieval="video", video_embeddings=path) == ["q2", "q1", "q0"]
    np.savez(path, v0=[0, 1.0])
    with pytest.raises(InputError, match=r"v\d"):
        retrieved(spec, shots=1, retrieval="video", video_embeddings=path)


@pytest.mark.slow
@pytest.mark.parametrize(("alpha", "best"), [(0, "q2"), (1, "q1")])
def test_alpha_weighs_text_against_video(embedded, alpha, best):
    assert retrieved(embedded[0], shots=1, alpha=alpha, video_embeddings=embedded[1]) == [best]

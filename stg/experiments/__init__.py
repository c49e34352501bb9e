"""The papers' experiments. Each has a class here, a file in params/ and a notebook."""

from stg.experiments.anyground import Main, Operators, Retrieval, Sensitivity, Shots
from stg.experiments.datasets import Datasets
from stg.experiments.knowshow import Frames, GramAblation, KnowShow, Resolution, Styles

# In the order in which they run: later ones reuse the answers of earlier ones.
EXPERIMENTS = {
    x.name: x
    for x in (
        Datasets,
        Main,
        Shots,
        Retrieval,
        Sensitivity,
        Operators,
        KnowShow,
        GramAblation,
        Styles,
        Resolution,
        Frames,
    )
}

# notebooks/datasets.ipynb. It needs the annotations, not the videos.
option_seed: 0  # shuffles the options of Know-Show's temporal questions

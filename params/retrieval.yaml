# notebooks/retrieval.ipynb
retrievals: [random, text, video, text+video]
settings: {shots: 2, alpha: 0.5}
operators:
  exemplar: {method: exemplar, shots: 2}

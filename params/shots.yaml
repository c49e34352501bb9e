# notebooks/shots.ipynb
shots: [0, 1, 2, 3, 4]
operators:
  exemplar: {method: exemplar}

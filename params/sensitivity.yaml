# notebooks/sensitivity.ipynb
settings: {shots: 0}
operators:
  exemplar: {method: exemplar, shots: 2}

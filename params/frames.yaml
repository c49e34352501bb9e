# notebooks/frames.ipynb: Table 9. Values are the most frames taken from a video.
values: [8, 16, 24]
operator_values: [8, 16, 32]
operators:
  exemplar: {method: exemplar, shots: 2}

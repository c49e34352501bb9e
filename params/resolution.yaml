# notebooks/resolution.ipynb: Table 8. Values are the long side of a frame, in pixels.
values: [128, 224, 336, 512]
operator_values: [224, 336, 448]
operators:
  exemplar: {method: exemplar, shots: 2}

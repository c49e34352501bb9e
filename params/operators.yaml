# notebooks/operators.ipynb. Add your own as `name: {method: FILE.py:Class}`.
reference: prompt 2-shot
operators:
  prompt 0-shot: {method: prompt}
  prompt 2-shot: {method: prompt, shots: 2}
  lora: {method: lora}
  probe: {method: probe}
  zoom on probe: {method: zoom, base: probe}
  probe + exemplar: {method: compose, when: probe, where: exemplar}
  exemplar: {method: exemplar, shots: 2}

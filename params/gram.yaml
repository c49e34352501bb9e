# notebooks/gram.ipynb: Table 4 and Figure 7. The last two variants are not in the paper.
variants:
  base: null
  evidence: {timestamps: false}
  times: {evidence: false}
  GRAM: {}
  random control: {selection: random}
  no sinks: {selection: contrast}

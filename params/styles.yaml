# notebooks/styles.ipynb: Tables 6 and 7
styles: [zero-shot, cot, multi-step]

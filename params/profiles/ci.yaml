# Just enough to run every cell of every notebook. Its scores mean nothing.
all:
  anyground: demo:anyground,test_videos=1,train_videos=1
  knowshow: demo:knowshow,test_videos=2
  models: [HuggingFaceTB/SmolVLM2-256M-Video-Instruct]
  settings: {max_boxes: 1, reasoning_tokens: 8, frames: 2, example_frames: 1, long_side: 128}
  gram: {tokens: 2}
  limit: 1
  cheap_limit: 1
shots:
  shots: [0, 2]
retrieval:
  retrievals: [random, text+video]
operators:
  operators:
    prompt 2-shot: {method: prompt, shots: 2}
    lora: {method: lora, epochs: 1, max_lessons: 1, tasks: [tvg]}
    zoom on probe: {method: zoom, base: probe}
    probe + exemplar: {method: compose, when: probe, where: exemplar}
    exemplar: {method: exemplar, shots: 2}
gram: &pooled
  pooled: true
  tasks: [pgr, tgr]
styles: *pooled
resolution:
  tasks: [pgr]
  settings: {long_side: null}
  values: [64, 128]
  operator_values: [448]
frames:
  tasks: [pgr]
  settings: {frames: null}
  values: [2, 3]
  operator_values: [8]

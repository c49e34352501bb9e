# Generated data and a 256M model, for two CPU cores. `limit` counts the queries of each task.
all:
  anyground: demo:anyground,test_videos=10
  knowshow: demo:knowshow
  models: [HuggingFaceTB/SmolVLM2-256M-Video-Instruct]
  settings: {example_frames: 2, max_boxes: 2, reasoning_tokens: 32}
  gram: {tokens: 16}
  limit: 10
  video_limit: 2
  cheap_limit: 40
main:
  limit: 40
shots:
  operators: &exemplar
    exemplar: &small {method: exemplar, shots: 2, long_side: 280}
retrieval:
  operators: *exemplar
sensitivity:
  operators: *exemplar
  limit: 40
  cheap_limit: null
operators:
  operators:
    prompt 0-shot: {method: prompt}
    prompt 2-shot: {method: prompt, shots: 2}
    lora: {method: lora, epochs: 1, max_lessons: 2, tasks: [tvg]}
    probe: {method: probe}
    zoom on probe: {method: zoom, base: probe, density: 2}
    probe + exemplar: {method: compose, when: probe, where: *small}
    exemplar: *small
knowshow:
  limit: 8
  video_limit: 3
gram: &pooled
  pooled: true
  limit: 2
styles: *pooled
resolution:
  pooled: true
  limit: 2
  values: [128, 256, 384, 512]  # SmolVLM2 takes multiples of 64
  gram: {tokens: 8}  # a quarter of the video's tokens at 128
  operator_values: [168, 280]
frames:
  pooled: true
  limit: 2
  values: [4, 8, 16]
  operators: *exemplar
  operator_values: [14, 28]

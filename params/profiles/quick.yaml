# Generated data and a 256M model, sized for two CPU cores.
all:
  anyground: demo:anyground,test_videos=11,train_videos=4
  models: [HuggingFaceTB/SmolVLM2-256M-Video-Instruct]
  settings: {max_boxes: 2, reasoning_tokens: 32}
  gram: {tokens: 16}
  limit: 8  # queries of each task
  video_limit: 1
  cheap_limit: 40
main:
  settings: &small {frames: 6, example_frames: 1, long_side: 192}
  limit: 40
  video_limit: 2
shots:
  shots: [0, 1, 2, 4]
  settings: *small
  operators:
    exemplar: &exemplar {method: exemplar, shots: 2, long_side: 224}
retrieval:
  settings: *small
  tasks: [stvg]
  operators: {exemplar: *exemplar}
sensitivity:
  settings: *small
  limit: 40
  video_limit: 2
  cheap_limit: null
  operators:
    exemplar: {method: exemplar, shots: 2, long_side: 224, tasks: [tvg, stvg]}
operators:
  settings: *small
  video_limit: null  # so that its queries are among the cheap operators'
  operators:
    prompt 0-shot: {method: prompt}
    prompt 2-shot: {method: prompt, shots: 2}
    lora: {method: lora, epochs: 1, max_lessons: 2, tasks: [tvg]}
    probe: &probe {method: probe, frames: 14}
    zoom on probe: {method: zoom, base: *probe, density: 2}
    probe + exemplar: {method: compose, when: *probe, where: *exemplar}
    exemplar: *exemplar
knowshow:
  video_limit: 3
gram: &pooled
  pooled: true
  limit: 2
  video_limit: 2
styles: *pooled
resolution:
  pooled: true
  limit: 2
  values: [128, 192, 256]  # SmolVLM2 takes multiples of 64
  gram: {tokens: 8}  # a quarter of the video's tokens at 128
  operator_values: [168, 224]
frames:
  pooled: true
  limit: 2
  video_limit: 2
  values: [2, 4, 8]
  operators: {exemplar: *exemplar}
  operator_values: [14, 28]

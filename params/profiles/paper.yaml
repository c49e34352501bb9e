# The real benchmarks and the papers' grids. `make data` says what must be under {data}.
all:
  anyground: anyground:{data}/AnyGroundBench
  knowshow: knowshow:{data}/Know-Show
  models: [qwen3-vl-8b]
  # ray: local  # a replica on each GPU; or a cluster's address
knowshow: &knowshow
  models: [qwen2.5-vl-7b]
gram: *knowshow
styles: *knowshow
resolution: *knowshow
frames: *knowshow

# notebooks/main.ipynb. Name the models in a profile, or with SET="models=[...]".
# The paper's that need no imported predictions: qwen3-vl-4b, qwen3-vl-8b, qwen3.5-4b, qwen3.5-9b,
# internvl3-8b, internvl3-14b, internvl3.5-8b, openai:nvidia/Eagle2.5-8B, gpt-4o, gpt-5.1,
# gemini-2.5-flash, gemini-2.5-pro, gemini-3-flash and gemini-3.1-pro.
shots: [0, 2]

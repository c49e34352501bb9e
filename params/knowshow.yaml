# notebooks/knowshow.ipynb: Tables 2, 3 and 5. GRAM is added to the first model.
# The paper's that need no imported predictions: qwen2.5-vl-7b, video-r1, llava-onevision-7b,
# ovis2.5-9b, openai:openbmb/MiniCPM-V-4_5, gpt-4o and gemini-3.1-pro.
tasks: [pgr, ogr, pocogr, hocogr, tgr]

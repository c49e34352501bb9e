"""`exemplar`: few-shot grounding on frozen dense features, fitted in closed form."""

"""Spatio-temporal video grounding: given a video and a sentence, when and where?"""

"""Rapid guesses: a distinct group of very fast answers at about chance level."""

from irtempo.data.rapid.guesses import effort, find_guesses, without_guesses

__all__ = ["effort", "find_guesses", "without_guesses"]

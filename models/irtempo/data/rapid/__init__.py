"""Rapid guesses: a distinct group of very fast answers at about chance level."""

from irtempo.data.rapid.guesses import effort, find_guesses, timed_answers, usual_thresholds, without_guesses

__all__ = ["effort", "find_guesses", "timed_answers", "usual_thresholds", "without_guesses"]

# The listening test of Harmonic Canvas, appendix A.5.
version: 1
title: Listening test
instructions: |
  You will hear a piece of music, then a version of it that was meant to take on a given style.
  The style is given in words, or in words and a picture.

  Use headphones in a quiet place, and leave the volume as it is once it suits you.
  Play the clips as often as you like. There are no right answers.
result: audio
show: [text, image, source]
need: [text, source]
trials: 20
questions:
  - name: quality
    title: Overall audio quality
    ask: How good does the result sound, whatever its style?
    kind: slider
    scale: [0, 10]
    ends: [very poor, excellent]
  - name: relevance
    title: Style relevance
    ask: How well does the result match the style that was asked for?
    kind: slider
    scale: [0, 10]
    ends: [not at all, perfectly]
  - name: melody
    title: Melodic consistency
    ask: How much of the source's melody does the result keep?
    kind: slider
    scale: [0, 10]
    ends: [none of it, all of it]

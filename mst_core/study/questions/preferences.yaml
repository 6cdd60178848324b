# Pairwise preferences for the three reward models of MusePainter, appendix B.3.
version: 1
title: Which picture is better?
instructions: |
  You will see two pictures that were made for the same description.
  Choose between them three times, each time for a different reason.

  Your three choices need not agree. There are no right answers.
result: picture
show: [text, source]
need: [text]
trials: 30
questions:
  - name: emotion
    title: Emotion
    ask: Which picture better conveys the feeling that was asked for?
    kind: choice
  - name: content
    title: Content
    ask: Which picture better shows what was described?
    kind: choice
  - name: creativity
    title: Creativity
    ask: Which picture is more imaginative?
    kind: choice

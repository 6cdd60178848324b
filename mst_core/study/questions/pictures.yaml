# The study of pictures made from music of MusePainter, appendix C.4.
version: 1
title: Pictures of music
instructions: |
  You will hear a piece of music and see a picture that was made for it.

  Use headphones in a quiet place. Play the music as often as you like.
  There are no right answers.
result: picture
show: [source]
need: [source]
trials: 30
questions:
  - name: style
    title: Stylistic congruence
    ask: How well does the picture's style suit the music's?
    kind: likert
    scale: [1, 10]
    ends: [not at all, perfectly]
  - name: rhythm
    title: Rhythmic correspondence
    ask: How well do the picture's movement and pattern follow the music's rhythm?
    kind: likert
    scale: [1, 10]
    ends: [not at all, perfectly]
  - name: quality
    title: Image quality
    ask: How good does the picture look, whatever the music?
    kind: likert
    scale: [1, 10]
    ends: [very poor, excellent]
  - name: harmony
    title: Audio-visual harmony
    ask: How well do the picture and the music go together as a whole?
    kind: likert
    scale: [1, 10]
    ends: [not at all, perfectly]

"""From music to a picture (MusePainter): the brief, and the preferences that steer it."""

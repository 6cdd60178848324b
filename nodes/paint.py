PAINT_NODES: list = []

REWARD_NODES: list = []

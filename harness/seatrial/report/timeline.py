def write_timeline(folder):
    return None

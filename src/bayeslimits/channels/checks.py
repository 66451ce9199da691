def check_channel():
    pass

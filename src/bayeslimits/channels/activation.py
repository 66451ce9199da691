class Activation:
    pass
